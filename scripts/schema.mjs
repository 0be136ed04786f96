// Writes schema/wrappers.schema.json from the zod schemas. Build first.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { wrappersJsonSchema } from "../dist/wrappers/config/json-schema.js";
import { ROOT } from "./shell.mjs";

const text = JSON.stringify(wrappersJsonSchema(), null, 2);
writeFileSync(join(ROOT, "schema/wrappers.schema.json"), `${text}\n`);
