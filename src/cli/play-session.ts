import { batchOf, readValue } from "../core/batch.js";
import { messageOf, RiglineError } from "../core/errors.js";
import { asText, isObject, type Json, parseJson, show, stringifyJson } from "../core/json.js";
import { misfit } from "../core/membership.js";
import { Random } from "../core/random.js";
import { sampleValue } from "../core/sample.js";
import { agentTextColumn, type Space, showSpace } from "../core/spaces.js";
import type { Verdict } from "../core/verdict.js";
import type { Episode, EpisodePlan } from "../lanes/episode.js";
import type { Lanes } from "../lanes/lanes.js";
import { at } from "../util/arrays.js";
import { counted, shorten, suggest } from "../util/text.js";
import { type JsonFlag, printResult } from "./output.js";

const COMMANDS = [":valid", ":tools", ":state", ":help", ":quit"];

/** Longer tensors, such as images, are cut short. */
const MAX_TENSOR_LENGTH = 2000;

/** One episode on one lane, played and shown line by line. */
export class PlaySession {
  /** Set once it has ended. */
  episode: Episode | undefined;
  private steps = 0;

  constructor(
    private readonly lanes: Lanes,
    private readonly flags: JsonFlag,
  ) {}

  async start(plan: EpisodePlan): Promise<void> {
    const { lanes } = this;
    await lanes.start([0], [plan]);
    const fault = lanes.frame.faults[0];
    if (fault) throw new RiglineError(fault.code, fault.cause);
    const task = plan.task === undefined ? "" : `, task ${plan.task}`;
    const replayed = lanes.replayed(0);
    const staged = replayed > 0 ? `, after ${counted(replayed, "replayed step")}` : "";
    const facts = { env: lanes.ref.id, task: plan.task ?? null, seed: plan.seed, replayed };
    const heading = `${lanes.ref.id}${task}, seed ${plan.seed}${staged}`;
    const text = `${heading}\n${this.help()}\n\n${this.observation()}`;
    this.tell("start", { ...facts, observation: this.seen() }, text);
  }

  /** Carries out a command or an action, and says whether play goes on. */
  async handleLine(line: string): Promise<boolean> {
    if (line === ":quit") return false;
    if (line.startsWith(":")) {
      const text = await this.answer(line).catch((error) => `Fault: ${messageOf(error)}`);
      this.tell("answer", { text }, text);
      return true;
    }
    const read = readAction(this.lanes.description.actionSpace, line);
    if ("action" in read) await this.step(read.action);
    else this.tell("refused", read, `That is not an action: ${read.problem}. ${this.actionHelp()}`);
    return this.episode === undefined;
  }

  private tell(event: string, facts: object, text: string): void {
    printResult(this.flags, { event, ...facts }, text);
  }

  private async step(action: Json): Promise<void> {
    const { lanes } = this;
    const { frame } = lanes;
    [this.episode] = await lanes.step([0], batchOf(lanes.description.actionSpace, [action]));
    const facts = [
      `step ${++this.steps}`,
      `reward ${at(frame.rewards, 0)}`,
      frame.invalid[0] && "invalid",
      frame.blocked[0] !== undefined && `blocked: ${frame.blocked[0]}`,
      frame.handOffs[0] !== undefined && `hand-off to ${frame.handOffs[0]}`,
    ];
    if (!this.episode?.fault) {
      const step = {
        step: this.steps,
        observation: this.seen(),
        reward: at(frame.rewards, 0),
        invalid: Boolean(frame.invalid[0]),
        blocked: frame.blocked[0] ?? null,
        hand_off: frame.handOffs[0] ?? null,
      };
      this.tell("step", step, `${this.observation()}\n[${facts.filter(Boolean).join(", ")}]`);
    }
    if (this.episode) this.tell("end", endingAsJson(this.episode), showEnding(this.episode));
  }

  private async answer(command: string): Promise<string> {
    const { lanes } = this;
    switch (command) {
      case ":help":
        return this.help();
      case ":valid": {
        const [actions] = (await lanes.inspect([0])).validActions;
        const unlisted = `This environment lists no valid actions. ${this.actionHelp()}`;
        return actions?.map(asText).join("\n") || unlisted;
      }
      case ":state": {
        const [view = null] = (await lanes.inspect([0])).stateViews;
        return view === null ? "This environment has no state view." : stringifyJson(view);
      }
      case ":tools": {
        const tools = lanes
          .tools(0)
          .map((tool) => `${tool.name}: ${tool.description}\n  ${stringifyJson(tool.parameters)}`);
        return tools.join("\n") || "This environment has no tools.";
      }
      default:
        return `There is no command ${show(command)}.${suggest(command, COMMANDS)}`;
    }
  }

  private seen(): Json {
    return readValue(this.lanes.description.observationSpace, this.lanes.observations, 0);
  }

  private observation(): string {
    const space = this.lanes.description.observationSpace;
    const value = this.seen();
    if (!isObject(value)) return showPart(value);
    const { text, ...others } = value;
    const isAgents = agentTextColumn(space) !== undefined && Object.keys(others).join() === "data";
    if (isAgents) return asText(text ?? "") || stringifyJson(others);
    return Object.entries(value)
      .map(([key, part]) => `${key}: ${showPart(part)}`)
      .join("\n");
  }

  private help(): string {
    return `${this.actionHelp()} Also: ${COMMANDS.join(" ")}`;
  }

  private actionHelp(): string {
    const space = this.lanes.description.actionSpace;
    if (space.kind === "text") return "Type text.";
    if (space.kind !== "agent_action") {
      return `Type JSON for ${showSpace(space)}, such as ${show(sampleValue(space, new Random(0n)))}.`;
    }
    const call = ', or a tool call {"name": ..., "arguments": {...}}';
    return `Type text${this.lanes.tools(0).length > 0 ? call : ""}.`;
  }
}

function readAction(space: Space, line: string): { action: Json } | { problem: string } {
  const takesText = space.kind === "agent_action" || space.kind === "text";
  const meantAsJson = !takesText || (space.kind === "agent_action" && line.startsWith("{"));
  let action: Json = line;
  try {
    if (meantAsJson || line.startsWith('"')) action = parseJson(line);
  } catch {
    if (meantAsJson) return { problem: "it is not JSON" };
  }
  const problem = misfit(space, action, "ignored");
  return problem === undefined ? { action } : { problem };
}

function showPart(value: Json): string {
  return typeof value === "string" ? value : shorten(stringifyJson(value), MAX_TENSOR_LENGTH);
}

function showVerdict(verdict: Verdict | undefined): string {
  if (!verdict) return "unknown (name a rule with --success)";
  return `${verdict.success ? "success" : "failure"}, score ${verdict.score}`;
}

function endingAsJson({ fault, result, steps, terminated }: Episode): object {
  return {
    steps,
    terminated,
    success: result?.verdict?.success ?? null,
    score: result?.verdict?.score ?? null,
    env_return: result?.envReturn ?? null,
    fault: fault?.cause ?? null,
  };
}

function showEnding({ fault, result, steps, terminated }: Episode): string {
  if (fault || !result) return `Fault, so there is no verdict: ${fault?.cause}`;
  const ending = `${terminated ? "Terminated" : "Truncated"} after ${counted(steps, "step")}`;
  const legs = (result.legs ?? []).map(
    ({ env, ran, verdict }) => `  ${env}: ${ran ? showVerdict(verdict) : "not played"}`,
  );
  return [
    `${ending}. The environment's return is ${result.envReturn}.`,
    `Verdict: ${showVerdict(result.verdict)}`,
    ...legs,
  ].join("\n");
}
