import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { MODEL_KEYS } from "../../llm/model-keys.js";
import { PACKAGE_ROOT } from "../../wire/definitions.js";

export interface VariableOptions {
  /** Variables that hold model keys, besides the providers' usual ones. */
  readonly keyVariables?: readonly string[] | undefined;
  /** Variables that workers get although they hold model keys. */
  readonly workerKeys?: readonly string[] | undefined;
}

export function defaultPython(): string {
  const own = join(PACKAGE_ROOT, ".venv", "bin", "python");
  return process.env.RIGLINE_PYTHON || (existsSync(own) ? own : "python3");
}

/** The server's environment variables, less its model keys. */
export function variablesWithoutKeys({ keyVariables = [], workerKeys = [] }: VariableOptions) {
  const keys = [...Object.values(MODEL_KEYS).flat(), ...keyVariables];
  const inherited = Object.entries(process.env).filter(
    ([name]) => workerKeys.includes(name) || !keys.includes(name),
  );
  return Object.fromEntries(inherited);
}

/** The same, with what a Python worker needs. */
export function workerVariables(options: VariableOptions) {
  const bundled = join(PACKAGE_ROOT, "python-bridge", "src");
  const paths = [process.env.PYTHONPATH, existsSync(bundled) && bundled].filter(Boolean);
  return {
    // There is a worker for each core, so more threads in each would only compete.
    OMP_NUM_THREADS: "1",
    OPENBLAS_NUM_THREADS: "1",
    ...variablesWithoutKeys(options),
    PYTHONPATH: paths.join(delimiter),
    PYTHONUNBUFFERED: "1",
  };
}
