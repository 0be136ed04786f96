import { describe, expect, test } from "vitest";
import { fileDocument } from "../../src/core/input/document.js";
import { decode } from "../../src/envs/benchmarks/tables/decode.js";
import { decodeText } from "../../src/util/decode-text.js";

const utf16 = (text) => Buffer.from(text, "utf16le");
const bytesOf = (text) => Buffer.from(text, "latin1");
const LONG = "a,b\n".repeat(100_000);

describe.each([
  ["UTF-8", (text) => Buffer.from(text)],
  ["UTF-16LE", utf16],
  ["UTF-16BE", (text) => utf16(text).swap16()],
])("%s, with and without a byte-order mark", (_, encode) => {
  test.each([
    ["nothing", ""],
    ["one character", "1"],
    ["an empty list", "[]\n"],
    ["several scripts", "q,a\ncafé,5 €\nПривет,こんにちは 🙂\n"],
    ["much ASCII before an accent", `${LONG}café,1\n`],
    ["many NULs", `id,text\n1,${"a\0".repeat(40)}\n`],
    ["a replacement character", "a,\ufffd\n"],
    ["the start of an image file", "BM,ID3\n1,é\n"],
    ["another encoding's escape", "a,\x1b$B,é\n"],
    ["another encoding's name", '<meta charset="windows-1252">,é\n'],
  ])("holding %s", (_, text) => {
    for (const bytes of [encode(text), new Uint8Array(encode(`\ufeff${text}`))]) {
      expect(decodeText(bytes)).toBe(text);
      expect(decode(bytes, "a.csv")).toBe(text);
    }
  });
});

test("a table may be in Windows-1252, however late its first accent comes", () => {
  for (const start of ["", LONG])
    expect(decode(bytesOf(`${start}\x93café\x94,5 \x80\r\n`), "a.csv")).toBe(
      `${start}“café”,5 €\n`,
    );
});

test.each([
  ["Windows-1251", "\xcf\xf0\xe8\xe2\xe5\xf2"],
  ["Shift JIS", "\x82\xb1\x82\xf1\x82\xc9\x82\xbf\x82\xcd"],
  ["UTF-8 with a stray byte", "\xc5\xbc\xe9"],
])("a table in %s is refused", (_, word) => {
  expect(() => decode(bytesOf(`id,text\n1,${word}\n`), "a.csv")).toThrow(/line 2: .*not UTF-8/);
});

test.each([
  ["Windows-1252", bytesOf("a: 1\ndata: caf\xe9\n")],
  ["Windows-1250", bytesOf("a: 1\ndata: \xa3\xf3d\x9f\n")],
  ["UTF-16 that is cut short", utf16("a: 1\ndata: runs").subarray(0, -1)],
])("a config in %s is refused, since a guess could name another path", (_, bytes) => {
  expect(() => fileDocument(bytes, "a.yaml", "invalid_argument")).toThrow(
    "a.yaml, line 2: this is not UTF-8 text. Save it as UTF-8.",
  );
});
