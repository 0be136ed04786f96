import { canonicalJson, isList, isObject, type Json } from "../../core/json.js";
import type { Trace, TraceStep } from "../../lanes/traces/trace.js";
import type { StoredEpisode } from "../../store/episodes.js";
import { counted } from "../../util/text.js";
import { giveWay } from "../../util/turns.js";
import type { EpisodeSummary } from "./api.js";
import { plainValue, printed } from "./values.js";

const MAX_STEPS = 1000;

type BareStep = TraceStep["environment"][number];

export function summaryOf({ number: _, ...summary }: StoredEpisode): EpisodeSummary {
  return summary;
}

export type EpisodeView = Awaited<ReturnType<typeof episodeView>>;

/** One side's view of a moment. Values are ready to print, and long ones are cut short. */
export type Side = ReturnType<typeof sideOf>;

/** In the order in which they happened. */
export type EpisodeMoment = {
  /** `stage`: a Stage replayed it. `start`: what the agent first saw, where Stages came before it. */
  readonly kind: "reset" | "stage" | "start" | "step";
  /** How many steps the agent has taken by now. */
  readonly step: number;
  /** Null before the agent's turn. It may still be shown the task's text from that time. */
  readonly agent: Side | null;
  /** Null where the environment received nothing, as when the action was blocked. */
  readonly environment: (Side & { readonly id: string }) | null;
  /** A place in `FramesView.frames`: the environment after this moment. */
  readonly frame: number;
  /** The hook's reason. */
  readonly blocked: string | null;
  /** The Chain's leg that takes over. Its reset is the next moment. */
  readonly handOff: string | null;
  /** What a wrapper changed between the two sides. */
  readonly rewritten: readonly ("action" | "observation" | "reward")[];
  /** The words that a language model gave with its action. */
  readonly said: string | null;
  readonly fault: string | null;
};

/** Without `trace`, it was too large to read. */
export async function episodeView(stored: StoredEpisode, trace: Trace | undefined) {
  const { seed = "", wrappers = [], result, steps = [] } = trace ?? {};
  const shown = Math.min(steps.length, MAX_STEPS);
  const notes: string[] = [];
  const [id, total] = [stored.id, stored.steps.toLocaleString("en-US")];
  if (!trace)
    notes.push(`Its trace is too large to show. "rigline replay ${id} --data DIR" prints it.`);
  else if (shown < stored.steps)
    notes.push(`Only the first ${counted(shown, "step")} of ${total} can be shown.`);
  return {
    ...summaryOf(stored),
    seed: String(seed),
    wrappers: wrappers.map(plainValue),
    score: stored.outcome === "unknown" ? null : (result?.score ?? null),
    legs: (isList(result?.legs) ? result.legs : [])
      .filter(isObject)
      .map(({ env, ran, success }) => ({
        env: String(env),
        ran: ran === true,
        success: typeof success === "boolean" ? success : null,
      })),
    moments: trace ? await momentsOf(trace) : [],
    notes,
  };
}

/** What the environments received and returned, in order. Each has a frame. */
export function bareStepsOf({ start, steps }: Trace): BareStep[] {
  return [start, ...steps.slice(0, MAX_STEPS)].flatMap(({ environment }) => environment);
}

const UNMARKED = { blocked: null, handOff: null, rewritten: [], said: null, fault: null };

const NO_STEP = { action: null, reward: null };

/** What the agent saw as it was given an environment. */
function arrivalAt(observation: Json): Side {
  return { ...NO_STEP, observation: printed(observation), terminated: false, truncated: false };
}

async function momentsOf({ start, steps }: Trace): Promise<EpisodeMoment[]> {
  let frame = -1;
  /** Resets and Stages' steps, of which the agent sees only the end. */
  const unseen = (bare: readonly BareStep[], step: number) =>
    bare.map(
      (each): EpisodeMoment => ({
        ...UNMARKED,
        kind: each.action === undefined ? "reset" : "stage",
        step,
        agent: null,
        environment: environmentSide(each),
        frame: ++frame,
      }),
    );

  const moments = unseen(start.environment, 0);
  const arrival = moments.length === 1 ? moments.pop() : moments.at(-1);
  moments.push({
    ...UNMARKED,
    kind: moments.length === 0 ? "reset" : "start",
    step: 0,
    agent: arrivalAt(start.observation),
    environment: arrival?.environment ? { ...arrival.environment, ...NO_STEP } : null,
    frame,
    rewritten: isRewritten(start.observation, start.environment) ? ["observation"] : [],
  });

  for (const [index, step] of steps.slice(0, MAX_STEPS).entries()) {
    const [first] = step.environment;
    const received = first?.action !== undefined && !first.staged ? first : undefined;
    if (received) frame++;
    moments.push({
      kind: "step",
      step: index + 1,
      agent: sideOf(step),
      environment: received ? environmentSide(received) : null,
      frame,
      blocked: step.blocked ?? null,
      handOff: step.hand_off ?? null,
      rewritten: step.fault ? [] : rewrittenIn(step, received),
      said: step.said ?? null,
      fault: step.fault ?? null,
    });
    const later = unseen(step.environment.slice(received ? 1 : 0), index + 1);
    // A hand-off's step ends with what the next leg shows after its reset and its Stage.
    const last = step.fault ? undefined : later.pop();
    moments.push(...later, ...(last ? [{ ...last, agent: arrivalAt(step.observation) }] : []));
    await giveWay();
  }
  return moments;
}

function sideOf(step: BareStep | TraceStep) {
  const { action, observation, reward, terminated, truncated } = step;
  const isReset = action === undefined;
  return {
    action: isReset ? null : printed(action),
    observation: printed(observation),
    reward: isReset || !Number.isFinite(reward) ? null : reward,
    terminated,
    truncated,
  };
}

function environmentSide(bare: BareStep): EpisodeMoment["environment"] {
  return { id: bare.env, ...sideOf(bare) };
}

function rewrittenIn(step: TraceStep, received: BareStep | undefined): EpisodeMoment["rewritten"] {
  const changed = {
    action: received && !areSame(step.action, received.action ?? null),
    observation: isRewritten(step.observation, step.environment),
    reward: received && step.reward !== received.reward,
  };
  return (["action", "observation", "reward"] as const).filter((part) => changed[part]);
}

/** Whether the agent saw anything but the last of these. After a Stage, the task's text comes first in any case. */
function isRewritten(seen: Json, bare: readonly BareStep[]): boolean {
  const last = bare.at(-1);
  if (!last || areSame(seen, last.observation)) return false;
  const opening = bare.findLast(({ action }) => action === undefined)?.observation;
  if (!last.staged || !isObject(last.observation) || !isObject(opening) || !isObject(seen))
    return true;
  const task = String(seen.text).slice(0, -`\n\n${last.observation.text}`.length);
  const restated = { ...last.observation, text: `${task}\n\n${last.observation.text}` };
  return !(String(opening.text).includes(task) && areSame(seen, restated));
}

export function areSame(a: Json, b: Json): boolean {
  return canonicalJson(a) === canonicalJson(b);
}
