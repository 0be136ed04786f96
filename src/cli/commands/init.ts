import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Argument, type Command } from "commander";
import { conflict } from "../../core/errors.js";
import { writing } from "../../store/files.js";
import { checkOutput } from "../../store/output.js";
import { shellQuoted } from "../../util/text.js";
import { type JsonFlag, printResult } from "../output.js";

// Each runs as it is, with no key. An option that is commented out holds an example, and a test checks it too.

const SERVE = `# A Rigline server. Paths are relative to this file, and flags override it.
listen: 127.0.0.1:50051          # HOST:PORT or unix:PATH. An address that other machines can reach needs a token_file.
data: runs/server                # Stores curricula and traces. Without it, they are lost at exit.
envs: ["gym:*"]                  # Ids and globs to serve besides cartpole, game24 and household

# token_file: token.txt          # One token, or lines of ROLE TOKEN [NAME]
# policies: {baseline: baseline.onnx}  # ONNX models that clients may name
# models: [anthropic/MODEL]      # The only language models that clients may name
# python: .venv/bin/python       # Runs gym: and py: environments
# workers: 4                     # Python workers for each stream; one a core by default
# step_timeout: 60               # Seconds before a step is a fault
# keep_traces: {days: 30, megabytes: 2000}
# metrics: 127.0.0.1:9090        # For Prometheus
# log_level: info                # debug, info, warn or error
`;

const RIG = `# Rounds of the rigger against a fixed policy. Paths are relative to this file.
env: game24                      # Or household, gym:ID, py:module:factory, js:FILE, ...
policy: random                   # Or an ONNX file, or {model: provider/name, url: URL}
designer:
  use: search                    # Or llm, with a model
  band: [0.2, 0.8]               # Accept lessons with a success rate in this range
  tasks_per_round: 4
epochs: 2                        # Total number of rounds. Raise it and run again to continue.
budget: {steps: 20000}           # For the whole run. It can also limit tokens and cost.

# name: my-curriculum            # This file's name by default
# env_kwargs: {}                 # Arguments for the environment
# success: positive_reward       # For an environment with no verifier of its own
# tasks: {split: train}          # A filter, a list of ids, or seeds such as 0-99
# held_out: {split: test}        # Scored, and never trained on
# wrappers: [{contract: {use: max_steps, steps: 20}}]  # Applied to every episode
# data: runs/my-curriculum       # runs/NAME by default
# export: out                    # Where accepted lessons and winning trajectories go
`;

const EXPERIMENT = `# Measures whether an agent improves by updating its own state. Paths are relative to this file.
env: household
agent: random                    # Or llm, onnx or js:FILE
train_size: 20                   # Tasks to learn from
batch_size: 10                   # The updater runs after each batch
val_size: 10
views:                           # Played before and after training. The first gives the verdict.
  id_test: {filter: {split: test}, size: 20}
methods:                         # Each runs on the same tasks and seeds
  control: {updater: none}
#   ace: {agent: llm, updater: ace}

# model: anthropic/MODEL         # For llm agents and updaters; RIGLINE_MODEL by default
# budget: {tokens: 2000000}      # A hard cap for each run
# runs: 3                        # Independent runs of each method
# gate: true                     # Roll back an update that does worse
# rigger: true                   # Train on rigged tasks
# data: runs/my-experiment       # runs/NAME by default
`;

const TEMPLATES = {
  serve: { text: SERVE, command: "serve --config" },
  rig: { text: RIG, command: "rig" },
  experiment: { text: EXPERIMENT, command: "experiment" },
};

export function define(command: Command): void {
  const kind = new Argument("[kind]", "the command that will read the config");
  command
    .description(
      "write an example config that runs without an API key; an existing file is never replaced",
    )
    .addArgument(kind.choices(Object.keys(TEMPLATES)).default("serve"))
    .argument("[file]", "where to write it (default: KIND.yaml)")
    .action(init);
}

function init(kind: keyof typeof TEMPLATES, given: string | undefined, flags: JsonFlag): void {
  const file = given ?? `${kind}.yaml`;
  const { text, command } = TEMPLATES[kind];
  const run = `rigline ${command} ${shellQuoted(file)}`;
  writing(file, () => {
    if (lstatSync(file, { throwIfNoEntry: false })) {
      const fix = `Name another file: rigline init ${kind} FILE`;
      throw conflict(`${file} exists already, and was not changed. ${fix}`);
    }
    const target = checkOutput(file);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, text, { flag: "wx" });
  });
  printResult(flags, { kind, file, run }, `Wrote ${file}. Run it with: ${run}`);
}
