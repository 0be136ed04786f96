import { RiglineError } from "../../core/errors.js";
import { type Json, parseJson, stringifyJson } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { at } from "../../util/arrays.js";
import { compileProgram } from "./index.js";
import { ANSWER, LIMITS, type Program } from "./protocol.js";
import { Runner } from "./runner.js";

/** What a call's `ctx` is made from. */
export interface Scope {
  readonly step: number;
  readonly state: Json;
  readonly random: Random;
  /** Each module's `ctx.memory`, as JSON. Calls update it. */
  readonly memories: Map<SandboxedModule, string>;
}

export type Returned = { readonly value: Json } | { readonly blocked: string };

/** Code that is not a Contract's, under the same rules and limits, with functions of other names. */
export class SandboxedModule {
  /** Only the first of `names` may call `ctx.block`. */
  static async compile(file: string, code: string, names: readonly string[]) {
    const program = await compileProgram({ code, names });
    if ("problem" in program) throw broken(file, program.problem);
    return new SandboxedModule(file, program, names);
  }

  private constructor(
    readonly file: string,
    private readonly program: Program,
    private readonly names: readonly string[],
  ) {}

  /** A function that the code does not export leaves the value as it is. */
  async call(name: string, value: Json, scope: Scope): Promise<Returned> {
    const { source, exports } = this.program;
    if (!exports.includes(name)) return { value };
    const { step, state, random, memories } = scope;
    const text = stringifyJson(value);
    const seed = [random.below(2 ** 31), random.below(2 ** 31)];
    const longest = text.length + LIMITS.addedCharacters;
    const memory = memories.get(this) ?? "{}";
    const parts = [this.names.indexOf(name), step, false, ...seed, text, memory, longest];
    const input = `[${parts.join()},${stringifyJson(state)}]`;
    const answer = at(await new Runner(scope.memories).run([{ source, input }]), 0);
    if (answer[0] === ANSWER.failed) {
      throw broken(this.file, `${name} ${answer.slice(1).replace(/^(returned nothing).*/, "$1")}.`);
    }
    const lineEnd = answer.indexOf("\n");
    memories.set(this, answer.slice(lineEnd + 1));
    const returned = parseJson(answer.slice(1, lineEnd));
    if (answer[0] !== ANSWER.blocked) return { value: returned };
    return { blocked: (returned as [reason: string, reward: number])[0] };
  }
}

function broken(file: string, problem: string): RiglineError {
  const reworded = problem.replace("Contract code", "sandboxed code");
  return new RiglineError("invalid_policy", `${file}: ${reworded}`);
}
