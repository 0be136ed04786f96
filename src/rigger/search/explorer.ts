import { maskAllows } from "../../core/action-masks.js";
import { infoText } from "../../core/info.js";
import { type Json, parseObject } from "../../core/json.js";
import { Random } from "../../core/random.js";
import type { Task } from "../../core/tasks.js";
import { type Episode, isWin, planFor } from "../../lanes/episode.js";
import { at, range } from "../../util/arrays.js";
import type { Played, Player } from "../player.js";
import { Archive, Route, type Visit } from "./archive.js";
import { RESOLUTIONS } from "./cells.js";
import type { Experience } from "./experience.js";
import type { Features } from "./features.js";
import { Holder } from "./holder.js";
import type { Situation } from "./moves.js";
import type { PolicyActions } from "./policy-actions.js";
import { type Shortcut, Shortcuts } from "./shortcuts.js";
import type { Strategy } from "./strategies.js";
import { Survivor } from "./survivor.js";

/** How many bursts run side by side. */
const BATCH_SIZE = 4;
/** A burst ends after this many steps with no new cell, or as many as a return costs if that is more. */
const MIN_PATIENCE = 10;
const MAX_BURST_STEPS = 30;
/** Search has stalled after this many steps with no new cell, and this many more for each cell. */
const STALL_STEPS = 300;
const STALL_STEPS_PER_CELL = 10;
/** The share of bursts that only aim to last, where every burst ends in a loss. */
const MAX_LASTING_SHARE = 0.8;
/** The weight of the latest burst in a running mean. */
const SMOOTHING = 0.1;
/** Bounds the memory of which actions were tried where. */
const MAX_CELLS_WITH_TRIES = 50_000;

/** How long a task is worth searching. `factor` stretches both of the limits. */
export interface Allowance {
  readonly steps: number;
  readonly factor: number;
}

/** Where a burst starts. With no visit, that is not a cell of the archive. */
interface Start {
  readonly route: Route;
  readonly visit?: Visit;
  /** Set if `route` is an untried shortcut to the visit. */
  readonly shortcut?: Shortcut | undefined;
  readonly aimsToLast?: boolean;
}

/** One lane's walk from a start. */
interface Burst {
  readonly lane: number;
  readonly strategy: Strategy;
  readonly aimsToLast: boolean;
  readonly random: Random;
  route: Route;
  features: Features;
  state: number;
  situation: Situation;
  lives: number | undefined;
  /** The last action, if it changed anything. */
  last: Json | undefined;
  steps: number;
  found: number;
  stepsSinceFound: number;
  hasLost: boolean;
}

/**
 * Looks for a win on one task, by the first phase of Go-Explore (Ecoffet et al., arXiv 1901.10995):
 * return to a rarely seen cell, take a burst of actions, and keep the shortest route into each cell.
 * It holds no lanes, so it can go on in a later round.
 */
export class Explorer {
  /** Steps spent on the task. */
  spent = 0;
  /** A replay missed the observation that an earlier replay of the same route had reached. */
  hasStrayed = false;
  lastFault: string | undefined;
  /** The reset itself has a fault. */
  cannotStart = false;
  /** Action lists that may win, and have yet to be played from the start. */
  readonly attempts: (readonly Json[])[] = [];
  private readonly reused: readonly Json[] | undefined;
  private readonly archive: Archive;
  private readonly shortcuts = new Shortcuts();
  private readonly survivor = new Survivor();
  private readonly holder = new Holder();
  private readonly root = Route.empty();
  private readonly arrivals = new WeakMap<Route, number>();
  /** The first observation seen after each number of steps. */
  private readonly timeline: Features[] = [];
  /** By cell, how often each action has been tried. */
  private readonly tries = new Map<number, Map<Json, number>>();
  private returnCost = 0;
  /** The steps taken in bursts: in all, up to the last progress, and up to the archive's last change. */
  private steps = 0;
  private stepsAtDiscovery = 0;
  private stepsAtChange = 0;
  private nextFit = { steps: 0, size: 0 };

