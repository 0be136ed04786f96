import { isUtf8 } from "node:buffer";
import { decodeText, encodingOf } from "../../../util/decode-text.js";
import { lineAt } from "../../../util/text.js";
import { unreadable } from "./row.js";

/** A character that is valid UTF-8, or more invalid bytes in a row than a Western word has accents. */
const NOT_WINDOWS_1252 = /[^\0-\x7f\ufffd]|\ufffd{4}/;

/** A file's text, with "\n" for every line end. It may be in Windows-1252, as Excel saves a CSV. */
export function decode(bytes: Uint8Array, path: string): string {
  let text = decodeText(bytes, { fatal: false });
  if (encodingOf(bytes) === "utf-8" && !isUtf8(bytes)) {
    const line = `line ${lineAt(text, text.indexOf("\ufffd"))}`;
    if (NOT_WINDOWS_1252.test(text))
      throw unreadable(path, "this is not UTF-8 text. Save the file as UTF-8.", line);
    // Unless it streams, Node 20 reads this as Latin-1, which lacks "€" and curly quotes.
    text = new TextDecoder("windows-1252").decode(bytes, { stream: true });
  }
  return text.replace(/\r\n?/g, "\n");
}
