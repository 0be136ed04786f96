import type { guestJson } from "./guest-json.js";
import type { lockDown } from "./lockdown.js";
import type { ANSWER, CallInput, LIMITS } from "./protocol.js";

/** A `Program`'s source, evaluated. */
type Module = () => ((value: unknown, context: object) => unknown)[];

export type Guest = ReturnType<typeof createGuest>;

/**
 * Our side of a call within QuickJS. It runs from its source text, so it may use nothing outside
 * itself. Its variables outlive a call, so each call sets them all, and hooks cannot reach them.
 */
export function createGuest(
  lock: typeof lockDown,
  createJson: typeof guestJson,
  answer: typeof ANSWER,
  limits: typeof LIMITS,
) {
  const BLOCKED = Symbol("blocked");
  const NOT_JSON = Symbol("not JSON");
  const { imul } = Math;
  let input: CallInput | undefined;
  let draws = 0;
  let needsState = false;
  let blocking: [reason: string, reward: number] | undefined;
  let nonJsonKind = "";

  const json = createJson(limits.nesting, (what) => {
    nonJsonKind = what;
    return NOT_JSON;
  });

  function scramble(word: number): number {
    let x = imul(word ^ (word >>> 16), 0x21f0aaad);
    x = imul(x ^ (x >>> 15), 0x735a2d97);
    return x ^ (x >>> 15);
  }

  // Recorded episodes replay by these numbers, so they must never change.
  const random = (): number => {
    if (!input) throw new TypeError("random numbers can be drawn only inside a hook");
    return (scramble(scramble(input[3] + imul(draws++, 0x9e3779b9)) ^ input[4]) >>> 0) / 2 ** 32;
  };

  const block = (reason: unknown = "this action is not allowed", options: unknown = {}) => {
    if (input?.[0] !== 0) throw new TypeError("only onAction can call ctx.block");
    const { reward = 0, ...others } = Object(options);
    const fits = typeof options === "object" && Object.keys(others).length === 0;
    if (typeof reason !== "string" || !fits || !Number.isFinite(reward)) {
      throw new TypeError("ctx.block takes a string, and optionally {reward: a finite number}");
    }
    blocking = [reason, reward];
    return BLOCKED;
  };

  function state(): unknown {
    needsState = input?.length === 8;
    if (needsState) throw new Error("the state view is on its way");
    return input?.[8];
  }

  function run(module: Module, text: string): string {
    const hooks = module();
    input = json.parse(text) as CallInput;
    const context = {
      step: input[1],
      staging: input[2],
      memory: input[6],
      random,
      block,
      get state() {
        return state();
      },
    };
    const hook = hooks[input[0]];
    const returned = hook?.(input[5], context);
    if (blocking && returned !== BLOCKED) {
      return `${answer.failed}called ctx.block but did not return its result`;
    }
    if (returned === undefined) {
      const value = ["action", "step", "observation"][input[0]];
      return `${answer.failed}returned nothing: return the ${value}, changed or not`;
    }
    let doing = "returned";
    try {
      const value = json.write(blocking ?? returned);
      if (value.length > input[7]) {
        return `${answer.failed}returned too much: ${value.length} characters of JSON`;
      }
      doing = "left in ctx.memory";
      const memory = json.write(context.memory);
      if (memory.length > limits.memoryCharacters) {
        const size = `${memory.length} characters of JSON in ctx.memory`;
        return `${answer.failed}left ${size}, over the limit of ${limits.memoryCharacters}`;
      }
      return `${blocking ? answer.blocked : answer.value}${value}\n${memory}`;
    } catch (error) {
      if (error !== NOT_JSON) throw error;
      return `${answer.failed}${doing} something that is not JSON: ${nonJsonKind}`;
    }
  }

  /** Where an error arose, as " (line 3 of the code)", or "". */
  function place(error: unknown): string {
    const line = error instanceof Error && /\bcode:(\d{1,6})/.exec(String(error.stack))?.[1];
    return line ? ` (line ${line} of the code)` : "";
  }

  function describe(error: unknown): string {
    try {
      const what = error instanceof Error ? String(error) : json.write(error);
      return `threw ${what.slice(0, 500).replaceAll("\0", " ")}${place(error)}`;
    } catch {
      return "threw something that cannot be shown";
    }
  }

  lock(random, [block]);
  return {
    place,
    describe,
    /** Evaluates the module afresh and calls one hook. */
    call(module: Module, text: string): string {
      input = blocking = undefined;
      draws = 0;
      needsState = false;
      let result: string;
      try {
        result = run(module, text);
      } catch (error) {
        result = answer.failed + describe(error);
      }
      // The flag decides, because the code may have caught the error that came with it.
      return needsState ? answer.needsState : result;
    },
    /** Evaluates the module, and answers with the kind of each hook. */
    inspect(module: Module, source: string): string {
      input = undefined;
      // Were QuickJS to read the code otherwise than acorn did, it might close our function early
      // and keep variables outside it.
      if (`(${Function.prototype.toString.call(module)})` !== source) {
        throw new SyntaxError("this is not one JavaScript module");
      }
      const isPlain = (hook: unknown) =>
        typeof hook === "function" && Object.getPrototypeOf(hook) === Function.prototype;
      return answer.value + json.write(module().map(isPlain));
    },
  };
}