  constructor(
    readonly task: Task,
    private readonly experience: Experience,
    /** Wins on other tasks. On a fixed map, any of them wins this one too. */
    known: readonly { readonly actions: readonly Json[] }[] = [],
  ) {
    this.archive = new Archive(experience.cells);
    this.reused = experience.reusingWins.isWorthTrying ? known.at(-1)?.actions : undefined;
    if (this.reused) this.attempts.push(this.reused);
  }

  get hasExplored(): boolean {
    return this.steps > 0;
  }

  /** Whether the task has had its steps, or three quarters of them have passed with no progress. */
  isOverdue({ steps, factor }: Allowance): boolean {
    const exhaustedAt = 4 * (this.stepsAtDiscovery + STALL_STEPS);
    return this.spent >= factor * steps || this.steps > factor * exhaustedAt;
  }

  /** Searches until it has played a win from the start, is overdue, or cannot pay for its next step. */
  async explore(
    player: Player,
    policy: PolicyActions,
    random: Random,
    allowance: Allowance,
  ): Promise<Played | undefined> {
    const { budget, base } = player;
    const longest = player.lanes.longestEpisode(base);
    for (;;) {
      const spentBefore = budget.spent;
      const [attempt] = this.attempts;
      if (attempt) {
        // A win that another task's actions might give is not worth waiting for more steps.
        if (attempt === this.reused && attempt.length > budget.left && this.attempts.shift())
          continue;
        const [played] = await player.play([
          { task: this.task, set: base, actions: attempt, ifMasked: "stop" },
        ]);
        if (!played) return undefined;
        this.spent += budget.spent - spentBefore;
        this.attempts.shift();
        if (attempt === this.reused) this.experience.reusingWins.record(played.won);
        if (played.won) return played;
        if (played.actions.length >= longest) this.experience.mayWinByLasting = false;
        continue;
      }
      if (this.cannotStart || this.isOverdue(allowance)) return undefined;
      const stepsBefore = this.steps;
      const starts = this.chooseStarts(
        player,
        Math.min(BATCH_SIZE, player.lanes.count),
        longest - 1,
        random,
      );
      await this.runBursts(player, await this.returnTo(player, starts, policy, random), policy);
      this.spent += budget.spent - spentBefore;
      if (budget.spent === spentBefore) return undefined;
      if (this.steps > stepsBefore) this.experience.cells.reader.checkPaths();
      await this.adaptCells();
      this.attempts.push(
        ...this.holder.attempts(player, this.experience.moves, this.spent, random),
      );
    }
  }

  private chooseStarts(
    { lanes }: Player,
    count: number,
    maxLength: number,
    random: Random,
  ): Start[] {
    const { mayWinByLasting, lossRate } = this.experience;
    return range(count).map(() => {
      if (mayWinByLasting && random.next() < MAX_LASTING_SHARE * lossRate)
        return { route: this.survivor.choose(random).prefix(maxLength), aimsToLast: true };
      const visit = this.archive.choose(maxLength, random);
      if (!visit) return { route: this.root };
      // A return plays its whole route at once, so an untried one could hold a masked action.
      const shortcut = lanes.actionMask(0) ? undefined : this.shortcutFor(visit.route);
      return { route: shortcut?.route ?? visit.route, visit, shortcut };
    });
  }

  private shortcutFor(route: Route): Shortcut | undefined {
    return this.experience.takingShortcuts.isWorthTrying
      ? this.shortcuts.propose(route)
      : undefined;
  }

  /** Starts a burst at each of the starts that the budget covers. */
  private async returnTo(
    player: Player,
    starts: readonly Start[],
    policy: PolicyActions,
    random: Random,
  ): Promise<Burst[]> {
    const { budget, base, lanes } = player;
    const affordable: Start[] = [];
    let reserved = 0;
    // What a snapshot will save is not known in advance, so the whole replay is set aside.
    for (const start of starts) {
      const cost = start.route.length + base.bounds.replayed + 1;
      if (!budget.reserve(cost)) continue;
      reserved += cost;
      affordable.push(start);
    }
    if (affordable.length === 0) return [];
    await player.start(
      affordable.map(({ route }) => planFor(this.task, player.staged(route.actions()))),
    );
    player.settle(reserved, affordable.length);
    return affordable.flatMap((start, lane) => {
      this.returnCost += SMOOTHING * (lanes.cost(lane) - this.returnCost);
      const strategy = this.experience.strategies.choose(policy.isAvailable, random);
      return this.arrive(player, lane, start, strategy, new Random(random.seed())) ?? [];
    });
  }

