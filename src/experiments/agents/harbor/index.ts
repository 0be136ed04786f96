// Plays each batch with `harbor run`, in Harbor's sandboxes and with its agents.
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { messageOf, notFound, throwIfCancelled } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import { ModelFailure } from "../../../llm/model.js";
import { at, groupBy } from "../../../util/arrays.js";
import {
  defineAdapter,
  type IndexedTask,
  type ModelSource,
  type TrialBatch,
  type TrialRunner,
} from "../../adapters.js";
import { modelFault, stopsTheRun } from "../../engine/faults.js";
import type { State } from "../../state.js";
import { type SystemPrompter, systemPrompterFor } from "../prompts.js";
import { loadWorkspace } from "../workspace.js";
import { runJob } from "./job.js";
import { outcomeOf } from "./results.js";

const name = z.string().min(1);
const kwargs = z.record(z.string(), z.json()).default({});
const variables = z.record(z.string(), z.string()).default({});
const seconds = z.number().positive().optional();

const optionsSchema = z.strictObject({
  agent: name,
  /** In Harbor's spelling. The experiment's model by default. */
  model: name.optional(),
  environment: name.default("docker"),
  command: z.union([name, z.array(name).min(1)]).default("harbor"),
  agent_kwargs: kwargs,
  environment_kwargs: kwargs,
  agent_env: variables,
  verifier_env: variables,
  agent_timeout: seconds,
  verifier_timeout: seconds,
  args: z.array(z.string()).default([]),
});

type Options = z.output<typeof optionsSchema>;
/** As a job's config names a task: a folder, or a package in Harbor's registry. */
type Place = { readonly path?: string; readonly name?: string };
type Entry = {
  readonly index: number;
  readonly place: Place;
  readonly instruction: string | undefined;
  readonly advice: string;
};

function placeOf({ id, source }: IndexedTask): Place {
  const { local_path: local, dataset_path: dataset, task_name: task } = source;
  const listed = source.registry_task_name;
  const path = local || (dataset && task ? join(String(dataset), String(task)) : undefined);
  if (path && existsSync(join(String(path), "task.toml"))) return { path: resolve(String(path)) };
  if (!path && typeof listed === "string" && listed.includes("/")) return { name: listed };
  const problem = path
    ? `there is no task.toml in ${path}.`
    : "its source needs a local_path, a dataset_path and a task_name, or a registry_task_name such as org/name.";
  throw notFound(`Harbor cannot run the task ${show(id)}: ${problem}`);
}

const chosen = (value: string, key: string) => ({
  [value.includes(":") ? "import_path" : key]: value,
});

function jobConfig(options: Options, batch: TrialBatch, entries: readonly Entry[]) {
  const { advice } = at(entries, 0);
  return {
    tasks: entries.map(({ place }) => place),
    agents: [
      {
        ...chosen(options.agent, "name"),
        model_name: options.model ?? batch.modelRef.model,
        kwargs: options.agent_kwargs,
        env: options.agent_env,
        override_timeout_sec: options.agent_timeout,
      },
    ],
    environment: { ...chosen(options.environment, "type"), kwargs: options.environment_kwargs },
    verifier: { env: options.verifier_env, override_timeout_sec: options.verifier_timeout },
    extra_instructions: advice ? [advice] : undefined,
  };
}

/** The part of a harness that is text, which any of Harbor's agents can be given. An empty state has none. */
async function adviceIn(state: State): Promise<SystemPrompter> {
  const { system = "", ...loaded } = await loadWorkspace(state);
  // Harbor's agents have no tool with which to open skills or consult sub-agents.
  return systemPrompterFor(state, { ...loaded, system, skills: new Map(), subagents: new Map() });
}

/** A trial whose advice cannot be made is reported here, and left out. */
async function entriesOf(batch: TrialBatch): Promise<Entry[]> {
  let adviser: SystemPrompter | undefined;
  const entries: Entry[] = [];
  for (const [index, { task }] of batch.trials.entries()) {
    const place = placeOf(task);
    const instruction =
      place.path &&
      (await readFile(join(place.path, "instruction.md"), "utf8").catch(() => undefined));
    try {
      adviser ??= await adviceIn(batch.state);
      const model: ModelSource = (other) => batch.model(index, other);
      const advice = await adviser(instruction ?? task.id, model, batch.signal);
      entries.push({ index, place, instruction, advice: advice.trim() });
    } catch (error) {
      if (error instanceof ModelFailure) batch.report(index, modelFault(error));
      else if (stopsTheRun(error)) throw error;
      else batch.report(index, { rewards: {}, error: messageOf(error) });
    }
  }
  return entries;
}

async function runBatch(options: Options, home: string, batch: TrialBatch): Promise<void> {
  const { folder, signal } = batch;
  const state = join(folder, "state");
  await mkdir(state);
  for (const [file, content] of batch.state) {
    await mkdir(dirname(join(state, file)), { recursive: true });
    await writeFile(join(state, file), content, { mode: 0o444 });
  }
  // A job adds one text to all its tasks, so a skill bank's choices may need several jobs.
  const groups = groupBy(await entriesOf(batch), ({ advice }) => advice);
  for (const [number, waiting] of [...groups.values()].entries()) {
    throwIfCancelled(signal);
    const job = `job-${number + 1}`;
    const config = join(folder, `${job}.json`);
    await writeFile(config, JSON.stringify(jobConfig(options, batch, waiting)), { mode: 0o600 });
    const places = ["--config", config, "--jobs-dir", folder, "--job-name", job];
    const flags = [...places, "--n-concurrent", String(batch.concurrency), "--quiet"];
    await runJob({
      command: [...[options.command].flat(), "run", ...flags, ...options.args],
      home,
      folder: join(folder, job),
      variables: { RIGLINE_STATE: state },
      signal,
      async onTrial(result, trialFolder) {
        const { path, name } = result.config.task;
        const found = waiting.findIndex(({ place }) =>
          path ? place.path === path : place.name === name,
        );
        const [entry] = found < 0 ? [] : waiting.splice(found, 1);
        if (entry)
          batch.report(entry.index, await outcomeOf(result, trialFolder, entry.instruction));
      },
    });
  }
}

export const harborAgent = defineAdapter(
  optionsSchema,
  (options, { folder }): TrialRunner => ({
    check: (tasks) => tasks.forEach(placeOf),
    run: (batch) => runBatch(options, folder, batch),
  }),
);
