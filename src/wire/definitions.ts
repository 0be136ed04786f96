import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadSync, type PackageDefinition } from "@grpc/proto-loader";
import { getOrSet } from "../util/cache.js";

export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const VERSION: string = JSON.parse(
  readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"),
).version;

const PROTO_ROOT = join(PACKAGE_ROOT, "proto");

const loaded = new Map<string, PackageDefinition>();

export function loadProtos(folder: "rigline/v1" | "rigline/worker/v1"): PackageDefinition {
  return getOrSet(loaded, folder, parseProtos);
}

/** The options must be those that the generated types were made with. */
function parseProtos(folder: string): PackageDefinition {
  const files = readdirSync(join(PROTO_ROOT, folder)).map((file) => `${folder}/${file}`);
  const options = { longs: String, enums: String, defaults: true, oneofs: true };
  return loadSync(files, { ...options, includeDirs: [PROTO_ROOT] });
}