  /** Checks where a return led, and starts a burst there. */
  private arrive(
    { lanes }: Player,
    lane: number,
    { route, visit, shortcut, aimsToLast = false }: Start,
    strategy: Strategy,
    random: Random,
  ): Burst | undefined {
    const { cells, takingShortcuts } = this.experience;
    const fault = lanes.frame.faults[lane];
    const info = infoText(at(lanes.frame.infos, lane));
    const features = cells.reader.read(lanes.observations, lane, info);
    const state = cells.stateOf(features);
    if (visit && shortcut) {
      const hasArrived = !fault && state === cells.stateOf(visit.features);
      takingShortcuts.record(hasArrived);
      this.shortcuts.settle(shortcut, hasArrived);
      if (hasArrived) visit.route = route;
      else for (const step of visit.route.prefixes()) step.isReplayed = true;
    }
    for (const step of route.prefixes()) step.isReplayed = true;
    if (fault?.code === "fault") this.lastFault = fault.cause;
    if (fault && this.archive.size === 0) this.cannotStart = true;
    if (fault) return undefined;
    // A replay is compared with a replay, since what a Stage shows may differ from what play showed:
    // it keeps the task's text in sight, for one.
    if (features.exact !== (this.arrivals.get(route) ?? features.exact)) this.hasStrayed = true;
    this.arrivals.set(route, features.exact);
    route.state = state;
    if (this.archive.size === 0) this.archive.add({ features, route });
    return {
      lane,
      strategy,
      aimsToLast,
      random,
      route,
      features,
      state,
      situation: this.situationOf(features),
      lives: livesIn(info),
      last: undefined,
      steps: 0,
      found: 0,
      stepsSinceFound: 0,
      hasLost: false,
    };
  }

  private async runBursts(player: Player, bursts: readonly Burst[], policy: PolicyActions) {
    const { budget, lanes } = player;
    const { experience } = this;
    let running = bursts;
    while (running.length > 0 && this.attempts.length === 0 && budget.reserve(running.length)) {
      const active = running.map(({ lane }) => lane);
      const actions = await this.chooseActions(player, running, policy);
      const ended = await player.step(active, actions);
      budget.settle(running.length, running.length);
      const goingOn: Burst[] = [];
      for (const [row, burst] of running.entries()) {
        const episode = ended.find(({ lane }) => lane === burst.lane);
        const hasWon = episode ? isWin(episode) : await lanes.isWonAlready(burst.lane);
        if (this.advance(player, burst, at(actions, row), episode, hasWon)) goingOn.push(burst);
      }
      running = goingOn;
    }
    for (const { strategy, found, steps, hasLost } of bursts) {
      experience.strategies.credit(strategy, found, steps + this.returnCost);
      experience.lossRate += SMOOTHING * (Number(hasLost) - experience.lossRate);
    }
  }

  private async chooseActions(player: Player, bursts: readonly Burst[], policy: PolicyActions) {
    const { lanes } = player;
    const active = bursts.map(({ lane }) => lane);
    const valid = lanes.description.hasValidActions ? await lanes.validActions(active) : [];
    const space = lanes.description.actionSpace;
    const asking = bursts.filter(({ strategy }) => strategy.usesPolicy);
    const own = await policy.ask(player, asking);
    return bursts.map(({ lane, strategy, situation, last, steps, random, aimsToLast }, row) => {
      // A policy whose last action changed nothing may well repeat it for ever.
      const isStuck = steps > 0 && last === undefined && !aimsToLast;
      const suggested = random.next() < strategy.repeatChance ? last : own.get(lane);
      const listed = valid[row];
      const isValid = !listed?.length || own.has(lane) || listed.includes(suggested ?? null);
      const mask = lanes.actionMask(lane);
      if (suggested !== undefined && isValid && !isStuck && maskAllows(space, mask, suggested))
        return suggested;
      return this.experience.moves.pick(situation, listed, random, aimsToLast, mask);
    });
  }

