import type { Provider } from "../provider.js";
import { withTextRead } from "../python/text-actions.js";
import { withoutThinking, writtenAnswers } from "./qa/final-answer.js";

/** `reasoning_gym:NAME`. A reply's answers are found here, as for a question file, and a worker scores them. */
export function reasoningGymProvider(python: Provider): Provider {
  const open = withTextRead(python, (reply) =>
    JSON.stringify(writtenAnswers(withoutThinking(reply))),
  );
  return async (...args) => {
    const environment = await open(...args);
    const description = { ...environment.description, takesHeldOutSeeds: true };
    return Object.assign(environment, { description });
  };
}
