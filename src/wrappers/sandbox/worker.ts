/** A sandbox thread. It says when it is ready, then answers each request with one message. */
import { readlinkSync } from "node:fs";
import { constants, setPriority } from "node:os";
import { basename } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import { at } from "../../util/arrays.js";
import { threadCpuMs } from "./cpu-time.js";
import {
  type CompileError,
  type CompileRequest,
  HOOK_NAMES,
  LIMITS,
  PLACE,
  type Program,
  PULSE,
  type RunReply,
  type RunRequest,
  type ThreadData,
} from "./protocol.js";

/** After this long, a request gives up the thread so that other streams get their turn. */
const TURN_MS = 50;
/** Not a time, which a busy machine would stretch for any code. */
const HEAVY_OPERATIONS = LIMITS.operations / 10;

const { pulse, wasm, isLowPriority } = workerData as ThreadData;
register();
// Loaded only now, so that a low-priority thread does most of its start at its own priority.
const { Engine } = await import("./engine.js");
let beat = 1;
const engine = await Engine.start(wasm, () => Atomics.load(pulse, PULSE.stop) === beat);

parentPort?.on("message", async (request: RunRequest | CompileRequest) => {
  const reply = "code" in request ? await compile(request) : run(request);
  Atomics.store(pulse, PULSE.beat, 0);
  parentPort?.postMessage(reply);
});
parentPort?.postMessage("ready");

/** Only Linux gives a thread a priority of its own, and a count of its time for the watchdog. */
function register(): void {
  try {
    if (threadCpuMs() === undefined) return;
    const thread = Number(basename(readlinkSync("/proc/thread-self")));
    if (isLowPriority) setPriority(thread, constants.priority.PRIORITY_BELOW_NORMAL);
    Atomics.store(pulse, PULSE.thread, thread);
  } catch {
    // It runs as the others do.
  }
}

/** Tells the watchdog that untrusted work starts. */
function begin(row: number): void {
  beat = (beat % 2 ** 30) + 1;
  Atomics.store(pulse, PULSE.row, row);
  Atomics.store(pulse, PULSE.beat, beat);
}

function run({ sources, sourceOf, inputs, allowanceMs }: RunRequest): RunReply {
  const answers: string[] = [];
  const turnEnds = performance.now() + TURN_MS;
  let isHeavy = false;
  for (let row = 0; row < inputs.length; row++) {
    const started = performance.now();
    if (row > 0 && started > turnEnds) break;
    begin(row);
    const result = engine.run(at(sources, at(sourceOf, row)), at(inputs, row), allowanceMs);
    if (typeof result !== "string") {
      return { answers, runaway: { row, ...result, wastedMs: performance.now() - started } };
    }
    answers.push(result);
    isHeavy ||= engine.operations > HEAVY_OPERATIONS;
  }
  return { answers, isHeavy };
}

/** Parsing is watched too, because some short TypeScript takes exponential time. */
async function compile({
  code,
  names = HOOK_NAMES,
}: CompileRequest): Promise<Program | CompileError> {
  const { translate } = await import("./translate.js");
  begin(0);
  const translation = translate(code, names);
  if ("problem" in translation) return translation;
  const { source, exports, lines } = translation;
  begin(0);
  const result = engine.inspect(source);
  if (typeof result !== "string") {
    const line = PLACE.exec(result.cause)?.[1];
    const problem = `loading the code ${result.cause.replace(PLACE, "")}`;
    return { problem, line: line ? Number(line) : undefined };
  }
  const isPlain: boolean[] = JSON.parse(result.slice(1));
  const odd = exports.find((name) => !isPlain[names.indexOf(name)]);
  if (odd === undefined) return { source, exports };
  const problem = `${odd} must be a plain function, not a generator or any other value`;
  return { problem, line: lines.get(odd) };
}
