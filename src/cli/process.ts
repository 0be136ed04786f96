// The working folder and the signals of a long command.

import { delimiter, resolve } from "node:path";

export const INTERRUPTED = 130;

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
