import { Outage, throwIfCancelled, unavailable } from "../../../core/errors.js";
import { type Json, type JsonObject, show } from "../../../core/json.js";
import { showTask, type Task, taskKey } from "../../../core/tasks.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import { isWin } from "../../../lanes/episode.js";
import { withFirstImages } from "../../../llm/images.js";
import { CapSpent } from "../../../llm/meter.js";
import { type LanguageModel, type Message, ModelFailure } from "../../../llm/model.js";
import { counted } from "../../../util/text.js";
import type { Designer, Round } from "../../designer.js";
import type { Evidence } from "../../observation/observe.js";
import { Player } from "../../player.js";
import type { Flaw } from "../../report.js";
import { proveAndShorten } from "../../search/shorten.js";
import type { Assessment } from "../../validation/judge.js";
import { tallyOf } from "../../validation/protocol.js";
import { type Actions, WinStore } from "../../wins/win-store.js";
import { compileDossier, type Dossier, MAX_EPISODES } from "./dossier.js";
import { Memory } from "./memory.js";
import type { Prompt } from "./prompts/images.js";
import { repairPrompt } from "./prompts/repair.js";
import { scratchPrompt } from "./prompts/scratch.js";
import { systemPrompt } from "./prompts/system.js";
import { taskPrompt } from "./prompts/task.js";
import { gatherExhibits } from "./rejection.js";
import { openRenderingLanes } from "./rendering.js";
import { REPLY_SCHEMA } from "./reply.js";
import { type Proposed, readRequest, type Try, type Unusable } from "./request.js";
import { TRIES_PER_TASK, tryOnScratch } from "./scratch.js";
import { tryDraft } from "./trial.js";
import { stagedBy } from "./witness.js";

export interface LlmDesignerOptions {
  readonly model: LanguageModel;
  /** The search designer's memory, which is kept for it. */
  readonly searchMemory: JsonObject;
  readonly signal: AbortSignal | undefined;
}

/** What the work on one task has at hand. */
interface Work {
  readonly round: Round;
  /** Plays the episodes that the model is to read. */
  readonly reader: Player;
  readonly dossier: Dossier;
  readonly knownWins: Actions[];
  triesLeft: number;
}

/** A first proposal and three repairs. */
const PROPOSALS_PER_TASK = 4;

/** So many in a row end the round. */
const MAX_UNUSABLE_REPLIES = 4;

/** Over all the messages about one task. */
const MAX_IMAGES = 20;

/** Of the steps that are left, for replaying the episodes of one message. */
const READING_SHARE = 1 / 8;

/** Has a model diagnose each task and write wrappers for it. Only measurements accept them. */
export class LlmDesigner implements Designer {
  private readonly past: Memory;
  private readonly store: WinStore;
  private readonly flawByTask = new Map<string, Flaw>();
  /** Each task that the model skipped, with its reason. */
  private readonly skipped: string[] = [];
  private unusableInARow = 0;
  /** Why the round ended early, once it has. */
  private stop: string | undefined;

  constructor(
    private readonly curriculum: Curriculum,
    private readonly options: LlmDesignerOptions,
  ) {
    this.store = new WinStore(curriculum);
    this.past = new Memory(
      (curriculum.memory as JsonObject | null)?.llm,
      curriculum.epoch.number + 1,
    );
  }

  /** At most half of a round's tasks, so that the model meets fresh ones too. */
  get carriedTasks(): Task[] {
    const { definition, settings } = this.curriculum;
    const supplied = definition.witnesses.filter((win) => !this.past.hasAttempted(win));
    return [...supplied, ...this.past.taught]
      .slice(0, Math.ceil(settings.tasks_per_round / 2))
      .map(({ seed, id }) => ({ seed, id }));
  }

  get flaws(): Flaw[] {
    return [...this.flawByTask.values()];
  }

  get wasCutShort(): boolean {
    return this.stop !== undefined;
  }

