// Does an agent lose a flaw on held-out tasks sooner with a lesson that names no task?
// Run it with `npm run bench:carry-over`.
//
// The agent is a scripted `household` player that learns one choice by REINFORCE, from its wins
// alone. A scripted model writes one lesson in one round, whose rollouts count as that arm's
// episodes. The flaw is lost once it costs a fifth of the held-out episodes that it did at first.
import { Subject } from "rxjs";
import { batchOf, readValue } from "../src/core/batch.js";
import { inlineDocument } from "../src/core/input/document.js";
import type { JsonObject } from "../src/core/json.js";
import { Random } from "../src/core/random.js";
import { Curricula } from "../src/curriculum/curricula.js";
import type { Curriculum } from "../src/curriculum/curriculum.js";
import { Catalog } from "../src/envs/catalog.js";
import { isWin } from "../src/lanes/episode.js";
import { Lanes } from "../src/lanes/lanes.js";
import { rollOut } from "../src/lanes/play-policy.js";
import type { RolloutJob } from "../src/lanes/rollout.js";
import type { LanguageModels } from "../src/llm/model.js";
import type { Policy, Query } from "../src/policies/policy.js";
import { endEpoch } from "../src/rigger/rigger.js";
import { Store } from "../src/store/store.js";
import { at, median, range, sum } from "../src/util/arrays.js";
import { getOrSet } from "../src/util/cache.js";

// The tests' code has no types, so it is loaded where the compiler does not follow.
const solver = new URL("../test/support/household-solver.ts", import.meta.url);
const householdSearcher: (options?: { barred: Set<string> }) => (data: unknown) => string = (
  await import(solver.href)
).householdSearcher;

const SEEDS = 10;
const BATCH = 16;
const BATCHES_PER_CHECK = 3;
const MAX_EPISODES = 3000;
const LEARNING_RATE = 0.2;
/** At first the agent chooses well one time in ten. */
const FIRST_LOGIT = Math.log(1 / 9);
const FLAW_LEFT = 1 / 5;

type Observation = { text: string; data: { holding: unknown } };
type Player = (observation: Observation) => string;

interface Flaw {
  readonly name: string;
  /** The curriculum's own, which held-out tasks have too. */
  readonly wrappers: JsonObject[];
  readonly lesson: JsonObject[];
  /** A player for one episode. `choosesWell` makes the choice that is learned. */
  player(choosesWell: () => boolean): Player;
}

const failures = (probability: number) => [{ contract: { use: "transient_failure", probability } }];
const isBlocked = ({ text }: Observation) => text.startsWith("Action blocked");

const FLAWS: Flaw[] = [
  {
    name: "Gives up after a failed action",
    wrappers: failures(0.01),
    lesson: failures(0.05),
    player(choosesWell) {
      const search = householdSearcher();
      let hasGivenUp = false;
      return (observation) => {
        hasGivenUp ||= isBlocked(observation) && !choosesWell();
        return hasGivenUp ? "done" : search(observation.data);
      };
    },
  },
  {
    name: "Walks past closed containers",
    wrappers: [],
    lesson: [{ contract: { use: "block_tools", tools: ["done"] } }],
    player(choosesWell) {
      const barred = new Set<string>();
      const search = householdSearcher({ barred });
      return (observation) => {
        // When it may not stop, it searches again.
        if (isBlocked(observation)) barred.clear();
        for (;;) {
          const action = search(observation.data);
          const isChoice = action.startsWith("open ") && !observation.data.holding;
          if (!isChoice || choosesWell()) return action;
          barred.add(action);
        }
      };
    },
  },
];

class Learner implements Policy {
  /** Every episode that it has begun. */
  episodes = 0;
  private logit = FIRST_LOGIT;
  private readonly playing = new Map<Random, { play: Player; choices: boolean[] }>();

  constructor(private readonly flaw: Flaw) {}

  private get chance(): number {
    return 1 / (1 + Math.exp(-this.logit));
  }

  async act({ description: { actionSpace, observationSpace }, observations, randoms }: Query) {
    const actions = randoms.map((random, row) => {
      const { play } = getOrSet(this.playing, random, () => this.begin(random));
      return play(readValue(observationSpace, observations, row) as Observation);
    });
    return batchOf(actionSpace, actions);
  }

  async play(lanes: Lanes, jobs: readonly RolloutJob[]) {
    this.playing.clear();
    return (await rollOut(lanes, this, jobs, {})).map((rollout, index) => ({
      reward: Number(isWin(rollout)),
      choices: this.playing.get(at(jobs, index).random)?.choices ?? [],
    }));
  }

