import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf, RiglineError } from "../../core/errors.js";
import { findProgram, runProgram } from "../../envs/benchmarks/terminal/programs.js";
import { defaultPython, workerVariables } from "../../envs/processes/variables.js";
import { type ModelSettings, resolveEndpoint } from "../../llm/endpoint.js";
import { MODEL_KEYS } from "../../llm/model-keys.js";
import { shellQuoted } from "../../util/text.js";
import { PACKAGE_ROOT, VERSION } from "../../wire/definitions.js";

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

/** `absent` marks an optional part. */
export type InstallationCheck = { readonly name: string; readonly detail: string } & (
  | { readonly status: "ok" }
  | { readonly status: "missing" | "absent"; readonly fix: string }
);

const OLDEST_MINOR = 10;
const SECONDS = 60;

/** The distributions that show an extra to be installed, and its use. */
const EXTRAS = {
  minigrid: [["minigrid"], "gym:MiniGrid-* environments"],
  sb3: [["stable-baselines3", "onnx"], "Stable-Baselines3"],
  torch: [["torch", "onnx"], "exporting PyTorch policies"],
  rllib: [["ray", "torch", "onnx"], "Ray and RLlib"],
  trl: [["trl", "transformers"], "TRL"],
  tensorboard: [["tensorboard"], "rigline.tensorboard"],
  textworld: [["textworld"], "textworld: environments"],
  alfworld: [["alfworld", "textworld"], "alfworld: environments"],
  browser: [["browsergym-miniwob", "miniwob"], "browser: environments"],
  "reasoning-gym": [["reasoning-gym"], "reasoning_gym: environments"],
} as const;

/** It has to run on a Python that is too old, too. */
const PROBE = `
import json, sys
facts = {"python": list(sys.version_info[:3]), "path": sys.executable, "installed": {}}
try:
    from importlib import metadata
    for name in sys.argv[1:]:
        try:
            facts["installed"][name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            pass
    import rigline
    facts["rigline"] = rigline.__version__
except Exception as error:
    facts["problem"] = str(error)
print("")
print(json.dumps(facts))
`;

interface Facts {
  readonly python: readonly [number, number, number];
  readonly path: string;
  readonly installed: Readonly<Record<string, string>>;
  readonly rigline?: string;
  readonly problem?: string;
}

/** Asks the interpreter that workers would run, with the variables that they would have. */
async function examinePython(python = defaultPython()): Promise<InstallationCheck[]> {
  const name = "python";
  const fix = "sudo apt-get install python3 python3-venv  # or name another with --python PATH";
  const facts = await probe(python).catch(messageOf);
  if (typeof facts === "string") return [{ name, status: "missing", detail: facts, fix }];
  const [major, minor] = facts.python;
  const detail = `${facts.python.join(".")} at ${facts.path}`;
  if (major < 3 || (major === 3 && minor < OLDEST_MINOR)) {
    return [{ name, status: "missing", detail: `${detail} is older than 3.${OLDEST_MINOR}`, fix }];
  }
  return [{ name, status: "ok", detail }, examinePackage(facts), ...examineExtras(facts)];
}

async function probe(python: string): Promise<Facts> {
  const names = new Set(Object.values(EXTRAS).flatMap(([needed]) => needed));
  const command = [python, "-c", PROBE, "rigline", ...names];
  const options = { env: workerVariables({}), seconds: SECONDS };
  const output = await runProgram(`"${python}"`, command, options);
  try {
    return JSON.parse(output.toString().trim().split("\n").at(-1) ?? "");
  } catch {
    throw new Error(`"${python}" did not behave like a Python interpreter.`);
  }
}

/** The server inside a wheel has no sources. Rigline is on no registry, so its name serves only once it is installed. */
export function pipInstall(
  { path, installed }: Pick<Facts, "path" | "installed">,
  extra = "",
  root = PACKAGE_ROOT,
): string {
  const sources = join(root, "python-bridge");
  const otherwise = extra && installed.rigline ? "rigline" : "/path/to/rigline/python-bridge";
  const target = existsSync(join(sources, "pyproject.toml")) ? sources : otherwise;
  return `${shellQuoted(path)} -m pip install ${shellQuoted(target + extra)}`;
}

function examinePackage(facts: Facts): InstallationCheck {
  const [name, fix] = ["rigline for Python", pipInstall(facts)];
  const { problem, rigline, installed } = facts;
  if (problem !== undefined) return { name, status: "missing", detail: problem, fix };
  // Workers are lent the server's own copy, which the user's scripts are not.
  if (installed.rigline === undefined) {
    return { name, status: "absent", detail: 'for "import rigline" in your own scripts', fix };
  }
  const version = [rigline, installed.rigline].find((each) => each !== VERSION);
  if (version === undefined) return { name, status: "ok", detail: VERSION };
  return {
    name,
    status: "absent",
    detail: `for the newest features: it is version ${version}, and the server is ${VERSION}`,
    fix,
  };
}

function examineExtras(facts: Facts): InstallationCheck[] {
  return Object.entries(EXTRAS).map(([name, [needed, use]]) => {
    const versions = needed.map((each) => facts.installed[each]);
    if (versions.every(Boolean)) return { name, status: "ok", detail: `${versions[0]}` };
    return { name, status: "absent", detail: `for ${use}`, fix: pipInstall(facts, `[${name}]`) };
  });
}
