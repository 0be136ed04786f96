// npm run test:integration [-- SUITE... PYTEST_ARGUMENT...]
//
// A suite is a folder of pytest files under test/integration. These files in it say what it needs:
//   peers.txt         pip requirements for the one venv that all suites with PyTorch share
//   requirements.txt  pip requirements for a venv of its own
//   setup.mjs         its default export installs anything else, and returns environment variables
// With neither list it runs in .venv. RIGLINE_PEERS_PYTHON names an interpreter that already has
// the peers, to use in place of the shared venv.
import "./setup.mjs";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { newerPython } from "./newer-python.mjs";
import { PYTHON, ROOT, run, stop } from "./shell.mjs";

const SUITES = join(ROOT, "test", "integration");
const VENVS = join(ROOT, "build", "integration", "venvs");
const BRIDGE = join(ROOT, "python-bridge");
const NO_TESTS_SELECTED = 5;

function allSuites() {
  return readdirSync(SUITES, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map((entry) => entry.name)
    .filter((name) => readdirSync(join(SUITES, name)).some((file) => /^test_.*\.py$/.test(file)))
    .sort();
}

/** @param {readonly string[]} args Suites' names, then anything for pytest. */
function parse(args) {
  const known = allSuites();
  const end = args.findIndex((arg) => !/^\w[\w-]*$/.test(arg));
  const named = end < 0 ? args : args.slice(0, end);
  const unknown = named.find((name) => !known.includes(name));
  if (unknown) stop(`There is no suite "${unknown}". The suites are: ${known.join(", ")}.`);
  return { suites: named.length > 0 ? named : known, forPytest: args.slice(named.length) };
}

/** @param {string} name The venv's. @param {string} suite @param {string} requirements */
function install(name, suite, requirements) {
  const venv = join(VENVS, name);
  const python = join(venv, "bin", "python");
  const stamp = join(venv, `.rigline-${suite}`);
  const digest = createHash("sha256")
    .update(ROOT)
    .update(readFileSync(requirements))
    .update(readFileSync(join(BRIDGE, "pyproject.toml")))
    .digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return python;
  console.error(`Installing the Python packages of the suite "${suite}"...`);
  const needsNewer = readFileSync(requirements, "utf8").startsWith("# Python 3.12");
  if (!existsSync(python)) run(needsNewer ? newerPython() : PYTHON, ["-m", "venv", venv]);
  const pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--prefer-binary"];
  run(python, [...pip, "pytest", "--editable", BRIDGE, "--requirement", requirements], {
    advice: `Cannot install what ${requirements} lists.`,
  });
  writeFileSync(stamp, digest);
  return python;
}

/** @param {string} suite */
function pythonFor(suite) {
  const [peers, own] = [join(SUITES, suite, "peers.txt"), join(SUITES, suite, "requirements.txt")];
  if (existsSync(peers)) return process.env.RIGLINE_PEERS_PYTHON || install("peers", suite, peers);
  return existsSync(own) ? install(`${suite}-only`, suite, own) : PYTHON;
}

/** @param {string} suite @param {string} python @returns {Promise<NodeJS.ProcessEnv>} */
async function variablesFor(suite, python) {
  const file = join(SUITES, suite, "setup.mjs");
  const setUp = existsSync(file) ? (await import(pathToFileURL(file).href)).default : undefined;
  const path = [join(BRIDGE, "src"), process.env.PYTHONPATH].filter(Boolean).join(delimiter);
  return { ...process.env, PYTHONPATH: path, ...(await setUp?.({ python })) };
}

/** @param {string} suite @param {readonly string[]} forPytest */
async function runSuite(suite, forPytest) {
  console.error(`\nSuite "${suite}"`);
  const python = pythonFor(suite);
  const env = await variablesFor(suite, python);
  const args = ["-m", "pytest", "-s", join(SUITES, suite), ...forPytest];
  const { status, error } = spawnSync(python, args, { cwd: ROOT, env, stdio: "inherit" });
  if (error) stop(`Cannot run ${python}: ${error.message}.`);
  return status;
}

const { suites, forPytest } = parse(process.argv.slice(2));
const ran = [];
for (const suite of suites) {
  const status = await runSuite(suite, forPytest);
  if (status !== NO_TESTS_SELECTED) ran.push({ suite, status });
}
if (ran.length === 0) stop("No test was selected.", NO_TESTS_SELECTED);
const failed = ran.filter(({ status }) => status !== 0).map(({ suite }) => suite);
if (failed.length > 0) stop(`These suites failed: ${failed.join(", ")}.`);
