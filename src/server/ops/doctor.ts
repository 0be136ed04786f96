import { messageOf, RiglineError } from "../../core/errors.js";
import { findProgram } from "../../envs/benchmarks/terminal/programs.js";
import { type ModelSettings, resolveEndpoint } from "../../llm/endpoint.js";
import { MODEL_KEYS } from "../../llm/model-keys.js";
import { shellQuoted } from "../../util/text.js";
import { PACKAGE_ROOT } from "../../wire/definitions.js";
import { examinePython, type InstallationCheck } from "./doctor-python.js";

const OLDEST_NODE = 20;

/** Checks each thing that Rigline may need. It opens no connection. */
export async function examineInstallation(
  python: string | undefined,
  models: readonly ModelSettings[],
): Promise<InstallationCheck[]> {
  const groups = await Promise.all([
    examineNode(),
    examineStore(),
    examineOnnx(),
    examinePython(python),
    examineModels(models),
    examineSandbox(),
  ]);
  return groups.flat();
}

function examineNode(): InstallationCheck {
  const [name, { node }] = ["node", process.versions];
  if (Number.parseInt(node, 10) >= OLDEST_NODE) return { name, status: "ok", detail: node };
  const detail = `${node} is older than ${OLDEST_NODE}`;
  return { name, status: "missing", detail, fix: "nvm install --lts" };
}

const NPM_INSTALL = `npm install --prefix ${shellQuoted(PACKAGE_ROOT)} --include=optional --ignore-scripts`;

async function examineStore(): Promise<InstallationCheck> {
  const name = "store";
  try {
    (await import("../../store/store.js")).Store.open().close();
    return { name, status: "ok", detail: "SQLite opens" };
  } catch (error) {
    const [detail = ""] = messageOf(error).split("\n");
    return { name, status: "missing", detail, fix: NPM_INSTALL };
  }
}

async function examineOnnx(): Promise<InstallationCheck> {
  process.env.ORT_DISABLE_TELEMETRY ??= "1";
  const name: string = "onnxruntime-node";
  try {
    await import(name);
    return { name, status: "ok", detail: "ONNX policies run natively" };
  } catch {
    const detail = "for faster ONNX policies, which now run on WebAssembly";
    const fix = NPM_INSTALL;
    return { name, status: "absent", detail, fix };
  }
}

/** The models that are named, or else whether any key is set. No key is shown. */
function examineModels(models: readonly ModelSettings[]): InstallationCheck[] {
  const named = [...models.map(({ model }) => model), process.env.RIGLINE_MODEL?.trim() ?? ""];
  const parts = [...new Set(named)].filter(Boolean).map((model) => examineModel(model, models));
  if (parts.length > 0) return parts;
  const name = "model key";
  const set = Object.values(MODEL_KEYS)
    .flat()
    .filter((variable) => process.env[variable]?.trim());
  if (set.length > 0) return [{ name, status: "ok", detail: `set: ${set.join(", ")}` }];
  const detail = "for LLM agents and the llm designer, unless the model is a local one";
  const fix = "export ANTHROPIC_API_KEY=KEY  # or GEMINI_API_KEY, or OPENAI_API_KEY";
  return [{ name, status: "absent", detail, fix }];
}

function examineModel(model: string, models: readonly ModelSettings[]): InstallationCheck {
  try {
    const { key } = resolveEndpoint({ model }, { models, anyModel: true });
    return { name: model, status: "ok", detail: key ? "its key is set" : "it needs no key" };
  } catch (error) {
    const listed = models.find((entry) => entry.model === model);
    const [, [usual] = []] =
      Object.entries(MODEL_KEYS).find(([provider]) => model.startsWith(`${provider}/`)) ?? [];
    const variable = listed?.api_key_env ?? usual;
    const fix = variable ? `export ${variable}=KEY` : "export RIGLINE_MODEL=PROVIDER/NAME";
    return { name: model, status: "missing", detail: RiglineError.from(error).message, fix };
  }
}

function examineSandbox(): InstallationCheck {
  const name = "sandbox";
  const found = ["docker", "bwrap"].filter(findProgram);
  if (found.length > 0) return { name, status: "ok", detail: `on the PATH: ${found.join(", ")}` };
  const detail = "for harbor: and swebench: environments";
  return { name, status: "absent", detail, fix: "sudo apt-get install bubblewrap" };
}
