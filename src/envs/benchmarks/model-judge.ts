import { z } from "zod";
import { RiglineError } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { contentHash, type JsonObject } from "../../core/json.js";
import { Meter } from "../../llm/meter.js";
import { type LanguageModel, type LanguageModels, ModelFailure } from "../../llm/model.js";
import { modelOptionsSchema } from "../../llm/options.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { CopyFailure } from "../single/copies.js";

/** The `env_kwargs` that name a judge. */
export const JUDGE_KWARGS = z.object({
  judge: z.string().min(1).optional(),
  judge_url: z.string().min(1).optional(),
  judge_settings: modelOptionsSchema.optional(),
});

const MAX_ATTEMPTS = 3;
const MAX_CACHED_VERDICTS = 20_000;

interface JudgePrompt {
  readonly system: string;
  readonly text: string;
  readonly schema?: JsonObject;
}

/** Undefined if the judge's reply holds no verdict. */
type VerdictReader = (reply: string) => boolean | undefined;

export function openJudge(
  models: LanguageModels,
  { judge: model, judge_url: url, judge_settings: settings }: z.output<typeof JUDGE_KWARGS>,
): ModelJudge {
  return new ModelJudge(models.open({ ...settings, model, url }, new Meter()));
}

/** A model that says whether an answer is right. Its text may quote the right one, so it is never shown. */
export class ModelJudge {
  /** A replayed episode must get the verdict that it got before. */
  private readonly verdicts = lruCache<Promise<boolean>>(MAX_CACHED_VERDICTS);

  constructor(private readonly model: LanguageModel) {}

  get name(): string {
    return this.model.name;
  }

  decide(prompt: JudgePrompt, read: VerdictReader): Promise<boolean> {
    const key = contentHash([prompt.system, prompt.text]);
    return loadOnce(this.verdicts, key, () => this.ask(prompt, read));
  }

  private async ask({ text, ...prompt }: JudgePrompt, read: VerdictReader): Promise<boolean> {
    for (let ask = 1; ask <= MAX_ATTEMPTS; ask++) {
      const request = {
        ...prompt,
        messages: [{ role: "user", text }] as const,
        temperature: ask === 1 && this.model.settings?.temperature === undefined ? 0 : undefined,
        // The last is never cached, or unusable replies would fault this answer for good.
        sample: ask < MAX_ATTEMPTS ? `judge ${ask}` : undefined,
      };
      const reply = await this.model.call(request).catch(asFault);
      const verdict = reply.finish === "stop" ? read(reply.text) : undefined;
      if (verdict !== undefined) return verdict;
    }
    throw new CopyFailure(`the judge ${this.name} gave ${MAX_ATTEMPTS} replies with no verdict.`);
  }
}

/** A provider's own words may echo the request. */
function asFault(error: unknown): never {
  if (!(error instanceof RiglineError)) throw error;
  const isSetup = error instanceof ModelFailure && error.kind === "misconfigured";
  const cause = error.message.replace(/(HTTP \d+):.*/s, "$1.");
  const advice = isSetup ? " Check its name, URL, key and settings." : "";
  const wasRejected = error instanceof ModelFailure && error.kind === "rejected";
  throw new FaultError(wasRejected ? "error" : "outage", `the judge ${cause}${advice}`);
}