  async train(lanes: Lanes, jobs: readonly RolloutJob[]): Promise<void> {
    const played = await this.play(lanes, jobs);
    const baseline = sum(played.map(({ reward }) => reward)) / played.length;
    const gradients = played.map(
      ({ reward, choices }) =>
        (reward - baseline) * sum(choices.map((well) => Number(well) - this.chance)),
    );
    this.logit += LEARNING_RATE * sum(gradients);
  }

  private begin(random: Random) {
    this.episodes++;
    const choices: boolean[] = [];
    const play = this.flaw.player(() => {
      const well = random.next() < this.chance;
      choices.push(well);
      return well;
    });
    return { play, choices };
  }
}

function scriptedModel({ name, lesson }: Flaw): LanguageModels {
  const citations = [{ episode: 1, step: 1 }];
  const text = JSON.stringify({ diagnosis: name, citations, wrappers: lesson });
  const call = async () => ({ text, toolCalls: [], finish: "stop" as const });
  return { open: () => ({ name: "scripted", call, embed: async () => [] }) };
}

/** The held-out episodes that are lost after a bad choice. Every check has the same luck. */
async function lossesToFlaw(learner: Learner, lanes: Lanes, { split, base }: Curriculum) {
  const random = new Random(0n);
  const jobs = split.heldOut.list(Infinity).map(({ id }) => ({
    task: { id, seed: random.seed() },
    set: base,
    random: new Random(random.seed()),
  }));
  const played = await learner.play(lanes, jobs);
  return played.filter(({ reward, choices }) => reward === 0 && choices.includes(false)).length;
}

/** The episodes until the flaw is lost, or MAX_EPISODES, and the lesson's share of them. */
async function run(flaw: Flaw, seed: number, hasLesson: boolean) {
  const curriculum = await curricula.open({
    name: `run-${FLAWS.indexOf(flaw)}-${seed}-${hasLesson}`,
    ref: { id: "household" },
    seed: BigInt(seed),
    wrappers: inlineDocument(flaw.wrappers, "wrappers"),
    settings: { designer: "llm", tasks_per_round: 2, held_out_episodes: 0 },
  });
  const learner = new Learner(flaw);
  const options = { policy: learner, languageModels: scriptedModel(flaw) };
  const report = hasLesson ? await endEpoch(curriculum, options) : undefined;
  let { episodes } = learner;

  const lanes = await Lanes.open(catalog, curriculum.target.ref, BATCH);
  const random = new Random(BigInt(seed));
  const draw = () => {
    const lesson = curriculum.epoch.draw(random);
    const task = curriculum.drawTask(lesson, random);
    return { task, set: lesson.set, random: new Random(random.seed()) };
  };
  const goal = FLAW_LEFT * (await lossesToFlaw(learner, lanes, curriculum));
  do {
    for (const _ of range(BATCHES_PER_CHECK)) await learner.train(lanes, range(BATCH).map(draw));
    episodes += BATCHES_PER_CHECK * BATCH;
  } while (episodes < MAX_EPISODES && (await lossesToFlaw(learner, lanes, curriculum)) > goal);
  await lanes.close();
  return { episodes, share: 1 - (report?.mix?.plainShare ?? 1) };
}

function summary(runs: readonly { episodes: number }[]): string {
  const counts = runs.map(({ episodes }) => episodes);
  return `${median(counts)} (${Math.min(...counts)}–${Math.max(...counts)})`;
}

const catalog = new Catalog({ allowed: [] });
const store = Store.open(undefined);
const curricula = new Curricula(catalog, store, new Subject());

console.log("| Flaw | Plain | With the lesson | Seeds sooner | Seeds accepted | Mean share |");
console.log("|---|--:|--:|--:|--:|--:|");
for (const flaw of FLAWS) {
  const pairs = [];
  for (const seed of range(SEEDS))
    pairs.push({ plain: await run(flaw, seed, false), rigged: await run(flaw, seed, true) });
  const shares = pairs.map(({ rigged }) => rigged.share);
  const cells = [
    flaw.name,
    summary(pairs.map(({ plain }) => plain)),
    summary(pairs.map(({ rigged }) => rigged)),
    `${pairs.filter(({ plain, rigged }) => rigged.episodes < plain.episodes).length} of ${SEEDS}`,
    `${shares.filter((share) => share > 0).length} of ${SEEDS}`,
    (sum(shares) / SEEDS).toFixed(2),
  ];
  console.log(`| ${cells.join(" | ")} |`);
}
await store.close();
await catalog.close();
