import type { Command } from "commander";
import { addRuntimeOptions, type EnvironmentFlags } from "../../cli/options/environment.js";
import { type JsonFlag, printResult } from "../../cli/output.js";
import { quoted } from "../../cli/shell.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { findProgram } from "../../envs/benchmarks/terminal/programs.js";
import type { ModelSettings } from "../../llm/endpoint.js";
import { resolveEndpoint } from "../../llm/endpoint.js";
import { MODEL_KEYS } from "../../llm/model-keys.js";
import { counted } from "../../util/text.js";
import { PACKAGE_ROOT, VERSION } from "../../wire/definitions.js";
import { examinePython } from "./doctor-python.js";

/** `absent` is for what only some uses need. */
export type Part = { readonly name: string; readonly detail: string } & (
  | { readonly status: "ok" }
  | { readonly status: "missing" | "absent"; readonly fix: string }
);

const OLDEST_NODE = 20;

export function addDoctor(program: Command): void {
  addRuntimeOptions(program.command("doctor"))
    .description("say what is missing, and the command that mends it; it opens no connection")
    .action(doctor);
}

async function doctor(flags: EnvironmentFlags & JsonFlag): Promise<void> {
  const groups = await Promise.all([
    examineNode(),
    examineStore(),
    examineOnnx(),
    examinePython(flags.python),
    examineModels(flags.models ?? []),
    examineSandbox(),
  ]);
  const parts = groups.flat();
  const missing = parts.filter(({ status }) => status === "missing").length;
  const width = Math.max(...parts.map(({ name }) => name.length)) + 2;
  const lines = parts.flatMap((part) => [
    part.status.replace("missing", "MISSING").padEnd(9) + part.name.padEnd(width) + part.detail,
    ...(part.status === "ok" ? [] : [" ".repeat(9 + width) + part.fix]),
  ]);
  const ending =
    missing > 0
      ? `${counted(missing, "thing")} to mend.`
      : `Rigline ${VERSION} is ready. What is absent is needed only for the use beside it.`;
  printResult(flags, { version: VERSION, missing, parts }, [...lines, "", ending].join("\n"));
  if (missing > 0) process.exitCode = 1;
}

function examineNode(): Part {
  const [name, { node }] = ["node", process.versions];
  if (Number.parseInt(node, 10) >= OLDEST_NODE) return { name, status: "ok", detail: node };
  const detail = `${node} is older than ${OLDEST_NODE}`;
  return { name, status: "missing", detail, fix: "nvm install --lts" };
}

const NPM_INSTALL = `npm install --prefix ${quoted(PACKAGE_ROOT)} --include=optional --ignore-scripts`;

async function examineStore(): Promise<Part> {
  const name = "store";
  try {
    (await import("../../store/store.js")).Store.open().close();
    return { name, status: "ok", detail: "SQLite opens" };
  } catch (error) {
    const [detail = ""] = messageOf(error).split("\n");
    return { name, status: "missing", detail, fix: NPM_INSTALL };
  }
}

async function examineOnnx(): Promise<Part> {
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
function examineModels(models: readonly ModelSettings[]): Part[] {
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

function examineModel(model: string, models: readonly ModelSettings[]): Part {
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

function examineSandbox(): Part {
  const name = "sandbox";
  const found = ["docker", "bwrap"].filter(findProgram);
  if (found.length > 0) return { name, status: "ok", detail: `on the PATH: ${found.join(", ")}` };
  const detail = "for harbor: and swebench: environments";
  return { name, status: "absent", detail, fix: "sudo apt-get install bubblewrap" };
}
