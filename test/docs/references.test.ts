import { expect, test } from "vitest";
import { z } from "zod";
import { configSchema as experimentSchema } from "../../src/experiments/config/schema.js";
import { fileSchema } from "../../src/rig-run/file.js";
import { configSchema } from "../../src/server/config.js";
import { loadProtos } from "../../src/wire/definitions.js";
import { linksIn, namesIn, read, rowsIn, sectionsOf } from "./pages.js";

/** The keys that a JSON Schema names, at any depth. */
function keysIn(node) {
  if (typeof node !== "object" || node === null) return [];
  return [...Object.keys(node.properties ?? {}), ...Object.values(node).flatMap(keysIn)];
}

const propertiesOf = (schema) => z.toJSONSchema(schema, { unrepresentable: "any" }).properties;
const keyRowsIn = (text) => rowsIn(text).filter(([first]) => /^`[a-z_]+`/.test(first));

test("docs/config.md has exactly the server's keys, and gives or links to those within each", () => {
  const page = "docs/config.md";
  const rows = new Map(keyRowsIn(read(page)).map((row) => [namesIn(row[0])[0], row.join()]));
  const properties = propertiesOf(configSchema);
  expect([...rows.keys()].sort()).toEqual(Object.keys(properties).sort());
  for (const [key, row] of rows) {
    const linked = linksIn(page, row).map(([path, anchor]) => sectionsOf(path).get(anchor));
    const named = namesIn([row, ...linked].join("\n"));
    expect(
      keysIn(properties[key]).filter((inner) => !named.includes(inner)),
      key,
    ).toEqual([]);
  }
});

test.each([
  ["docs/rig.md", fileSchema],
  ["docs/experiments.md", experimentSchema],
])("%s has exactly its file's keys, and names those within each", (page, schema) => {
  const listed = keyRowsIn(sectionsOf(page).get("the-file")).flatMap(([first]) => namesIn(first));
  const { models: _, ...own } = propertiesOf(schema);
  expect(listed.sort()).toEqual([...Object.keys(own), "models"].sort());
  const named = namesIn(read(page));
  expect(keysIn(own).filter((key) => !named.includes(key))).toEqual([]);
});

test("docs/protocol.md has exactly the protos' calls and lane requests", () => {
  const protos = loadProtos("rigline/v1");
  const services = Object.entries(protos).filter(([, definition]) => !definition.format);
  const calls = services.flatMap(([service, methods]) =>
    Object.entries(methods).map(([call, { requestStream, responseStream }]) => {
      const streams = requestStream ? "Both ways" : responseStream ? "Answers" : "";
      return `${service}/${call} ${streams}`;
    }),
  );
  const sections = sectionsOf("docs/protocol.md");
  let service = "";
  const listed = rowsIn(sections.get("calls")).flatMap(([first, streams]) => {
    const [name] = namesIn(first);
    if (!name.endsWith("Service")) return `rigline.v1.${service}/${name} ${streams}`;
    service = name;
    return [];
  });
  expect(listed.sort()).toEqual(calls.sort());

  const requests = rowsIn(sections.get("stepping")).flatMap(([first]) => namesIn(first));
  const fields = protos["rigline.v1.LanesRequest"].type.field.map(({ name }) => name);
  expect(["id", ...requests]).toEqual(fields);
});
