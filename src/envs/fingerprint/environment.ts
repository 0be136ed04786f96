import { resolve } from "node:path";
import type {
  Description,
  Environment,
  EnvironmentRef,
  EnvironmentSource,
} from "../../core/environment.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { BUILT_IN } from "../builtin/index.js";
import { pathIn } from "../provider.js";
import { filesNamed, harborTasks, pathDigest, type Selector } from "./files.js";
import { dataFingerprint, moduleFingerprint } from "./javascript.js";

/** The ids that name a file or a folder of tasks, and what counts within a folder. */
const DATA = new Map<string, Selector | undefined>([
  ["qa", undefined],
  ["mcp", undefined],
  ["swebench", undefined],
  ["harbor", harborTasks],
  ["alfworld", filesNamed(/^(game\.tw-pddl|traj_data\.json)$/)],
  ["textworld", filesNamed(/\.(z8|ulx|tw-pddl)$/)],
]);

/** An environment whose code only its own process can see. */
export interface Fingerprinted extends Environment {
  /** Only `close` may follow. */
  fingerprint?(): Promise<CodeFingerprint>;
}

/** An environment as it is now. The source's own `describe` may remember it from before an edit. */
export async function inspectEnvironment(
  environments: EnvironmentSource,
  ref: EnvironmentRef,
): Promise<{ description: Description; fingerprint: CodeFingerprint }> {
  const [scheme = ""] = ref.id.split(":");
  // The code of these is Rigline's own, or on another server.
  if (BUILT_IN.has(ref.id) || scheme === "openenv")
    return { description: await environments.describe(ref), fingerprint: {} };
  // Opening comes first, since it refuses a path that the operator did not allow.
  const environment: Fingerprinted = await environments.open(ref, 1);
  try {
    const fingerprint = { ...(await environment.fingerprint?.()), ...(await onDisk(scheme, ref)) };
    return { description: environment.description, fingerprint };
  } finally {
    await environment.close();
  }
}

async function onDisk(scheme: string, ref: EnvironmentRef): Promise<CodeFingerprint> {
  const path = resolve(pathIn(ref));
  if (scheme === "js")
    return {
      ...(await moduleFingerprint(path)),
      ...(await dataFingerprint(path, ref.kwargs ?? "")),
    };
  const digest = DATA.has(scheme) && (await pathDigest(path, DATA.get(scheme)));
  return digest ? { [`the content of ${pathIn(ref)}`]: digest } : {};
}
