import { expect, test } from "vitest";
import { z } from "zod";
import { configSchema as experimentSchema } from "../../src/experiments/config/schema.js";
import { fileSchema } from "../../src/rig-run/file.js";
import { configSchema } from "../../src/server/config.js";
import { linksIn, namesIn, read, rowsIn, sectionsOf } from "./pages.js";

/** The keys that a JSON Schema names, at any depth. */
function keysIn(node) {
  if (typeof node !== "object" || node === null) return [];
  return [...Object.keys(node.properties ?? {}), ...Object.values(node).flatMap(keysIn)];
}

const propertiesOf = (schema) => z.toJSONSchema(schema, { unrepresentable: "any" }).properties;
const keyRowsIn = (text) => rowsIn(text).filter(([first]) => /^`[a-z_]+`/.test(first));

test("docs/operations.md has exactly the server's keys, and gives or links to those within each", () => {
  const page = "docs/operations.md";
  const rows = keyRowsIn(sectionsOf(page).get("the-config"));
  const properties = propertiesOf(configSchema);
  expect(rows.flatMap(([first]) => namesIn(first)).sort()).toEqual(Object.keys(properties).sort());
  for (const row of rows) {
    const linked = linksIn(page, row.join()).map(([path, anchor]) => sectionsOf(path).get(anchor));
    const named = namesIn([...row, ...linked].join("\n"));
    const inner = namesIn(row[0]).flatMap((key) => keysIn(properties[key]));
    expect(
      inner.filter((key) => !named.includes(key)),
      row[0],
    ).toEqual([]);
  }
});

test.each([
  ["docs/designers.md", fileSchema],
  ["docs/experiments.md", experimentSchema],
])("%s has exactly its file's keys, and names those within each", (page, schema) => {
  const listed = keyRowsIn(sectionsOf(page).get("the-file")).flatMap(([first]) => namesIn(first));
  const { models: _, ...own } = propertiesOf(schema);
  expect(listed.sort()).toEqual([...Object.keys(own), "models"].sort());
  const named = namesIn(read(page));
  expect(keysIn(own).filter((key) => !named.includes(key))).toEqual([]);
});
