// Decides what the environment gets when an agent replies after a prefix. That is the two as one text,
// except that a right reply is not spoilt by putting the prefix before it.

import { marksAnAnswer } from "./answer-mentions.js";
import type { Solution } from "./solution.js";

const ENDS_A_STEP = /(?:\n|[.!?] +|; *|。)$/;

/** For a trainer that placed the prefix itself. After part of an answer, bare text continues it. */
export async function asContinuation(
  prefix: string,
  reply: string,
  solution: Solution | undefined,
): Promise<string> {
  if (prefix === "") return reply;
  const mayBeWhole = ENDS_A_STEP.test(prefix) || marksAnAnswer(reply);
  const isWhole = mayBeWhole && (await solution?.grader?.acceptsReply(reply, prefix));
  return isWhole ? reply : joined(prefix, reply);
}

/** For an agent that only read the prefix in its observation, and so may have started again. */
export async function asContinuationOrWhole(
  prefix: string,
  reply: string,
  solution: Solution | undefined,
): Promise<string> {
  if (prefix === "") return reply;
  const { text = "", answers = [], grader } = solution ?? {};
  const isWhole = grader
    ? await grader.acceptsReply(reply, prefix)
    : reply.startsWith(prefix) && [text, ...answers].some((each) => each.trim() === reply.trim());
  return isWhole ? reply : joined(prefix, reply);
}

/** A blank reply stays blank, so that no verifier can pay for a prefix alone. */
function joined(prefix: string, reply: string): string {
  return reply.trim() === "" ? reply : prefix + reply;
}
