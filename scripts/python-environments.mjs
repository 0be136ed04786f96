// The Python environments of the integration suites, which are kept in build/integration.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newerPython } from "./newer-python.mjs";
import { PYTHON, ROOT, run } from "./shell.mjs";

export const HOME = join(ROOT, "build", "integration");
const BRIDGE = join(ROOT, "python-bridge");

/**
 * uv installs these large packages in seconds, where pip takes minutes.
 * @param {readonly string[]} args @param {string} advice @param {NodeJS.ProcessEnv} env
 */
export function uv(args, advice, env = {}) {
  const folder = join(HOME, "uv");
  const program = join(folder, "bin", "uv");
  if (!existsSync(program)) {
    run(PYTHON, ["-m", "pip", "install", "--quiet", "--upgrade", "--target", folder, "uv"]);
  }
  run(program, ["--quiet", ...args], { advice, env });
}

/**
 * Installs pytest, Rigline and a list of requirements, unless they are installed as they stand.
 * @param {string} prefix The environment's folder. @param {string} requirements
 * @param {readonly string[]} pins More requirements, which hold a package at one version.
 */
function install(prefix, requirements, pins = []) {
  const python = join(prefix, "bin", "python");
  const digest = createHash("sha256")
    .update(ROOT)
    .update(readFileSync(requirements))
    .update(readFileSync(join(BRIDGE, "pyproject.toml")))
    .digest("hex");
  const stamp = join(prefix, `.rigline-${digest}`);
  if (!existsSync(stamp)) {
    console.error(`Installing what ${requirements} lists...`);
    const packages = ["pytest", ...pins, "--editable", BRIDGE, "--requirement", requirements];
    uv(["pip", "install", "--python", python, ...packages], `Cannot install ${requirements}.`);
    writeFileSync(stamp, "");
  }
  return python;
}

/**
 * Installs packages without their dependencies, for those whose pins no shared environment can meet.
 * @param {string} python @param {string} requirements
 */
export function installAlone(python, requirements) {
  const packages = ["--no-deps", "--requirement", requirements];
  uv(["pip", "install", "--python", python, ...packages], `Cannot install ${requirements}.`);
}

/** @param {string} name @param {string} requirements @returns {string} The venv's interpreter. */
export function ownEnvironment(name, requirements) {
  const prefix = join(HOME, "venvs", name);
  if (!existsSync(join(prefix, "bin", "python"))) {
    const needsNewer = readFileSync(requirements, "utf8").startsWith("# Python 3.12");
    const base = needsNewer ? newerPython() : PYTHON;
    uv(["venv", "--seed", "--clear", "--python", base, prefix], `Cannot make ${prefix}.`);
  }
  return install(prefix, requirements);
}

/**
 * An environment with PyTorch, by default the one that all such suites share. PyTorch comes from
 * conda-forge, because PyPI's build for Linux brings gigabytes of CUDA libraries.
 * @param {string} requirements @returns {string} Its interpreter.
 */
export function peersEnvironment(requirements, prefix = join(HOME, "peers"), python = "3.13") {
  if (!existsSync(join(prefix, "bin", "torchrun"))) {
    console.error("Installing PyTorch...");
    const packages = [`python=${python}`, "pytorch=*=cpu*"];
    run("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages], {
      advice:
        "This needs micromamba to install PyTorch. " +
        `Or set RIGLINE_PEERS_PYTHON to an interpreter that has what ${requirements} lists.`,
    });
  }
  // Unpinned, uv would swap this PyTorch for PyPI's whenever a peer's latest release wants a newer one.
  const printVersion = "from importlib.metadata import version; print(version('torch'), end='')";
  const version = execFileSync(join(prefix, "bin", "python"), ["-c", printVersion]);
  return install(prefix, requirements, [`torch==${version}`]);
}
