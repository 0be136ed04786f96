// Sets up whatever is missing: node_modules, the build, and .venv with the rigline package.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PYTHON, ROOT, run, stop } from "./shell.mjs";

const PYTHONS = ["python3", "python3.13", "python3.12", "python3.11", "python3.10", "python"];

/**
 * Runs `install` unless it has already succeeded, in this place, with this file as it is now.
 * @param {string} stamp @param {string} input @param {() => void} install
 */
function once(stamp, input, install) {
  const file = join(ROOT, stamp);
  const digest = createHash("sha256")
    .update(ROOT)
    .update(readFileSync(join(ROOT, input)))
    .digest("hex");
  if (existsSync(file) && readFileSync(file, "utf8") === digest) return;
  install();
  writeFileSync(file, digest);
}

/** @param {string} python */
function isUsable(python) {
  return spawnSync(python, ["-c", "import sys; sys.exit(sys.version_info < (3, 10))"]).status === 0;
}

function findPython() {
  const chosen = process.env.PYTHON;
  const found = (chosen ? [chosen] : PYTHONS).find(isUsable);
  if (found) return found;
  const problem = chosen ? `PYTHON is "${chosen}", which is not` : "Found no";
  return stop(
    `${problem} Python 3.10 or later. Install one (https://www.python.org/downloads/), ` +
      "or name yours, as in: PYTHON=/path/to/python npm run setup",
  );
}

function installNodeModules() {
  console.error("Installing the Node packages...");
  const quiet = ["--no-audit", "--no-fund", "--loglevel=error"];
  // No package needs its install script, and onnxruntime-node's would fetch CUDA files.
  run("npm", ["ci", "--include=dev", "--ignore-scripts", ...quiet], {
    advice:
      'Installing the Node packages failed. Check that npm reaches its registry, then run "npm run setup".',
  });
}

/** @param {string} python */
function installPythonPackages(python) {
  console.error("Installing the Python packages into .venv...");
  if (spawnSync(PYTHON, ["-m", "pip", "--version"]).status !== 0) {
    rmSync(join(ROOT, ".venv"), { recursive: true, force: true });
    run(python, ["-m", "venv", ".venv"], {
      advice: `${python} could not make .venv. On Debian or Ubuntu, install python3-venv, then run "npm run setup".`,
    });
  }
  // Wheels first, so that no compiler is needed.
  const install = [
    "-m",
    "pip",
    "install",
    "--quiet",
    "--disable-pip-version-check",
    "--prefer-binary",
  ];
  run(PYTHON, [...install, "--editable", "./python-bridge[demo,dev]"], {
    advice:
      'Installing the Python packages failed. Check that pip reaches its index, then run "npm run setup". ' +
      "If a package has no wheel for this Python, delete .venv and name another with PYTHON=.",
  });
}

if (Number.parseInt(process.versions.node, 10) < 20) {
  stop(`Rigline needs Node 20 or later, and this is ${process.version}. See https://nodejs.org.`);
}
if (process.platform === "win32") stop("Rigline runs on Linux and macOS. On Windows, use WSL.");

const python = isUsable(PYTHON) ? PYTHON : findPython();
if (python !== PYTHON) rmSync(join(ROOT, ".venv"), { recursive: true, force: true });
once("node_modules/.rigline-setup", "package-lock.json", installNodeModules);
run(process.execPath, ["scripts/build.mjs"]);
once(".venv/.rigline-setup", "python-bridge/pyproject.toml", () =>
  installPythonPackages(python === PYTHON ? findPython() : python),
);