  async design(round: Round): Promise<void> {
    const { band_low: low, band_high: high } = round.validator.settings;
    const inBand = ({ successRate }: Evidence) => Number(successRate >= low && successRate <= high);
    const task = round.evidence[0]?.task;
    const rendering =
      task && (await openRenderingLanes(this.curriculum.target, task, MAX_EPISODES, round.signal));
    const { lanes, base, budget } = round.player;
    const reader = new Player(rendering ?? lanes, base, budget, round.signal);
    try {
      // Tasks outside the band need a lesson most, so they get the budget first.
      for (const evidence of round.evidence.toSorted((a, b) => inBand(a) - inBand(b))) {
        if (this.stop === undefined) await this.workOn(round, reader, evidence);
      }
    } catch (error) {
      this.stop = this.survive(error, round);
    } finally {
      await rendering?.close();
    }
    const [first] = this.skipped;
    if (first)
      round.note(
        `The llm designer skipped ${counted(this.skipped.length, "task")}, such as ${first}`,
      );
    const { name, imageRefusal } = this.options.model;
    if (imageRefusal !== undefined)
      round.note(
        `${name} refused images, so the llm designer went on without those: ${imageRefusal}`,
      );
    if (this.stop !== undefined) round.note(`The llm designer stopped early: ${this.stop}`);
  }

  memory(): Json {
    return {
      ...this.options.searchMemory,
      llm: { ...this.past.stored(), ...this.store.llmMemory },
    } as Json;
  }

  /** Says why the round ends with what it has, or throws. */
  private survive(error: unknown, { validator }: Round): string {
    if (error instanceof CapSpent) return "the model's budget is spent.";
    if (error instanceof Outage) return error.message;
    if (!(error instanceof ModelFailure)) throw error;
    if (validator.assessments.some(({ status }) => status === "accepted")) return error.message;
    const problem = "The llm designer's model failed before any lesson was accepted";
    throw unavailable(`${problem}, so the epoch stays. ${error.message}`);
  }

  private async workOn(round: Round, reader: Player, evidence: Evidence): Promise<void> {
    const { player, validator, description, note } = round;
    const { task } = evidence;
    const dossier = await compileDossier(forOneReading(reader), evidence);
    if (dossier === "astray") {
      // Drawing may itself change an episode, as by using its generator.
      if (reader.lanes !== player.lanes) return this.workOn(round, player, evidence);
      note(
        `Some episodes of ${description.name} did not replay from their seed, so their tasks were left out. Run "rigline check" on it.`,
      );
      return;
    }
    const knownWin = dossier && (await this.bestKnownWin(round, evidence));
    if (!dossier || validator.isSpent(player.base)) {
      this.stop = `${validator.spentBudget} ran out.`;
      return;
    }
    const attempts = this.past.recall(task);
    const overall = tallyOf(round.plainRollouts);
    const prompt = taskPrompt({
      dossier,
      knownWin,
      attempts,
      overall,
      settings: validator.settings,
    });
    const knownWins = knownWin ? [knownWin] : [];
    await this.consult({ round, reader, dossier, knownWins, triesLeft: TRIES_PER_TASK }, [
      { role: "user", ...prompt },
    ]);
  }

  /** Asks, measures and asks again, until a lesson is accepted, the task is skipped or the repairs are used up. */
  private async consult(work: Work, messages: Message[]) {
    const { round, dossier } = work;
    const { curriculum, options } = this;
    const { task } = dossier.evidence;
    const system = systemPrompt(round.player, curriculum.settings);
    for (let proposals = 0; ; ) {
      const asked = {
        system,
        messages,
        schema: REPLY_SCHEMA,
        sample: `designer ${curriculum.definition.seed} ${curriculum.epoch.number} ${taskKey(task)}`,
        signal: options.signal,
      };
      const reply = await options.model.call(withFirstImages(asked, MAX_IMAGES));
      const request = await readRequest(curriculum, dossier, reply, work.triesLeft > 0);
      throwIfCancelled(options.signal);
      this.unusableInARow = request.intent === "unusable" ? this.unusableInARow + 1 : 0;
      if (request.intent === "skip") return this.skip(task, request.reason);
      const prompt =
        request.intent === "try"
          ? await this.tryOut(work, request)
          : await this.review(work, request, ++proposals === PROPOSALS_PER_TASK);
      if (prompt === undefined) return;
      messages.push(
        { role: "assistant", text: reply.text.trim() || "(no reply)" },
        { role: "user", ...prompt },
      );
    }
  }

