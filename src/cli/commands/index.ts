export interface CommandEntry {
  /** The file of this name exports `define`, which gives the command its flags and its action. */
  readonly name: string;
  /** For the list in `rigline --help`, which loads no command. */
  readonly summary: string;
  /** What --json prints. The program adds that flag to every command. */
  readonly json: string;
  /** The words after the command's name. */
  readonly examples: readonly [string, ...string[]];
}

export const COMMANDS: readonly CommandEntry[] = [
  {
    name: "doctor",
    summary: "check the installation, and say how to fix what is missing",
    json: "each part's status as JSON",
    examples: ["", "--python .venv/bin/python --config serve.yaml"],
  },
  {
    name: "init",
    summary: "write an example config file",
    json: "the file's name as JSON",
    examples: ["serve", "rig", "experiment kitchen.yaml"],
  },
  {
    name: "serve",
    summary: "serve environments and curricula over gRPC",
    json: "the addresses as one line of JSON, once it is ready",
    examples: ['--data runs/shared --env "gym:MiniGrid-*"', "--config serve.yaml"],
  },
  {
    name: "validate",
    summary: "check a wrapper set or a config without running it",
    json: "the file's kind as JSON",
    examples: ["rig.yaml", "wrappers.yaml --env gym:Acrobot-v1"],
  },
  {
    name: "evaluate",
    summary: "measure a policy's success rate",
    json: "the results as JSON",
    examples: [
      "cartpole --policy random",
      "gym:Acrobot-v1 --policy policy.onnx --wrappers wrappers.yaml --seeds 0-199",
      "household --policy llm --model openai/MODEL --max-tokens 200000 --record traces",
    ],
  },
  {
    name: "check",
    summary: "test that an environment follows the interface and is reproducible",
    json: "each check as JSON",
    examples: ["gym:CartPole-v1", "py:my_envs:make --success terminated --episodes 20"],
  },
  {
    name: "play",
    summary: "play an environment from the terminal",
    json: "a line of JSON for the start and for each step",
    examples: [
      "game24 --task 3-3-8-8",
      "cartpole --seed 0 --wrappers wrappers.yaml --record episode.json",
    ],
  },
  {
    name: "replay",
    summary: "replay a recorded episode, and compare it with the record",
    json: "the conclusion as JSON",
    examples: ["episode.json", "5d41402abc4b2a76 --data runs/shared --quiet"],
  },
  {
    name: "export",
    summary: "write episodes, metrics, winning trajectories or a curriculum",
    json: "what was written as JSON",
    examples: [
      "runs/shared --format episodes --out episodes.csv",
      "runs/shared --format metrics --as csv",
      "runs/shared --format trajectories --curriculum rooms --out wins",
      "runs/shared --format curriculum --curriculum rooms --out rooms.json",
      "traces --format atif --out trajectories",
    ],
  },
  {
    name: "import",
    summary: "create a curriculum from an exported file",
    json: "its name and epoch as JSON",
    examples: [
      "rooms.json --server 127.0.0.1:50051 --token-file token.txt",
      'rooms.json --data runs/new --env "gym:MiniGrid-*" --name rooms-2',
    ],
  },
  {
    name: "rig",
    summary: "build a curriculum for a fixed policy, with no trainer",
    json: "the outcome as JSON",
    examples: ["rig.yaml", "rig.yaml --export out"],
  },
  {
    name: "experiment",
    summary: "run a self-evolution experiment",
    json: "the outcome or the plan as JSON",
    examples: [
      "experiment.yaml --plan",
      "experiment.yaml",
      "experiment.yaml --snapshot E_4 --method ace",
    ],
  },
  {
    name: "metrics",
    summary: "print an experiment's metrics from its records",
    json: "the JSON on one line",
    examples: ["runs/kitchen/ace", "runs/kitchen/control runs/kitchen/ace --report comparison"],
  },
  {
    name: "dashboard",
    summary: "watch a run or an experiment in a browser",
    json: "its URL as one line of JSON, once it is ready",
    examples: ["runs/kitchen", "runs/first --env py:my_env:make"],
  },
  {
    name: "report",
    summary: "save the dashboard as one HTML file",
    json: "the file, its size and what it leaves out as JSON",
    examples: ["runs/shared", "runs/kitchen --out kitchen.html --episodes 100 --max-size 25"],
  },
  {
    name: "backup",
    summary: "back up a data folder, even while a server is using it",
    json: "both folders as JSON",
    examples: ["runs/shared backups/monday"],
  },
  {
    name: "conformance",
    summary: "test a client library against the protocol's rules",
    json: "each rule's outcome as JSON",
    examples: ["-- node adapter.js", "--only autoreset -- python adapter.py"],
  },
];
