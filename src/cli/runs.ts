// What the two resumable commands, `rig` and `experiment`, share.

import { delimiter, resolve } from "node:path";
import type { RuntimeFlags } from "./options/environment.js";

export const INTERRUPTED = 130;

export interface RunFlags extends RuntimeFlags {
  readonly data?: string;
  readonly acceptChanges?: boolean;
}

type RunSettings = Pick<RuntimeFlags, "python" | "models"> & { readonly data: string };

/** A config's settings under the flags that override them. A flag's path is relative to the working folder. */
export function withFlags<Config extends RunSettings>(config: Config, flags: RunFlags): Config {
  const { data = config.data, python = config.python } = flags;
  return {
    ...config,
    data: resolve(data),
    python: python?.includes("/") ? resolve(python) : python,
    models: [...(config.models ?? []), ...(flags.models ?? [])],
  };
}

/** Makes relative paths in ids and env_kwargs, and py: modules, resolve beside a config file. */
export function enterFolder(folder: string): void {
  const imports = process.env.PYTHONPATH?.split(delimiter).map((each) => resolve(each)) ?? [];
  process.env.PYTHONPATH = [...imports, folder].join(delimiter);
  process.chdir(folder);
}

/** A second Ctrl-C ends the process at once, which the store survives too. */
export function whenInterrupted(): AbortSignal {
  const interrupted = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => interrupted.abort());
  return interrupted.signal;
}
