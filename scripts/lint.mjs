// Runs the linters, the type checkers and the import-direction check. The set-up runs tsc.
import "./setup.mjs";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { GO_STAMP, protocolDigest } from "./go-tools.mjs";
import { PYTHON, ROOT, run, stop, tool } from "./shell.mjs";

const DESCRIPTORS = "python-bridge/src/rigline/_wire/descriptors.binpb";
/** It moves only at a release: see CONTRIBUTING.md. */
const RELEASED = "test/protocol/released.binpb";
const BUILD_DESCRIPTORS = ["build", "--exclude-source-info", "--as-file-descriptor-set", "-o"];

run(tool("biome"), ["ci", "--error-on-warnings"]);
for (const project of ["scripts", "src/dashboard/page"]) run(tool("tsc"), ["--project", project]);
run(tool("depcruise"), ["src", "clients"]);
run(tool("buf"), ["lint"]);
run(tool("buf"), ["breaking", "--against", RELEASED], {
  advice: `That would break programs written against the released protocol, ${RELEASED}.`,
});
run(tool("buf"), ["format", "--diff", "--exit-code"]);
run(PYTHON, ["-m", "ruff", "check"]);
run(PYTHON, ["-m", "ruff", "format", "--check"]);
run(process.execPath, ["scripts/python-stubs.mjs"]);
run(PYTHON, ["-m", "mypy"]);

run(tool("buf"), [...BUILD_DESCRIPTORS, "dist/descriptors.binpb"]);
if (
  !readFileSync(join(ROOT, DESCRIPTORS)).equals(readFileSync(join(ROOT, "dist/descriptors.binpb")))
) {
  stop(
    `Python's copy of the protocol is stale. Run: npx buf ${BUILD_DESCRIPTORS.join(" ")} ${DESCRIPTORS}`,
  );
}
if (readFileSync(GO_STAMP, "utf8") !== protocolDigest()) {
  stop("The Go client's copy of the protocol is stale. Run: npm run go:generate");
}
