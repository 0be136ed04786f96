import { expect, test } from "vitest";
import { decodeText } from "../../src/util/decode-text.js";

const TEXT = "question,answer\r\nHow much is a café?,5 €\r\n";
const utf16 = (text) => Buffer.from(text, "utf16le");

test.each([
  ["UTF-8", Buffer.from(TEXT)],
  ["UTF-8 with a BOM", Buffer.from(`\ufeff${TEXT}`)],
  ["UTF-16LE", utf16(TEXT)],
  ["UTF-16BE", utf16(TEXT).swap16()],
  ["UTF-16LE with a BOM", utf16(`\ufeff${TEXT}`)],
  ["UTF-16BE with a BOM", utf16(`\ufeff${TEXT}`).swap16()],
  ["Windows-1252", Buffer.from(TEXT.replace("€", "\x80"), "latin1")],
])("reads %s", (_, bytes) => {
  expect(decodeText(bytes)).toBe(TEXT);
  expect(decodeText(new Uint8Array(bytes))).toBe(TEXT);
});

test.each([
  ["nothing", ""],
  ["the start of an image file", "BM,ID3\n1,é\n"],
  ["control characters", `${TEXT}\x1b$B,é\n`],
  ["the name of another encoding", '<meta charset="windows-1252">,é\n'],
])("UTF-8 that holds %s stays UTF-8", (_, text) => {
  expect(decodeText(Buffer.from(text))).toBe(text);
});

test("the whole file decides, even if it starts with much ASCII", () => {
  const text = `${"a,b\n".repeat(100_000)}café,1\n`;
  for (const encoding of ["utf8", "latin1"] as const)
    expect(decodeText(Buffer.from(text, encoding)).slice(-7)).toBe("café,1\n");
});
