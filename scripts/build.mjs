// Generates the protocol's TypeScript types, then compiles src/ and clients/typescript into dist/.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { newerThan, ROOT, run, tool } from "./shell.mjs";

const GENERATED = "src/wire/generated";

const protos = readdirSync(join(ROOT, "proto"), { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".proto"),
);

if (protos.some((file) => newerThan(join("proto", file), join(GENERATED, "worker.ts")))) {
  rmSync(join(ROOT, GENERATED), { recursive: true, force: true });
  const options = ["--longs=String", "--enums=String", "--defaults", "--oneofs"];
  const output = ["--grpcLib=@grpc/grpc-js", "--importFileExtension=.js", "-O", GENERATED];
  run(tool("proto-loader-gen-types"), [...options, ...output, "-I", "proto", "--", ...protos]);
}
const advice = "The TypeScript build failed: see the errors above.";
for (const project of [".", "clients/typescript"]) run(tool("tsc"), ["-p", project], { advice });
