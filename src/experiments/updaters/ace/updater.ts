import { z } from "zod";
import { at } from "../../../util/arrays.js";
import type { Trajectory, Update, UpdateRequest } from "../../adapters.js";
import {
  type Bullet,
  citedIn,
  PLAYBOOK,
  type Playbook,
  REFLECTION_FILE,
} from "../../agents/advice.js";
import { cosine, lexicalVectors, unit, type Vector } from "../../agents/similarity.js";
import { withFiles } from "../../state.js";
import { type Asker, defineModelUpdater } from "../asker.js";
import { TRACE_OPTION } from "../transcript.js";
import { apply, credit, merge, prune, tokensIn } from "./edits.js";
import {
  CURATOR,
  curatorPrompt,
  hintFrom,
  MERGER,
  REFLECTOR,
  type Review,
  reflectorPrompt,
  showBullets,
} from "./prompts.js";

const optionsSchema = z.strictObject({
  regenerations: z.int().min(0).max(10).default(3),
  curate_every: z.int().min(1).default(1),
  playbook_tokens: z.int().min(1).default(80_000),
  merge_above: z.number().gt(0).max(1).default(0.9),
  embedding_model: z.string().min(1).optional(),
  ...TRACE_OPTION,
});

/** A cosine of equal texts may fall short of 1 by rounding. */
const ROUNDING = 1e-6;

/** One update of Agentic Context Engineering. */
class AceUpdate {
  private readonly playbook: Playbook;
  private readonly embeddings = new Map<string, Vector>();
  private readonly counts = {
    credited: 0,
    regenerated: 0,
    recovered: 0,
    added: 0,
    updated: 0,
    removed: 0,
    merged: 0,
    pruned: 0,
  };

  constructor(
    private readonly options: z.output<typeof optionsSchema>,
    private readonly request: UpdateRequest,
    private readonly asker: Asker,
  ) {
    this.playbook = PLAYBOOK.read(request.state);
  }

  async run(): Promise<Update> {
    const { playbook, counts, options } = this;
    const { state, trajectories } = this.request;
    for (let start = 0; start < trajectories.length; start += options.curate_every) {
      const reviews: Review[] = [];
      for (const trajectory of trajectories.slice(start, start + options.curate_every)) {
        const review = await this.review(trajectory);
        if (review) reviews.push(review);
      }
      if (reviews.length > 0) await this.curate(reviews);
    }
    const isTouched =
      counts.credited + counts.added + counts.updated + counts.removed + counts.pruned > 0;
    const size = { bullets: playbook.bullets.length, playbook_tokens: tokensIn(playbook.bullets) };
    return {
      state: isTouched ? PLAYBOOK.write(state, playbook) : state,
      summary: { ...counts, ...size },
    };
  }

  /** After a loss the agent tries again with the reflection, until it wins or the tries run out. */
  private async review(trajectory: Trajectory): Promise<Review | undefined> {
    const { regenerations } = this.options;
    let reflection = await this.reflect(trajectory);
    let review: Review | undefined = reflection && { trajectory, reflection, helped: undefined };
    for (let tries = 1; reflection && !trajectory.success && tries <= regenerations; tries++) {
      const current = PLAYBOOK.write(this.request.state, this.playbook);
      const hinted = withFiles(current, { [REFLECTION_FILE]: hintFrom(reflection) });
      const [again] = await this.request.play(hinted, [trajectory.taskId]);
      if (!again) break;
      this.counts.regenerated++;
      review = { trajectory, reflection, helped: again.success };
      if (again.success) this.counts.recovered++;
      if (again.success || tries === regenerations) break;
      reflection = await this.reflect(again);
    }
    return review;
  }

  private async reflect(attempt: Trajectory) {
    const ids = new Set(attempt.steps.flatMap(({ said }) => citedIn(said ?? "")));
    const cited = this.playbook.bullets.filter(({ id }) => ids.has(id));
    const prompt = reflectorPrompt(attempt, cited, this.options.trace_characters);
    const reflection = await this.asker.json(REFLECTOR, prompt);
    this.counts.credited += credit(cited, reflection?.tags ?? []);
    return reflection;
  }

  private async curate(reviews: readonly Review[]): Promise<void> {
    const { playbook, asker, counts } = this;
    const { index, total } = this.request;
    const budget = this.options.playbook_tokens;
    const progress = `This is update ${index} of ${total}. The playbook takes ${tokensIn(playbook.bullets)} of its ${budget} tokens.`;
    const reply = await asker.json(CURATOR, curatorPrompt(playbook.bullets, reviews, progress));
    const written = new Set<Bullet>();
    for (const operation of reply?.operations ?? []) {
      const applied = apply(playbook, operation);
      if (typeof applied === "string") asker.skip(CURATOR, applied);
      else {
        counts[applied.did]++;
        written.add(applied.bullet);
      }
    }
    for (const bullet of written) await this.mergeWithTwin(bullet);
    counts.pruned += prune(playbook, budget);
  }

  /** The older of the two keeps its id, and gets both counts. */
  private async mergeWithTwin(bullet: Bullet): Promise<void> {
    const { bullets } = this.playbook;
    const place = bullets.indexOf(bullet);
    if (place < 0 || bullets.length < 2) return;
    const vectors = await this.vectorsOf(bullets.map(({ text }) => text));
    const likeness = vectors.map((each, other) =>
      other === place ? 0 : cosine(at(vectors, place), each),
    );
    const best = Math.max(...likeness);
    if (best < this.options.merge_above - ROUNDING) return;
    const twin = likeness.indexOf(best);
    const [older, newer] = [at(bullets, Math.min(place, twin)), at(bullets, Math.max(place, twin))];
    const merged =
      older.text === newer.text
        ? older
        : await this.asker.json(MERGER, showBullets([older, newer]));
    if (!merged) return;
    merge(this.playbook, older, newer, merged.text);
    this.counts.merged++;
  }

  private async vectorsOf(texts: readonly string[]): Promise<Vector[]> {
    const { embeddings, request } = this;
    const model = this.options.embedding_model;
    if (model === undefined) return texts.map(lexicalVectors(texts));
    const missing = [...new Set(texts)].filter((text) => !embeddings.has(text));
    const vectors = await request.model({ model }).embed(missing, request.signal);
    for (const [row, text] of missing.entries()) embeddings.set(text, unit(at(vectors, row)));
    return texts.map((text) => embeddings.get(text) as Vector);
  }
}

export const ace = defineModelUpdater(optionsSchema, (request, options, asker) =>
  new AceUpdate(options, request, asker).run(),
);