  private async tryOut(work: Work, { wrappers, actions }: Try): Promise<Prompt> {
    const { reader, dossier, knownWins } = work;
    const script = { task: dossier.evidence.task, set: reader.base.with(wrappers), actions };
    const tried = await tryOnScratch(forOneReading(reader), script);
    if (tried?.transcript.outcome === "won")
      knownWins.push([...stagedBy(wrappers), ...tried.transcript.actions]);
    return scratchPrompt(tried, --work.triesLeft);
  }

  /** What to tell the model of its proposal, or undefined if the work on the task is over. */
  private async review(
    work: Work,
    request: Proposed | Unusable,
    isLast: boolean,
  ): Promise<Prompt | undefined> {
    const { validator } = work.round;
    if (request.flaw) this.flawByTask.set(taskKey(work.dossier.evidence.task), request.flaw);
    const assessment =
      request.intent === "unusable" ? this.refuse(work, request) : await this.judge(work, request);
    const { status, candidate } = assessment;
    if (status === "undecided")
      this.stop = validator.outage?.message ?? `${validator.spentBudget} ran out.`;
    if (this.unusableInARow === MAX_UNUSABLE_REPLIES) {
      const calls = counted(MAX_UNUSABLE_REPLIES, "call");
      this.stop = `${calls} in a row to ${this.options.model.name} gave nothing usable.`;
    }
    if (status === "accepted" || this.stop !== undefined || isLast) return undefined;
    if (request.intent === "unusable") return repairPrompt(status, candidate, {});
    const exhibits = await gatherExhibits(forOneReading(work.reader), request.draft, assessment);
    return repairPrompt(status, candidate, exhibits);
  }

  private refuse({ round, dossier }: Work, { written, reason }: Unusable): Assessment {
    const { task } = dossier.evidence;
    if (written.length > 0) this.past.noteAttempt(task, written, false, reason);
    return round.validator.refuse({ task, set: this.curriculum.base, written }, reason);
  }

  private skip(task: Task, reason: string): void {
    this.skipped.push(`${showTask(task)}: ${show(reason)}`);
    this.past.noteAttempt(task, [], false, `You skipped the task. ${reason}`);
  }

  private async judge(
    { round, knownWins }: Work,
    { draft, written }: Proposed,
  ): Promise<Assessment> {
    const { task } = draft;
    const assessment = await tryDraft(round, this.curriculum.target, draft, knownWins);
    const { status, candidate } = assessment;
    this.past.noteAttempt(task, written, status === "accepted", candidate.reason);
    // A lesson that was accepted for an earlier task has that task's witness.
    if (candidate.witness && taskKey(assessment.task) === taskKey(task)) {
      const actions = [...stagedBy(draft.wrappers), ...candidate.witness];
      knownWins.push(actions);
      this.store.addLlmWin({ task, actions });
    }
    return assessment;
  }

  /** The shortest win that still holds with no lesson: the user's, an earlier round's or the policy's. */
  private async bestKnownWin({ player, random, note }: Round, { task, rollouts }: Evidence) {
    const given = this.store.witnesses.find((win) => taskKey(win.task) === taskKey(task))?.actions;
    const proven = given && (await proveAndShorten(player, task, [given], random));
    if (proven) return proven;
    if (given && player.budget.left >= given.length + player.base.bounds.replayed)
      note(`The witness given for ${showTask(task)} does not win on replay, so it is not used.`);
    const earlier = this.store.knownOn(task).map(({ actions }) => actions);
    const wins = [...earlier, ...rollouts.filter(isWin).map(({ path }) => path?.actions)];
    const shortestFirst = wins
      .filter((win) => win !== undefined)
      .sort((a, b) => a.length - b.length);
    return proveAndShorten(player, task, shortestFirst, random);
  }
}

function forOneReading(reader: Player): Player {
  const { lanes, base, budget } = reader;
  const oneEpisode = lanes.longestEpisode(base) + base.bounds.replayed;
  return reader.within(Math.max(oneEpisode, budget.left * READING_SHARE));
}
