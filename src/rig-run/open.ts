import { existsSync } from "node:fs";
import { RiglineError } from "../core/errors.js";
import { type UserDocument, withDocument } from "../core/input/document.js";
import { relocate, under, underAsync } from "../core/input/located.js";
import { type JsonObject, stringifyJson } from "../core/json.js";
import { resolveTasks } from "../core/task-pool.js";
import type { Curricula } from "../curriculum/curricula.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { definitionSchema, parseSettings } from "../curriculum/definition.js";
import { withTargets } from "../curriculum/parameters.js";
import { Catalog } from "../envs/catalog.js";
import type { Meter } from "../llm/meter.js";
import type { LanguageModels } from "../llm/model.js";
import { LlmAgent } from "../policies/llm-agent/agent.js";
import { onnxPolicy } from "../policies/onnx/policy.js";
import { readModel } from "../policies/onnx/registry.js";
import type { Policy } from "../policies/policy.js";
import { randomPolicy } from "../policies/random.js";
import { readDocument } from "../store/files.js";
import type { Store } from "../store/store.js";
import { checkWrappers, targetOf } from "../wrappers/config/compile.js";
import type { PolicyChoice, RigFile } from "./file.js";

/** The parts of a server that a run needs. */
export interface RigHost {
  readonly catalog: Catalog;
  readonly store: Store;
  readonly curricula: Pick<Curricula, "open">;
}

/** Checks the file's wrappers and ONNX models too. It loads no environment, and needs no key. */
export async function checkRigFile(file: RigFile): Promise<void> {
  const catalog = new Catalog({ allowed: [] });
  await withDocument(file.document, async () => {
    under(["env"], () => catalog.checkId(file.env));
    const wrappers = wrappersOf(file);
    if (wrappers) {
      await withDocument(wrappers, (data) => checkWrappers(data, (id) => catalog.checkId(id)));
    }
    for (const key of ["policy", "baseline"] as const) {
      const choice = file[key];
      if (typeof choice === "object" && "onnx" in choice) {
        await underAsync([key], () => readPolicy(choice.onnx));
      }
    }
  }).finally(() => catalog.close());
}

/** The policies for one round. Every model is opened here, so a missing key costs no rollout. */
export function openPolicies(file: RigFile, models: LanguageModels, meter: Meter) {
  const { deterministic, baseline } = file;
  const open = async (choice: PolicyChoice): Promise<Policy> => {
    if (choice === "random") return randomPolicy;
    if ("onnx" in choice) return onnxPolicy(await readPolicy(choice.onnx), deterministic);
    return new LlmAgent(models, meter, { ...choice.agent, deterministic });
  };
  return withDocument(file.document, async () => {
    const { designer, llm = {} } = parseSettings(file.settings);
    if (designer === "llm") under(["designer"], () => models.open(llm, meter));
    return {
      policy: await underAsync(["policy"], () => open(file.policy)),
      baseline: baseline && (await underAsync(["baseline"], () => open(baseline))),
    };
  });
}

function readPolicy(path: string) {
  if (existsSync(path)) return readModel(path);
  const others = 'The other policies are "random", "llm" and {model: provider/name}.';
  throw new RiglineError("invalid_policy", `There is no ONNX file ${path}. ${others}`);
}

export function openCurriculum(
  file: RigFile,
  host: RigHost,
  acceptChanges = false,
): Promise<Curriculum> {
  const { name, seed, tasks, parameters, held_out: heldOut, env_kwargs: kwargs = {} } = file;
  const ref = {
    id: file.env,
    kwargs: Object.keys(kwargs).length > 0 ? stringifyJson(kwargs) : undefined,
    success: file.success,
    maxEpisodeSteps: file.max_episode_steps,
  };
  return withDocument(file.document, async () => {
    const { description } = await underAsync(["env"], () =>
      targetOf(host.catalog, withTargets(ref, parameters)),
    );
    if (tasks) under(["tasks"], () => resolveTasks(tasks, description));
    if (heldOut) under(["held_out"], () => resolveTasks(heldOut, description));
    // A setting that has been taken out of the file goes back to its default.
    const stored = definitionSchema.safeParse(host.store.curriculum(name)).data?.settings ?? {};
    const unset = Object.fromEntries(Object.keys(stored).map((key) => [key, undefined]));
    const settings = { ...unset, ...file.settings } as JsonObject;
    const witnesses = file.witnesses?.map(({ task, ...rest }) => ({ ...rest, id: task }));
    const wrappers = wrappersOf(file);
    const definition = {
      name,
      ref,
      seed,
      tasks,
      heldOut,
      settings,
      witnesses,
      wrappers,
      parameters,
    };
    return host.curricula.open({ ...definition, acceptChanges });
  });
}

function wrappersOf({ wrappers }: RigFile): UserDocument | undefined {
  if (typeof wrappers === "string") {
    return under(["wrappers"], () => readDocument(wrappers, "invalid_wrappers"));
  }
  if (wrappers === undefined) return undefined;
  return { data: wrappers, explain: (error) => relocate(error, ["wrappers"]) };
}
