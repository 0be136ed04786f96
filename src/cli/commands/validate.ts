import type { Command } from "commander";
import { RiglineError } from "../../core/errors.js";
import { withDocument } from "../../core/input/document.js";
import { DEFAULT_LIMITS } from "../../core/input/limits.js";
import { contentHash, isList, isObject, type Json } from "../../core/json.js";
import { Catalog } from "../../envs/catalog.js";
import { isExperiment, loadExperiment } from "../../experiments/load.js";
import { Models } from "../../policies/onnx/registry.js";
import { isRigFile, loadRigFile } from "../../rig-run/file.js";
import { checkRigFile } from "../../rig-run/open.js";
import { hostOf, httpHostOf } from "../../server/access/address.js";
import { accessSettings } from "../../server/access/settings.js";
import { loadConfig } from "../../server/config.js";
import { readDocument } from "../../store/files.js";
import { counted } from "../../util/text.js";
import { checkWrappers } from "../../wrappers/config/compile.js";
import { WRAPPER_NAMES } from "../../wrappers/config/parse.js";
import { checkWrapperSize } from "../../wrappers/config/size.js";
import {
  addEnvironmentOptions,
  type EnvironmentFlags,
  loadWrappers,
  withTarget,
} from "../options/environment.js";
import { printResult } from "../output.js";

interface Flags extends EnvironmentFlags {
  readonly env?: string;
}

export function define(command: Command): void {
  addEnvironmentOptions(command)
    .description(
      "check a wrapper set, a rig file, an experiment or a server's config without running it",
    )
    .argument("<file>", "the file to check, in YAML or JSON")
    .option("--env <id>", "also check that the wrappers fit this environment")
    .action(validate);
}

async function validate(file: string, flags: Flags): Promise<void> {
  const document = readDocument(file, "invalid_wrappers");
  if (document.data === null) {
    throw new RiglineError(
      "invalid_wrappers",
      `${file} is empty. For a set with no wrappers, write [].`,
    );
  }
  if (isExperiment(document.data)) {
    await loadExperiment(file);
    const next = "To check its tasks too, run: rigline experiment FILE --plan";
    return printResult(flags, { kind: "experiment" }, `Valid experiment. ${next}`);
  }
  if (isConfig(document.data) && isRigFile(document.data)) {
    await checkRigFile(await loadRigFile(file));
    return printResult(flags, { kind: "rig" }, "Valid rig file.");
  }
  if (isConfig(document.data)) {
    const config = await loadConfig(file);
    if (config.listen !== undefined) hostOf(config.listen);
    if (config.openenv?.listen !== undefined) httpHostOf(config.openenv.listen);
    if (config.follow !== undefined) hostOf(config.follow, "follow");
    if (config.metrics !== undefined) httpHostOf(config.metrics);
    accessSettings({}, config);
    await Models.fromFiles(config.policies ?? {});
    return printResult(flags, { kind: "serve" }, "Valid server config.");
  }
  const { env, limits = DEFAULT_LIMITS } = flags;
  await withDocument(document, (data) => checkWrapperSize(data, limits));
  const data =
    env === undefined
      ? await withDocument(document, checkAlone)
      : await withTarget(env, flags, async (target) => (await loadWrappers(file, target)).data);
  const [wrappers, hash] = [isList(data) ? data.length : 0, contentHash(data)];
  const valid = `Valid wrapper set${env === undefined ? "" : ` for ${env}`}`;
  const text = `${valid}: ${counted(wrappers, "wrapper")}, hash ${hash}`;
  printResult(flags, { kind: "wrappers", wrappers, hash }, text);
}

/** A mapping is a config, unless it is a wrapper whose "- " was forgotten. */
function isConfig(data: Json): boolean {
  return (
    isObject(data) &&
    !Object.keys(data).some((key) => Object.hasOwn(WRAPPER_NAMES, key.toLowerCase()))
  );
}

function checkAlone(data: Json): Promise<Json> {
  const catalog = new Catalog({ allowed: [] });
  return checkWrappers(data, (id) => catalog.checkId(id)).finally(() => catalog.close());
}
