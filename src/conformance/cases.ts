import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { fileDocument, withDocument } from "../core/input/document.js";
import { parseWith } from "../core/input/located.js";
import { isObject, type JsonObject } from "../core/json.js";
import { PACKAGE_ROOT } from "../wire/definitions.js";

export const SUITE_FOLDER = join(PACKAGE_ROOT, "clients", "conformance");

const object = z.custom<JsonObject>(isObject, "expected an object");
const fileSchema = z.array(
  z.strictObject({
    rule: z.string(),
    /** A client may answer that it does not support this. */
    optional: z.boolean().default(false),
    calls: z.array(z.strictObject({ send: object, expect: object.default({}) })).min(1),
  }),
);

export type ConformanceCase = z.output<typeof fileSchema>[number];

/** Each rule starts with its file's name. */
export async function loadCases(): Promise<ConformanceCase[]> {
  const folder = join(SUITE_FOLDER, "cases");
  const cases: ConformanceCase[] = [];
  for (const file of readdirSync(folder).sort()) {
    if (!file.endsWith(".yaml")) continue;
    const document = fileDocument(readFileSync(join(folder, file)), file, "internal");
    const read = await withDocument(document, (data) => parseWith(fileSchema, data, "internal"));
    cases.push(...read.map((one) => ({ ...one, rule: `${basename(file, ".yaml")}: ${one.rule}` })));
  }
  return cases;
}
