import { decodeText } from "../../../util/decode-text.js";

/** A file's text, with "\n" for every line end. */
export function decode(bytes: Uint8Array): string {
  return decodeText(bytes).replace(/\r\n?/g, "\n");
}
