// `browser:`. Workers have no model keys, so WebArena's questions for a model are asked here.

import { z } from "zod";
import type { Environment } from "../../core/environment.js";
import { invalid, messageOf } from "../../core/errors.js";
import { type Frame, faultKindOf } from "../../core/frame.js";
import { infoText } from "../../core/info.js";
import { parseObject, stringifyJson } from "../../core/json.js";
import type { LanguageModels } from "../../llm/model.js";
import { at } from "../../util/arrays.js";
import { getOrSet, lruCache } from "../../util/cache.js";
import { type Provider, parseKwargs } from "../provider.js";
import { withWrittenCalls } from "../python/text-actions.js";
import { JUDGE_KWARGS, type ModelJudge, openJudge } from "./model-judge.js";

/** What the worker puts in a last step's info. The episode wins if the judge agrees with each. */
const questionsSchema = z.array(
  z.object({ system: z.string(), text: z.string(), yes: z.string(), no: z.array(z.string()) }),
);

type Questions = z.output<typeof questionsSchema>;

export function browserProvider(python: Provider, models: LanguageModels): Provider {
  const open = withWrittenCalls(python);
  const judges = lruCache<ModelJudge>(8);
  return async (ref, laneCount, renderMode) => {
    const named = parseKwargs(JUDGE_KWARGS, ref);
    const isNamed = (named.judge ?? named.judge_url) !== undefined;
    const judge = isNamed
      ? getOrSet(judges, JSON.stringify(named), () => openJudge(models, named))
      : undefined;
    return withJudge(await open(ref, laneCount, renderMode), judge);
  };
}

/** The worker scores a judged answer as lost, and only the judge can make it a win. */
function withJudge(environment: Environment, judge: ModelJudge | undefined): Environment {
  const [reset, step] = [environment.reset.bind(environment), environment.step.bind(environment)];
  const verify = environment.verify?.bind(environment);
  const won = new Set<number>();
  const settle = async (lane: number, frame: Frame) => {
    const { for_judge: questions, ...info } = parseObject(infoText(at(frame.infos, lane)));
    if (questions === undefined) return;
    // The questions hold the right answer.
    frame.infos[lane] = stringifyJson(info);
    try {
      if (!(await agreesWithAll(judge, questionsSchema.parse(questions)))) return;
      won.add(lane);
      frame.rewards[lane] = 1;
    } catch (error) {
      const cause = `${environment.description.name} has no verdict: ${messageOf(error)}`;
      frame.fail(lane, cause, "fault", faultKindOf(error));
    }
  };
  return Object.assign(environment, {
    reset(lanes, starts, frame) {
      for (const lane of lanes) won.delete(lane);
      return reset(lanes, starts, frame);
    },
    async step(lanes, actions, frame) {
      await step(lanes, actions, frame);
      await Promise.all(lanes.map((lane) => settle(lane, frame)));
    },
    async verify(lanes, frame) {
      const verdicts = (await verify?.(lanes, frame)) ?? [];
      return verdicts.map((verdict, row) =>
        verdict && won.has(at(lanes, row)) ? { success: true, score: 1 } : verdict,
      );
    },
  } satisfies Partial<Environment>);
}

async function agreesWithAll(judge: ModelJudge | undefined, questions: Questions) {
  if (!judge) throw invalid('a model must judge this task. Name one in env_kwargs["judge"].');
  for (const { yes, no, ...prompt } of questions) {
    // WebArena's own rule, in which "incorrect" must be looked for before "correct".
    const read = (reply: string) => {
      const says = (words: string) => reply.toLowerCase().includes(words);
      return no.some(says) ? false : says(yes) || undefined;
    };
    if (!(await judge.decide(prompt, read))) return false;
  }
  return true;
}
