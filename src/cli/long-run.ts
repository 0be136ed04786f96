// What `rig` and `experiment` share.

import { delimiter, resolve } from "node:path";

export const INTERRUPTED = 130;

/** Paths inside ids and env_kwargs, and py: modules, are then a file's neighbours too. */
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
