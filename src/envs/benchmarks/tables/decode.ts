import { isUtf8 } from "node:buffer";
import { decodeText } from "../../../util/decode-text.js";
import { lineAt } from "../../../util/text.js";
import { unreadable } from "./row.js";

/** What damaged text, or text in an unsupported code page such as Windows-1251, is decoded to. */
const GARBLED = /\ufffd|[\xc0-\xff]{4}/;

/** A file's text, with "\n" for every line end. Garbled text is refused, so nobody trains on it. */
export function decode(bytes: Uint8Array, path: string): string {
  const text = decodeText(bytes).replace(/\r\n?/g, "\n");
  const garbled = isUtf8(bytes) ? -1 : text.search(GARBLED);
  if (garbled < 0) return text;
  const line = `line ${lineAt(text, garbled)}`;
  throw unreadable(path, "this is not UTF-8 text. Save the file as UTF-8.", line);
}
