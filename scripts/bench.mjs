// npm run bench [-- ARGUMENT...]: installs the peers in an environment of their own, then measures.
//
// RIGLINE_PEERS_PYTHON names an interpreter that has them, such as another checkout's. The Rigline
// that is measured is always this checkout's.
import "./setup.mjs";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { peersEnvironment, uv } from "./python-environments.mjs";
import { ROOT, run } from "./shell.mjs";

const HOME = join(ROOT, "build", "bench");

function installPeers() {
  const python = peersEnvironment("bench/speed/requirements.txt", join(HOME, "env"), "3.11");
  installPufferLib(python);
  return python;
}

/**
 * Its vectoriser is plain Python, which runs without PufferLib's C games, its trainer, and its pins
 * of an old NumPy and Gymnasium. So every contender steps the same environments on the same Python.
 * @param {string} python
 */
function installPufferLib(python) {
  // Its setup.py reads this name, but defines it only when it builds the games.
  const missingName = "import builtins\nbuiltins.c_extension_paths = []\n";
  writeFileSync(join(HOME, "sitecustomize.py"), missingName);
  const alone = ["--no-deps", "--no-build-isolation", "pufferlib==3.0.0"];
  uv(["pip", "install", "--python", python, ...alone], "Cannot install PufferLib.", {
    NO_OCEAN: "1",
    NO_TRAIN: "1",
    PYTHONPATH: HOME,
  });
}

run(
  process.env.RIGLINE_PEERS_PYTHON || installPeers(),
  ["-m", "bench.speed", ...process.argv.slice(2)],
  { env: { PYTHONPATH: join(ROOT, "python-bridge", "src") } },
);
