// node scripts/peers.mjs REQUIREMENTS ARGUMENT...
//
// Runs Python in the environment that has PyTorch, with those requirements installed.
import "./setup.mjs";
import { peersEnvironment } from "./python-environments.mjs";
import { run } from "./shell.mjs";

const [requirements = "", ...forPython] = process.argv.slice(2);
run(process.env.RIGLINE_PEERS_PYTHON || peersEnvironment(requirements), forPython);
