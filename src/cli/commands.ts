import type { Command } from "commander";

export interface CommandEntry {
  readonly name: string;
  /** For the list in `rigline --help`, which loads no command. */
  readonly summary: string;
  /** Gives the function that adds the command, with its flags, to the program. */
  load(): Promise<(program: Command) => void>;
}

export const COMMANDS: readonly CommandEntry[] = [
  {
    name: "serve",
    summary: "serve environments and curricula over gRPC",
    load: async () => (await import("./serve.js")).addServe,
  },
  {
    name: "validate",
    summary: "check a wrapper set or a config without running it",
    load: async () => (await import("./validate.js")).addValidate,
  },
  {
    name: "evaluate",
    summary: "score a fixed policy",
    load: async () => (await import("./evaluate.js")).addEvaluate,
  },
  {
    name: "check",
    summary: "see whether an environment keeps the interface's promises",
    load: async () => (await import("./check.js")).addCheck,
  },
  {
    name: "play",
    summary: "step an environment by hand",
    load: async () => (await import("./play.js")).addPlay,
  },
  {
    name: "replay",
    summary: "run a recorded episode again, and compare",
    load: async () => (await import("./replay.js")).addReplay,
  },
  {
    name: "export",
    summary: "write recorded episodes in another tool's format",
    load: async () => (await import("./export.js")).addExport,
  },
  {
    name: "rig",
    summary: "run the rigger on its own",
    load: async () => (await import("./rig.js")).addRig,
  },
  {
    name: "experiment",
    summary: "run a self-evolution experiment",
    load: async () => (await import("./experiment.js")).addExperiment,
  },
  {
    name: "metrics",
    summary: "print an experiment's metrics from its records",
    load: async () => (await import("./metrics.js")).addMetrics,
  },
  {
    name: "backup",
    summary: "copy a data folder's store, even while it is in use",
    load: async () => (await import("./backup.js")).addBackup,
  },
  {
    name: "conformance",
    summary: "test a client against a real server",
    load: async () => (await import("./conformance.js")).addConformance,
  },
];
