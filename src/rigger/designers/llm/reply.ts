import { z } from "zod";
import type { Description } from "../../../core/environment.js";
import { invalid, type RiglineError } from "../../../core/errors.js";
import { fileDocument } from "../../../core/input/document.js";
import { LocatedError, parseWith } from "../../../core/input/located.js";
import { isList, type Json, type JsonObject, parseJson, show } from "../../../core/json.js";
import { HABIT_KINDS } from "../../../curriculum/objectives.js";
import type { ModelReply } from "../../../llm/model.js";
import { counted } from "../../../util/text.js";
import { anyValue, checkAction } from "../../../wrappers/options.js";
import type { Citation } from "../../report.js";
import { cut } from "./quote.js";
import type { Transcript } from "./transcripts.js";

const closed = (properties: JsonObject) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

const HABITS = [...HABIT_KINDS, "other"] as const;
const INTENTS = ["propose", "try", "skip"] as const;

/** The two lists are YAML in strings, because not every provider takes a schema with free-form parts. */
export const REPLY_SCHEMA: JsonObject = closed({
  intent: { type: "string", enum: INTENTS },
  diagnosis: { type: "string" },
  habit: { type: "string", enum: HABITS },
  untried: { type: "string" },
  citations: {
    type: "array",
    items: closed({ episode: { type: "integer" }, step: { type: "integer" } }),
  },
  wrappers: { type: "string" },
  witness: { type: "string" },
});

const intentSchema = z.object({ intent: z.enum(INTENTS).default("propose") });

const replySchema = intentSchema.extend({
  diagnosis: z.string().trim().min(1),
  habit: z.enum(HABITS).default("other"),
  untried: z.coerce.string().trim().default(""),
  citations: z.array(z.object({ episode: z.int(), step: z.int() })).default([]),
  wrappers: anyValue.optional(),
  witness: anyValue.optional(),
});

const proposalSchema = replySchema
  .extend({
    citations: replySchema.shape.citations.unwrap().min(1),
    wrappers: anyValue,
  })
  .refine(({ habit, untried }) => habit !== "never_tries" || untried !== "", {
    path: ["untried"],
    error: "name the action that the policy never tries",
  });

export type Reply = z.output<typeof replySchema>;

const MAX_DIAGNOSIS_LENGTH = 1000;
const MAX_CITATIONS = 10;

function unusable(problem: string): RiglineError {
  return invalid(problem);
}

/** Like the others here, it throws what the model should be told. */
export function jsonInReply({ text, finish }: ModelReply): Json {
  if (finish === "refusal") throw unusable("The model refused to answer.");
  if (finish === "length") throw unusable("The reply was cut off, so it must be shorter.");
  // Models that are not held to a schema add prose and fences.
  const [start, end] = [text.indexOf("{"), text.lastIndexOf("}")];
  if (start < 0 || end < start) throw unusable("The reply holds no JSON object.");
  return parseJson(text.slice(start, end + 1), "The reply's JSON");
}

export function readReply(given: ModelReply): Reply {
  const data = jsonInReply(given);
  const { intent } = parseWith(intentSchema, data, "invalid_argument");
  const schema: z.ZodType<Reply> = intent === "propose" ? proposalSchema : replySchema;
  const reply = parseWith(schema, data, "invalid_argument");
  return { ...reply, diagnosis: cut(reply.diagnosis, MAX_DIAGNOSIS_LENGTH) };
}

export function checkCitations({ citations }: Reply, shown: readonly Transcript[]): Citation[] {
  return citations.slice(0, MAX_CITATIONS).map(({ episode, step }, index) => {
    const actions = shown[episode - 1]?.actions;
    const missing = (problem: string) =>
      new LocatedError("invalid_argument", ["citations", index], problem);
    if (!actions)
      throw missing(`there is no episode ${episode} among the ${shown.length} that were shown.`);
    if (step < 1 || step > actions.length)
      throw missing(
        `episode ${episode} has ${counted(actions.length, "step")}, and no step ${step}.`,
      );
    return { episode, step, action: actions[step - 1] ?? null };
  });
}

/** A list that was given as YAML or JSON text, or as itself. */
export function listIn(reply: Reply, key: "wrappers" | "witness"): readonly Json[] {
  const given = reply[key] ?? null;
  const data =
    typeof given === "string" && given.trim() !== ""
      ? fileDocument(Buffer.from(given), key, "invalid_argument").data
      : given;
  if (data === null || (typeof data === "string" && data.trim() === "")) return [];
  if (isList(data)) return data;
  throw unusable(`"${key}" must hold a list, not ${show(data)}.`);
}

/** Empty where the model offers none. */
export function witnessIn(reply: Reply, description: Description): readonly Json[] {
  const witness = listIn(reply, "witness");
  for (const [index, action] of witness.entries())
    checkAction(description, action, ["witness", index]);
  return witness;
}
