// Asks the user's verifier, which is a hidden tool of the server or a program.

import { OUTPUT_FOLLOWS, tryOrUndefined } from "../../core/errors.js";
import { isObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { shorten } from "../../util/text.js";
import { runProgram } from "../benchmarks/terminal/programs.js";
import { CopyFailure } from "../single/copies.js";
import type { Judgement } from "../single/interface.js";
import type { McpSession } from "./session.js";
import type { TaskFile } from "./task-file.js";

/** `facts` are the task, what it expects, the agent's answer and calls, and the folder. */
export type Verifier = (session: McpSession, facts: JsonObject) => Promise<Judgement>;

/** The tool gets those facts that it has parameters for. */
export function toolVerifier({ name, parameters: { properties } }: Tool): Verifier {
  const isTaken = (key: string) => isObject(properties) && Object.hasOwn(properties, key);
  return async (session, facts) => {
    const given = Object.fromEntries(Object.entries(facts).filter(([key]) => isTaken(key)));
    const { text, isError } = await session.call(name, given);
    if (isError) throw new CopyFailure(`the verifier gave an error.${OUTPUT_FOLLOWS}\n${text}`);
    return readJudgement(text);
  };
}

/** It runs beside the task file, and not in the folder where the agent may have left code. */
export function commandVerifier(
  { verifier, folder: cwd }: TaskFile,
  env: NodeJS.ProcessEnv,
  seconds: number,
): Verifier {
  return async (session, facts) => {
    const options = { cwd, env, seconds, input: stringifyJson(facts) };
    const output = await runProgram("The verifier", verifier.command ?? [], options).finally(() =>
      session.requireRunning(),
    );
    return readJudgement(output.toString().trim().split("\n").at(-1) ?? "");
  };
}

function readJudgement(text: string): Judgement {
  // Python prints True and False.
  if (/^(true|false)$/i.test(text.trim())) return { success: /true/i.test(text) };
  const said: Json | undefined = tryOrUndefined(() => parseJson(text));
  const { success, score = Number(success) } = isObject(said) ? said : ({} as JsonObject);
  if (typeof success === "boolean" && Number.isFinite(score))
    return { success, score: Number(score) };
  const wanted = 'true, false or {"success": BOOL, "score": NUMBER}';
  throw new CopyFailure(`the verifier must give ${wanted}.${OUTPUT_FOLLOWS}\n${shorten(text)}`);
}
