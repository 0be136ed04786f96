import { isUtf8 } from "node:buffer";
import { encodingOf } from "../../../core/input/document.js";
import { lineAt } from "../../../util/text.js";
import { unreadable } from "./row.js";

/** A character that is good UTF-8, or more strange bytes in a row than a Western word has. */
const NOT_WINDOWS_1252 = /[^\0-\x7f\ufffd]|\ufffd{4}/;

/** A file's text, with "\n" for every line end. */
export function decode(bytes: Uint8Array, path: string): string {
  return characters(bytes, path).replace(/\r\n?/g, "\n");
}

function characters(bytes: Uint8Array, path: string): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes);
  if (encoding !== "utf-8" || isUtf8(bytes)) return text;
  // Unless it streams, Node 20 reads this as Latin-1, which lacks "€" and curly quotes.
  if (!NOT_WINDOWS_1252.test(text))
    return new TextDecoder("windows-1252").decode(bytes, { stream: true });
  const line = lineAt(text, text.indexOf("\ufffd"));
  throw unreadable(path, "this is not UTF-8 text. Save the file as UTF-8.", `line ${line}`);
}
