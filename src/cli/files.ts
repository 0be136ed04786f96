import { messageOf, RiglineError } from "../core/errors.js";

export { readDocument, readUserFile } from "../store/files.js";

export function writing(path: string, work: () => void): void {
  try {
    work();
  } catch (error) {
    if (error instanceof RiglineError) throw error;
    throw new RiglineError("invalid_argument", `Cannot write ${path}: ${messageOf(error)}.`);
  }
}
