import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import {
  type ErrorCode,
  invalid,
  messageOf,
  notFound,
  RiglineError,
  unavailable,
} from "../core/errors.js";
import { fileDocument, type UserDocument } from "../core/input/document.js";
import { PRIVATE_FILE, PRIVATE_FOLDER } from "./data-folder.js";
import { protectInput, protectNamedFiles } from "./output.js";

/** Reads an input, which no output may then replace. */
export function readUserFile(path: string): Buffer {
  protectInput(path);
  return readBytes(path);
}

export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
    const why = isMissing ? "there is no such file" : messageOf(error);
    throw notFound(`Cannot read ${path}: ${why}.`);
  }
}

export function readDocument(path: string, code: ErrorCode): UserDocument {
  const document = fileDocument(readUserFile(path), path, code);
  protectNamedFiles(document.data, dirname(path));
  return document;
}

/** One folder's name, whatever the text. */
export function folderName(name: string): string {
  return name.replace(/^\.|[^\p{L}\p{N}_. -]/gu, (character) =>
    Buffer.from(character).toString("hex").replace(/../g, "%$&"),
  );
}

/** Writes a private file in a data folder. A reader finds the old content or the new, however the process ends. */
export function writeWhole(path: string, content: string | Uint8Array): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: PRIVATE_FOLDER });
    writeFileSync(`${path}.draft`, content, { flush: true, mode: PRIVATE_FILE });
    renameSync(`${path}.draft`, path);
  } catch (error) {
    throw unavailable(`Cannot write ${path}: ${messageOf(error)}`);
  }
}

/** Runs `work`, and names the path in any error from the file system. */
export function writing(path: string, work: () => void): void {
  try {
    work();
  } catch (error) {
    if (error instanceof RiglineError) throw error;
    throw invalid(`Cannot write ${path}: ${messageOf(error)}.`);
  }
}
