// Writes the types of the protocol's messages for mypy. Python builds the classes at run time.
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PYTHON, ROOT, run, tool } from "./shell.mjs";

const OUT = join(ROOT, "build/python-stubs");
const plugin = {
  local: join(dirname(PYTHON), "protoc-gen-mypy"),
  out: OUT,
  opt: ["quiet", "relax_strict_optional_primitives"],
};

rmSync(OUT, { recursive: true, force: true });
run(tool("buf"), ["generate", "--template", JSON.stringify({ version: "v2", plugins: [plugin] })]);

// One namespace for each protobuf package, as rigline/_wire/messages.py has.
for (const name of ["rigline.v1", "rigline.worker.v1"]) {
  const modules = readdirSync(join(OUT, ...name.split("."))).map((file) => file.split(".")[0]);
  const imports = modules.map((module) => `from ${name}.${module} import *\n`);
  writeFileSync(join(OUT, `${name.replaceAll(".", "_")}.pyi`), imports.join(""));
}
