import { isUtf8 } from "node:buffer";
import { decodeText } from "../../../util/decode-text.js";
import { lineAt } from "../../../util/text.js";
import { unreadable } from "./row.js";

/** How UTF-8, or a code page such as Windows-1251, looks when it is read as Windows-1252. */
const MOJIBAKE = /[ÂÃ][\xa0-\xbf]|â€|[^\0-\x7f]{4}/;

/** A file's text, with "\n" for every line end. Garbled text is refused, so nobody trains on it. */
export function decode(bytes: Uint8Array, path: string): string {
  const text = decodeText(bytes);
  const garbled = isUtf8(bytes)
    ? -1
    : text.search(text.length === bytes.length ? MOJIBAKE : /\ufffd/);
  if (garbled < 0) return text.replace(/\r\n?/g, "\n");
  const line = `line ${lineAt(text, garbled)}`;
  throw unreadable(path, "this is not UTF-8 text. Save the file as UTF-8.", line);
}