  /** Records a step, and says whether the burst goes on. */
  private advance(
    { lanes, base }: Player,
    burst: Burst,
    action: Json,
    episode: Episode | undefined,
    hasWon: boolean,
  ): boolean {
    const { experience } = this;
    const { cells, moves } = experience;
    const { lane } = burst;
    const info = infoText(at(lanes.frame.infos, lane));
    const features = cells.reader.read(lanes.observations, lane, info);
    const [state, lives] = [cells.stateOf(features), livesIn(info)];
    const hasChanged = state !== burst.state;
    const hasLostLife = lives !== undefined && lives < (burst.lives ?? lives);
    // A Stage may not hold an invalid action, so no route can lead through one.
    const isDeadEnd = hasLostLife || lanes.frame.invalid[lane] !== 0;
    burst.hasLost = episode?.terminated === true && !hasWon;
    burst.route = burst.route.plus(action, episode || isDeadEnd ? undefined : state);
    burst.steps++;
    this.steps++;
    this.lastFault = episode?.fault?.cause ?? this.lastFault;
    moves.learn(burst.situation, action, hasChanged, burst.hasLost || isDeadEnd);
    const { route } = burst;
    if (hasWon) {
      const shortcut = this.shortcutFor(route);
      if (shortcut) this.attempts.push(shortcut.route.actions());
      this.attempts.push(route.actions());
      return false;
    }
    if (episode && !episode.terminated && !episode.fault) experience.mayWinByLasting = false;
    if (episode || isDeadEnd) return false;

    const time = route.length;
    cells.observe(burst.features, features, moves.groupOf(action), time, this.timeline[time]);
    this.timeline[time] ??= features;
    this.holder.consider(lanes, lane, info, route);
    this.shortcuts.record(route);
    const isNew = this.archive.add({ features, route });
    const hasOutlasted = experience.mayWinByLasting && this.survivor.offer(route);
    // Refined cells are new at nearly every step, so they say little about progress.
    const found = burst.aimsToLast
      ? Number(hasOutlasted)
      : isNew.slice(0, RESOLUTIONS).filter(Boolean).length;
    if (found > 0) this.stepsAtDiscovery = this.steps;
    if (isNew.includes(true)) this.stepsAtChange = this.steps;
    burst.found += found;
    burst.stepsSinceFound = found > 0 ? 0 : burst.stepsSinceFound + 1;
    Object.assign(burst, { features, state, lives, last: hasChanged ? action : undefined });
    burst.situation = this.situationOf(features);

    // The user's step limit does not count a Stage's actions, but a witness has to fit it whole.
    const longest = lanes.longestEpisode(base);
    if (route.length >= longest && experience.mayWinByLasting && this.attempts.length === 0)
      this.attempts.push(route.actions());
    if (route.length >= longest) return false;
    if (burst.aimsToLast) return true;
    const patience = Math.max(MIN_PATIENCE, this.returnCost);
    return burst.stepsSinceFound < patience && burst.steps < Math.max(MAX_BURST_STEPS, patience);
  }

  private situationOf(features: Features): Situation {
    const { cells } = this.experience;
    const cell = at(cells.keysOf(features), RESOLUTIONS - 1);
    if (this.tries.size > MAX_CELLS_WITH_TRIES) this.tries.clear();
    const tries = this.tries.get(cell) ?? new Map<Json, number>();
    this.tries.set(cell, tries);
    return { symbols: cells.symbolsOf(features), tries };
  }

  /** Fits the cells again whenever the evidence or the archive has doubled, and refines them at a stall. */
  private async adaptCells(): Promise<void> {
    const { archive, nextFit } = this;
    const { cells } = this.experience;
    if (this.steps - this.stepsAtChange > STALL_STEPS + STALL_STEPS_PER_CELL * archive.size) {
      archive.refine();
      this.stepsAtChange = this.steps;
    } else if (cells.steps < nextFit.steps && archive.size < nextFit.size) return;
    cells.fit();
    await archive.rebuild();
    this.nextFit = { steps: 2 * cells.steps, size: 2 * archive.size };
  }
}

/** Atari games, among others, report their lives in the info. */
function livesIn(info: string): number | undefined {
  const lives = info.includes('"lives"') ? parseObject(info).lives : undefined;
  return typeof lives === "number" ? lives : undefined;
}
