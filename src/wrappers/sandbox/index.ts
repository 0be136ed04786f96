import { LONGEST_CODE } from "../../core/limits.js";
import { loadOnce, Recent } from "../../core/recent.js";
import { counted } from "../../core/text.js";
import type { Hook } from "../hook.js";
import { badWrapper } from "../options.js";
import { hookFor } from "./code-hook.js";
import { ask } from "./threads.js";

export interface CompiledCode {
  readonly hook: Hook;
  readonly settings: unknown;
}

const compiled = new Recent<Promise<CompiledCode>>(256);

/** Checks Contract code, and gives the hook that runs it in the sandbox. */
export async function compileCode(code: string): Promise<CompiledCode> {
  if (code.length > LONGEST_CODE) {
    const [size, limit] = [code.length, LONGEST_CODE].map((n) => counted(n, "character"));
    throw badWrapper([], `the code has ${size}, over the limit of ${limit}.`);
  }
  return loadOnce(compiled, code, async () => {
    const reply = await ask({ code });
    if ("source" in reply) return { hook: hookFor(reply), settings: reply };
    if ("answers" in reply) throw badWrapper([], `loading the code ${reply.runaway?.cause}.`);
    const { problem, line } = reply;
    const where = line === undefined ? "" : `on line ${line} of the code, `;
    throw badWrapper([], `${where}${problem}${/[.?]$/.test(problem) ? "" : "."}`, line);
  });
}
