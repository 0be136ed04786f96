import type { ErrorCode } from "../../core/errors.js";
import { documentOfFile, fileDocument, type UserDocument } from "../../core/input/document.js";
import { runInThread } from "../../envs/processes/threads.js";

/** YAML is read at well under a megabyte a second, so a larger file would hold up the streams. */
const MAX_BYTES_WITHOUT_THREAD = 16 * 1024;

/** Reads a client's YAML or JSON file. */
export async function uploadedDocument(
  bytes: Uint8Array,
  name: string,
  code: ErrorCode,
): Promise<UserDocument> {
  if (bytes.length <= MAX_BYTES_WITHOUT_THREAD) return fileDocument(bytes, name, code);
  // A view would take the whole of its request along.
  const input = [new Uint8Array(bytes), name, code];
  return documentOfFile(await runInThread("server/grpc/uploaded-file-thread.js", input));
}
