// npm run bench [-- ARGUMENT...]: installs the peers in a venv of their own, then measures.
import "./setup.mjs";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PYTHON, ROOT, run } from "./shell.mjs";

const VENV = join(ROOT, "build", "bench", "venv");
const BRIDGE = join(ROOT, "python-bridge");
/** Each installs apart, so one that fails is only reported as missing. */
const PEERS = ["openenv", "uvloop", "dm-env-rpc", "envpool"];

const python = join(VENV, "bin", "python");
const stamp = join(VENV, ".rigline-bench");
const digest = createHash("sha256")
  .update(ROOT + JSON.stringify(PEERS))
  .update(readFileSync(join(BRIDGE, "pyproject.toml")))
  .digest("hex");

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== digest) {
  console.error("Installing the peers...");
  if (!existsSync(python)) run(PYTHON, ["-m", "venv", VENV]);
  const pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--prefer-binary"];
  run(python, [...pip, "psutil", "--editable", `${BRIDGE}[demo]`]);
  const failed = PEERS.filter((peer) => spawnSync(python, [...pip, peer]).status !== 0);
  if (failed.length === 0) writeFileSync(stamp, digest);
  else console.error(`These did not install: ${failed.join(", ")}.`);
}
run(python, ["-m", "bench.speed", ...process.argv.slice(2)]);
