import { MAX_CODE_LENGTH } from "../../core/input/limits.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { counted } from "../../util/text.js";
import type { Hook } from "../hook.js";
import { badWrapper } from "../options.js";
import { hookFor } from "./code-hook.js";
import type { CompileError, CompileRequest, Program } from "./protocol.js";
import { ask } from "./threads.js";

export interface CompiledCode {
  readonly hook: Hook;
  readonly settings: unknown;
}

const compiled = lruCache<Promise<CompiledCode>>(256);

/** Checks Contract code, and gives the hook that runs it in the sandbox. */
export function compileCode(code: string): Promise<CompiledCode> {
  return loadOnce(compiled, code, async () => {
    const program = await compileProgram({ code });
    if ("problem" in program) throw badWrapper([], program.problem, program.line);
    return { hook: hookFor(program), settings: program };
  });
}

/** A refusal's problem names its line, and ends a sentence. */
export async function compileProgram(request: CompileRequest): Promise<Program | CompileError> {
  const { length } = request.code;
  if (length > MAX_CODE_LENGTH) {
    const [size, limit] = [length, MAX_CODE_LENGTH].map((n) => counted(n, "character"));
    return { problem: `the code has ${size}, over the limit of ${limit}.` };
  }
  const reply = await ask(request);
  if ("source" in reply) return reply;
  if ("answers" in reply) return { problem: `loading the code ${reply.runaway?.cause}.` };
  const { problem, line } = reply;
  const where = line === undefined ? "" : `on line ${line} of the code, `;
  return { problem: `${where}${problem}${/[.?]$/.test(problem) ? "" : "."}`, line };
}
