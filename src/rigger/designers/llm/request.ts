// Turns a model's reply into what it asks for, checked and compiled.

import { invalid, RiglineError } from "../../../core/errors.js";
import type { Json } from "../../../core/json.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import type { ModelReply } from "../../../llm/model.js";
import type { Wrapper } from "../../../wrappers/wrapper.js";
import type { Flaw } from "../../report.js";
import type { Actions } from "../../wins/win-store.js";
import { admit } from "./admit.js";
import type { Dossier } from "./dossier.js";
import { checkCitations, listIn, readReply, witnessIn } from "./reply.js";
import type { WrittenLesson } from "./trial.js";

/** What could be read of a proposal, whether or not the rest could. */
interface Written {
  /** The wrappers as the model wrote them. */
  written: readonly Json[];
  flaw?: Flaw;
}

export interface Proposed extends Written {
  readonly intent: "propose";
  readonly draft: WrittenLesson;
}

export interface Unusable extends Written {
  readonly intent: "unusable";
  readonly reason: string;
}

export interface Try {
  readonly intent: "try";
  readonly wrappers: readonly Wrapper[];
  readonly actions: Actions;
}

export type Request =
  Proposed | Unusable | Try | { readonly intent: "skip"; readonly reason: string };

export async function readRequest(
  curriculum: Curriculum,
  { evidence: { task }, episodes }: Dossier,
  answer: ModelReply,
  mayTry: boolean,
): Promise<Request> {
  const { description } = curriculum.target;
  const read: Written = { written: [] };
  try {
    const reply = readReply(answer);
    const { intent, diagnosis: text, habit, untried } = reply;
    if (intent === "skip") return { intent, reason: text };
    const written = listIn(reply, "wrappers");
    if (intent === "try") {
      if (!mayTry) throw invalid("This task has no tries left. Propose a lesson, or skip it.");
      const wrappers = written.length > 0 ? (await admit(curriculum, task, written)).wrappers : [];
      return { intent, wrappers, actions: witnessIn(reply, description) };
    }
    read.written = written;
    read.flaw = {
      text,
      citations: checkCitations(reply, episodes),
      task: task.id,
      seed: task.seed,
    };
    const witness = witnessIn(reply, description);
    const admitted = await admit(curriculum, task, written);
    return { intent, ...read, draft: { task, claim: { habit, untried }, witness, ...admitted } };
  } catch (error) {
    if (!(error instanceof RiglineError)) throw error;
    return { intent: "unusable", ...read, reason: `The reply is unusable. ${error.message}` };
  }
}
