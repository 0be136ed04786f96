import { loadOnce, lruCache } from "../../util/cache.js";
import type { Hook } from "../hook.js";
import { badWrapper } from "../options.js";
import { hookFor } from "./code-hook.js";
import { compileProgram } from "./compile.js";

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
