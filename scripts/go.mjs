// npm run go:generate   writes clients/go/riglinepb from the protos
// npm run go:check      gofmt, go vet and go test
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  GO_CLIENT,
  GO_HOME,
  GO_PROTOS,
  GO_STAMP,
  goVariables,
  protocolDigest,
} from "./go-tools.mjs";
import { ROOT, run, stop, tool } from "./shell.mjs";

const PACKAGE = "rigline.invalid/rigline/riglinepb";
const PLUGINS = {
  "protoc-gen-go": "google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12",
  "protoc-gen-go-grpc": "google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2",
};

/** @param {NodeJS.ProcessEnv} env */
function generate(env) {
  const GOBIN = join(GO_HOME, "bin");
  for (const module of Object.values(PLUGINS)) {
    run("go", ["install", module], { env: { ...env, GOBIN } });
  }
  const template = {
    version: "v2",
    managed: { enabled: true, override: [{ file_option: "go_package", value: PACKAGE }] },
    plugins: Object.keys(PLUGINS).map((name) => ({
      local: join(GOBIN, name),
      out: join(GO_CLIENT, "riglinepb"),
      opt: `module=${PACKAGE}`,
    })),
  };
  const advice = 'Cannot generate the Go code. In a new checkout, run "npm run setup" first.';
  run(tool("buf"), ["generate", "--clean", "--template", JSON.stringify(template), ...GO_PROTOS], {
    advice,
  });
  writeFileSync(GO_STAMP, protocolDigest());
}

/** @param {NodeJS.ProcessEnv} env */
function check(env) {
  const options = { cwd: ROOT, env: { ...process.env, ...env } };
  const unformatted = String(execFileSync("gofmt", ["-l", "clients/go"], options));
  if (unformatted) stop(`Run gofmt -w on:\n${unformatted}`);
  run("go", ["-C", GO_CLIENT, "vet", "./..."], { env });
  run("go", ["-C", GO_CLIENT, "test", "./..."], { env });
}

const command = new Map(Object.entries({ generate, check })).get(process.argv[2] ?? "");
(command ?? stop("Usage: node scripts/go.mjs generate | check"))(goVariables());
