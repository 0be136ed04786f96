// Generates the protocol's TypeScript types, compiles src/ and clients/typescript into dist/, and
// bundles the dashboard's page.
import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newerThan, ROOT, run, stop, tool } from "./shell.mjs";

const GENERATED = "src/wire/generated";
/** Exports the types of all the public messages and services, so that one import reaches them. */
const MESSAGES = join(GENERATED, "messages.ts");

const protos = readdirSync(join(ROOT, "proto"), { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".proto"),
);

if (protos.some((file) => newerThan(join("proto", file), MESSAGES))) {
  rmSync(join(ROOT, GENERATED), { recursive: true, force: true });
  const options = ["--longs=String", "--enums=String", "--defaults", "--oneofs"];
  const output = ["--grpcLib=@grpc/grpc-js", "--importFileExtension=.js", "-O", GENERATED];
  run(tool("proto-loader-gen-types"), [...options, ...output, "-I", "proto", "--", ...protos]);
  const exports = readdirSync(join(ROOT, GENERATED, "rigline/v1")).map(
    (file) => `export type * from "./rigline/v1/${file.replace(/ts$/, "js")}";\n`,
  );
  writeFileSync(join(ROOT, MESSAGES), exports.join(""));
}
const advice = "The TypeScript build failed: see the errors above.";
for (const project of [".", "clients/typescript"]) run(tool("tsc"), ["-p", project], { advice });

const PAGE = "dashboard/page";
const PAGE_SOURCES = ["src/dashboard", "src/reporting", "src/core", "src/util"];

const pageInputs = PAGE_SOURCES.flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).map((file) =>
    join(folder, file),
  ),
);
if (
  [...pageInputs, "package-lock.json", "scripts/build.mjs"].some((file) =>
    newerThan(file, `dist/${PAGE}/page.js`),
  )
) {
  for (const file of [`${PAGE}/index.html`, `${PAGE}/icon.svg`, "reporting/figures/figures.css"]) {
    cpSync(join(ROOT, "src", file), join(ROOT, "dist", file));
  }
  // The WebAssembly build of esbuild needs no optional package and no install script.
  const { build } = await import("esbuild-wasm");
  await build({
    absWorkingDir: ROOT,
    entryPoints: ["main.tsx", "page.css"].map((file) => ({
      in: `src/${PAGE}/${file}`,
      out: "page",
    })),
    outdir: `dist/${PAGE}`,
    bundle: true,
    minify: true,
    target: "es2023",
    loader: { ".svg": "dataurl" },
    banner: { js: "/*! Includes Preact, (c) Jason Miller, under the MIT licence. */" },
  }).catch(() => stop("Bundling the dashboard's page failed: see the errors above."));
}
