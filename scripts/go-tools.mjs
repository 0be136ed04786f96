// Finds Go and grpcurl, or installs them into build/go.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ROOT, run, tool } from "./shell.mjs";

export const GO_CLIENT = join(ROOT, "clients", "go");
export const GO_HOME = join(ROOT, "build", "go");
/** Holds the digest of the protocol that the Go code was generated from. */
export const GO_STAMP = join(GO_CLIENT, "riglinepb", "protocol.sha256");
export const GO_PROTOS = ["--path", "proto/rigline/v1"];

const GRPCURL = "github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.4";

/** It needs no Go, and a change to a comment does not change it. */
export function protocolDigest() {
  const args = ["build", "--exclude-source-info", "--as-file-descriptor-set", ...GO_PROTOS];
  const built = execFileSync(tool("buf"), [...args, "-o", "-"], { cwd: ROOT });
  return `${createHash("sha256").update(built).digest("hex")}\n`;
}

/** @param {string} name @param {string} spec @param {string} advice @returns {string} Its bin. */
function fromCondaForge(name, spec, advice) {
  const prefix = join(GO_HOME, name);
  if (!existsSync(join(prefix, "bin", name))) {
    console.error(`Installing ${name}...`);
    run("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", spec], { advice });
  }
  return join(prefix, "bin");
}

/** The variables under which `go` is recent enough for the client. */
export function goVariables() {
  const [, needed = ""] =
    /^go (\d+\.\d+)/m.exec(readFileSync(join(GO_CLIENT, "go.mod"), "utf8")) ?? [];
  const found = spawnSync("go", ["env", "GOVERSION"], { encoding: "utf8" }).stdout ?? "";
  if (found.localeCompare(`go${needed}`, "en", { numeric: true }) >= 0) return {};
  const advice = `The Go client needs Go ${needed} or later on the PATH, or micromamba to install it.`;
  const bin = fromCondaForge("go", `go-nocgo>=${needed}`, advice);
  return { PATH: [bin, process.env.PATH].join(delimiter) };
}

export function findGrpcurl() {
  if (spawnSync("grpcurl", ["-version"]).status === 0) return "grpcurl";
  if (spawnSync("micromamba", ["--version"]).status === 0) {
    return join(fromCondaForge("grpcurl", "grpcurl", "Cannot install grpcurl."), "grpcurl");
  }
  const GOBIN = join(GO_HOME, "bin");
  run("go", ["install", GRPCURL], { env: { ...goVariables(), GOBIN } });
  return join(GOBIN, "grpcurl");
}
