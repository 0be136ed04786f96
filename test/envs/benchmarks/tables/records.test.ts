import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { readRecords } from "../../../../src/envs/benchmarks/tables/records.js";

const folder = mkdtempSync(join(tmpdir(), "rigline-tables-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function read(name: string, content: string | Uint8Array) {
  const path = join(folder, name);
  writeFileSync(path, content);
  const layout = { required: ["text"], keyField: "id" };
  const { records, skipped } = await readRecords(path, layout, (row) => ({
    id: row.label("id"),
    text: row.text("text"),
    tags: row.texts("TAG_LIST"),
  }));
  return { records, skipped: skipped.map((each) => each.replace(`${folder}/`, "")) };
}

const RECORDS = [
  { id: "1", text: "Café, 5 €", tags: ["a", "b"] },
  { id: "2", text: 'two\n"lines"', tags: [] },
];
const OBJECTS = RECORDS.map(({ id, text, tags }) => ({ id: Number(id), text, tag_list: tags }));
const CSV = 'id,text,tag_list\n1,"Café, 5 €","[""a"", ""b""]"\n2,"two\n""lines""",\n';
const LINES = OBJECTS.map((each) => JSON.stringify(each)).join("\n");
// Written by pyarrow from OBJECTS, with zstd.
const PARQUET = readFileSync(new URL("records.parquet", import.meta.url));

const separatedBy = (mark: string) => CSV.replace(/,(?! )/g, mark);

describe("a file of records", () => {
  it.each<[string, string | Uint8Array]>([
    ["clean.csv", CSV],
    ["bom and CRLF.CSV", `\ufeff${CSV.replaceAll("\n", "\r\n")}`],
    ["unicode.txt", Buffer.from(`\ufeff${separatedBy("\t")}`, "utf16le")],
    ["big-endian.csv", Buffer.from(`\ufeff${CSV}`, "utf16le").swap16()],
    ["windows-1252.csv", Buffer.from(CSV.replace("€", "\x80"), "latin1")],
    ["semicolons.csv", `sep=;\n${separatedBy(";")};;\n;;\n`],
    ["titled.csv", `My export\n\n${CSV.replace("id,text,tag_list", " ID , Text ,Tag List,\n  ")}`],
    ["padded.csv", separatedBy(" , ")],
    ["lines.jsonl", `\ufeff${LINES.replace("\n", "\r\n\r\n")}\r\n`],
    ["lines.json", LINES],
    ["array.json", JSON.stringify(OBJECTS, null, 2)],
    ["wrapped.json", JSON.stringify({ version: 1, data: OBJECTS })],
    ["keyed.json", JSON.stringify(Object.fromEntries(OBJECTS.map(({ id, ...it }) => [id, it])))],
    ["table.parquet", PARQUET],
  ])("gives the same records as %s", async (name, content) => {
    expect(await read(name, content)).toEqual({ records: RECORDS, skipped: [] });
  });

  it("may be one record", async () => {
    const { records } = await read("one.json", JSON.stringify(OBJECTS[0], null, 2));
    expect(records).toEqual([RECORDS[0]]);
  });

  it("loads around broken rows, and names the line and field of each", async () => {
    const rows = [
      '1,"é\nb"',
      "2,",
      '3,"open',
      '4,"d"',
      '5,a 5" nail',
      "1,again",
      "6,a,b,c",
      "7,g,x",
    ];
    const { records, skipped } = await read("t.csv", `id,text,tag_list\n${rows.join("\n")}`);
    expect(records.map(({ text }) => text)).toEqual(["é\nb", "d", 'a 5" nail']);
    expect(skipped).toEqual([
      't.csv, line 4, field "text": it is empty.',
      expect.stringContaining("t.csv, line 5: a quote is not closed"),
      't.csv, line 8, field "id": "1" is on line 2 too. Give each record its own id.',
      expect.stringContaining("t.csv, line 9: it has 4 fields, not 3"),
      expect.stringContaining('t.csv, line 10, field "TAG_LIST": expected a list'),
    ]);
  });

  it("names the line of a broken JSON record, without quoting it", async () => {
    const lines = await read("t.jsonl", `{"id": 0, "text": secret}\n${LINES}\n[1]\n{"id": 1e20}`);
    expect(lines.records).toEqual(RECORDS);
    expect(lines.skipped).toEqual([
      "t.jsonl, line 1: this is not JSON: Unexpected token 's'.",
      "t.jsonl, line 4: expected an object, got [1].",
      expect.stringContaining('line 5, field "id": a number this large loses digits'),
    ]);
    const array = await read("t.json", `[\n${LINES.replace("\n", ",\n")},\n\n{"id": 3}]`);
    expect(array.skipped).toEqual(['t.json, line 5 (record 3), field "text": it is missing.']);
  });

  it.each<[string, string | Uint8Array, string]>([
    ["a.csv", "", "it holds no records"],
    ["a.csv", "id;txt\n1;a", 'line 1: the header has no column "text", only ["id","txt"]'],
    ["a.csv", "id,text,Text\n1,a,b", "two fields of this name"],
    [
      "a.csv",
      Buffer.from("id,text\n1,\xcf\xf0\xe8\xe2\xe5\xf2", "latin1"),
      "line 2: this is not UTF",
    ],
    ["a.json", '[\n{"id": 1},\n{"id" 2}]', "line 3: this is not JSON"],
    ["a.xlsx", "PK\x03\x04", "Save the sheet as CSV"],
    ["a.parquet", PARQUET.subarray(0, 200), "damaged or cut short"],
    ["a.parquet", "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"],
  ])("is refused whole when nothing in it can be used (%#)", async (name, content, why) => {
    await expect(read(name, content)).rejects.toThrow(why);
  });
});
