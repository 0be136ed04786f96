/** UTF-16 shows in its byte-order mark, or else in the zero beside a first character that is ASCII. */
export function encodingOf([first, second]: Uint8Array): string {
  if (first === 0 || (first === 0xfe && second === 0xff)) return "utf-16be";
  return second === 0 || (first === 0xff && second === 0xfe) ? "utf-16le" : "utf-8";
}

/** A user's UTF-8 or UTF-16 file as text. An invalid byte throws or, unless `fatal`, becomes U+FFFD. */
export function decodeText(bytes: Uint8Array, { fatal = true } = {}): string {
  return new TextDecoder(encodingOf(bytes), { fatal }).decode(bytes);
}
