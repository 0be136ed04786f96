import type { Command } from "commander";
import { inlineDocument, type UserDocument, withDocument } from "../../core/input/document.js";
import { parseJson, show } from "../../core/json.js";
import { replayTrace } from "../../lanes/traces/replay.js";
import { parseTrace, type Trace, type TraceStep } from "../../lanes/traces/trace.js";
import { readDocument, readUserFile } from "../../store/files.js";
import { Store } from "../../store/store.js";
import { counted } from "../../util/text.js";
import {
  addRuntimeOptions,
  type RuntimeFlags,
  withRestrictedCatalog,
} from "../options/environment.js";
import { print, printResult, withProgress } from "../output.js";

interface Flags extends RuntimeFlags {
  readonly data?: string;
  readonly env?: string[];
  readonly member?: string[];
  readonly quiet?: boolean;
}

export function define(command: Command): void {
  addRuntimeOptions(command)
    .description("run a recorded episode again, and compare each step with the record")
    .argument("<trace>", "a trace file, or with --data the id of a stored trace")
    .option("--data <dir>", "the data folder that holds the stored trace")
    .option(
      "--env <id-or-glob...>",
      "allow the trace to load these js:, py: or gym:module:ID environments",
    )
    .option("--member <name...>", "allow the trace to set or call these members of its environment")
    .option("--quiet", "print only the conclusion")
    .action(replay);
}

async function replay(name: string, flags: Flags): Promise<void> {
  const { data, quiet, json } = flags;
  const store = data === undefined ? undefined : Store.read(data);
  const { trace, difference } = await withRestrictedCatalog(flags, (catalog) => {
    const document = store ? inlineDocument(store.traces.get(name), "trace") : readTrace(name);
    return withDocument(document, (recorded) =>
      withProgress((show) =>
        replayTrace(catalog, parseTrace(recorded), {
          recordedArrays: store && ((hash) => store.traces.array(name, hash)),
          onProgress: (done, total) => show({ name: "replay", done, total, unit: "step" }),
        }),
      ),
    );
  }).finally(() => store?.close());
  if (!quiet && !json) print(transcript(trace));
  const length = counted(trace.steps.length, "step");
  const conclusion = {
    identical: difference === undefined,
    difference: difference ?? null,
    steps: trace.steps.length,
    success: trace.result?.success ?? null,
    fault: trace.steps.at(-1)?.fault ?? null,
  };
  const same = `The replay is identical to the record: ${length}, ${outcome(trace)}.`;
  printResult(flags, conclusion, difference ?? same);
  if (difference !== undefined) process.exitCode = 1;
}

/** The YAML parser gives line numbers but is slow on long traces, so it is used only if JSON parsing fails. */
function readTrace(path: string): UserDocument {
  const text = readUserFile(path).toString();
  try {
    return inlineDocument(parseJson(text), path);
  } catch {
    return readDocument(path, "invalid_argument");
  }
}

function outcome({ result, steps }: Trace): string {
  if (!result) return steps.at(-1)?.fault ? "ending in a fault" : "left unfinished";
  return result.success === undefined ? "with no verdict" : result.success ? "won" : "lost";
}

function transcript({ env, seed, task, start, steps }: Trace): string {
  const staged = start.environment.flatMap(({ action }) =>
    action === undefined ? [] : [`stage  ${show(action)}`],
  );
  return [
    `${env}, seed ${seed}${task === undefined ? "" : `, task ${task}`}`,
    ...staged,
    `start  ${show(start.observation)}`,
    ...steps.map((step, index) => `${String(index + 1).padEnd(6)} ${stepLine(step)}`),
  ].join("\n");
}

function stepLine(step: TraceStep): string {
  const { action, observation, reward, blocked, hand_off, fault, environment } = step;
  const received = environment[0]?.action;
  const remarks = [
    `reward ${reward}`,
    received !== undefined &&
      show(received) !== show(action) &&
      `the environment received ${show(received)}`,
    blocked !== undefined && `blocked: ${blocked}`,
    hand_off !== undefined && `hand-off to ${hand_off}`,
    fault !== undefined && `fault: ${fault}`,
  ];
  return `${show(action)} -> ${show(observation)} (${remarks.filter(Boolean).join("; ")})`;
}
