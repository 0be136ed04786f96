import { accessSync, constants, statSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import type { Command } from "commander";
import { invalid } from "../../core/errors.js";
import { type Json, jsonChunks, parseObject } from "../../core/json.js";
import { freshSeed, type Seed } from "../../core/random.js";
import { inspectEnvironment } from "../../envs/fingerprint/environment.js";
import { fileDigest } from "../../envs/fingerprint/files.js";
import { Lanes } from "../../lanes/lanes.js";
import { fixedPlanner } from "../../lanes/planner.js";
import type { Trace } from "../../lanes/traces/trace.js";
import { holdsEpisode } from "../../reporting/export/trace-files.js";
import { writing } from "../../store/files.js";
import { checkOutput, protectInput, protectNamedFiles, writeOutput } from "../../store/output.js";
import type { Target } from "../../wrappers/config/compile.js";
import {
  addEnvironmentOptions,
  type EnvironmentFlags,
  loadWrappersToPlay,
  parseSeed,
  withTarget,
} from "../options/environment.js";
import { type JsonFlag, print, printResult } from "../output.js";
import { PlaySession } from "../play-session.js";

interface Flags extends EnvironmentFlags {
  readonly wrappers?: string;
  readonly seed?: Seed;
  readonly task?: string;
  readonly record?: string;
}

export function define(command: Command): void {
  addEnvironmentOptions(command)
    .description("play one episode from the terminal, by typing one action on each line")
    .argument("<env>", "an environment id")
    .option("--wrappers <file>", "a wrapper set, in YAML or JSON")
    .option("--seed <seed>", "the episode's seed (default: a random one)", parseSeed)
    .option("--task <id>", "play this named task")
    .option("--record <file>", "write the episode's trace to this file")
    .action(run);
}

async function run(env: string, flags: Flags): Promise<void> {
  const { record, envKwargs = "" } = flags;
  if (record !== undefined) {
    writing(record, () => requireWritable(record));
    protectNamedFiles(parseObject(envKwargs, "--env-kwargs"));
    // An id such as harbor:DIR names a folder of tasks, where an earlier trace may lie too.
    const [, source] = /^\w+:(.+)/.exec(env) ?? [];
    if (source !== undefined && !holdsEpisode(record)) protectInput(source);
  }
  await withTarget(env, flags, (target) => play(target, flags));
}

async function play(target: Target, flags: Flags): Promise<void> {
  const { environments, ref, description } = target;
  const { seed, task, record } = flags;
  if (task !== undefined && !description.tasks?.known(task)) {
    throw invalid(`${ref.id} has no named tasks, so use --seed.`);
  }
  const planner = fixedPlanner(await loadWrappersToPlay(flags.wrappers, target), description, true);
  // Checked first, so that a bad path does not lose a long game.
  if (record !== undefined) await checkRecord(record, target);
  const lanes = await Lanes.open(environments, ref, 1, { record: record !== undefined });
  try {
    const session = new PlaySession(lanes, flags);
    await session.start(planner({ laneSeed: freshSeed(), count: 0, seed, task }));
    for await (const line of typedLines(flags)) {
      if (!(await session.handleLine(line))) break;
    }
    const { episode } = session;
    const stopped = "Stopped before the episode's end, so there is no verdict.";
    if (!episode) printResult(flags, { event: "stopped" }, stopped);
    if (episode?.fault) process.exitCode = 1;
    if (record !== undefined) await save(record, episode?.trace ?? lanes.traceSoFar(0), flags);
  } finally {
    await lanes.close();
  }
}

/** The environment's fingerprint has the digest of each file that its code reads. */
async function checkRecord(path: string, { environments, ref }: Target): Promise<void> {
  const digest = !holdsEpisode(path) && (await fileDigest(path));
  if (digest) {
    const { fingerprint } = await inspectEnvironment(environments, ref);
    if (Object.values(fingerprint).some((part) => part.includes(digest))) protectInput(path);
  }
  checkOutput(path);
}

/** The lines of stdin that are not blank. Piped ones are shown, so that the output reads as a game. */
async function* typedLines({ json }: JsonFlag): AsyncGenerator<string> {
  const { stdin: input, stdout } = process;
  const isTerminal = input.isTTY === true && stdout.isTTY === true && !json;
  const reader = createInterface({ input, output: isTerminal ? stdout : undefined, prompt: "> " });
  let isOpen = true;
  reader.on("close", () => {
    isOpen = false;
  });
  try {
    reader.prompt();
    for await (const typed of reader) {
      const line = typed.trim();
      if (line !== "") {
        if (!isTerminal && !json) print(`> ${line}`);
        yield line;
      }
      if (isOpen) reader.prompt();
    }
    // Ctrl-C and Ctrl-D leave the cursor at the prompt.
    if (isTerminal) print("");
  } finally {
    reader.close();
  }
}

async function save(path: string, trace: Trace, flags: JsonFlag): Promise<void> {
  await writeOutput(path, async (write) => {
    for (const chunk of jsonChunks(trace as Json)) await write(chunk);
    await write("\n");
  });
  printResult(flags, { event: "recorded", path }, `Recorded in ${path}.`);
}

function requireWritable(path: string): void {
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing?.isDirectory()) throw new Error("it is a folder");
  accessSync(existing ? path : dirname(path), constants.W_OK);
}
