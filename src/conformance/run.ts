import { RiglineError } from "../core/errors.js";
import { type Json, type JsonObject, mapScalars, stringifyJson } from "../core/json.js";
import { AdapterProcess } from "./adapter.js";
import { type ConformanceCase, Matcher } from "./cases.js";
import { startServers } from "./servers.js";

export interface CaseResult {
  readonly rule: string;
  readonly outcome: "pass" | "fail" | "skip";
  readonly why?: string;
}

type Values = ReadonlyMap<string, string>;

/** Every case starts on a connection of its own. */
const CONNECT = {
  send: { op: "connect", address: "<address>", token: "<token>" },
  expect: {} as JsonObject,
};

/** Runs the cases in order. An adapter that hangs or exits fails its case, and is started again. */
export async function* runCases(
  cases: readonly ConformanceCase[],
  command: readonly string[],
  seconds: number,
): AsyncGenerator<CaseResult> {
  const servers = await startServers();
  let adapter: AdapterProcess | undefined;
  try {
    for (const one of cases) {
      if (!adapter || adapter.isLost) {
        await adapter?.close();
        adapter = new AdapterProcess(command, seconds);
        // One that cannot even answer this would fail every case, slowly.
        await adapter.ask(fill(CONNECT.send, servers.values));
      }
      yield { rule: one.rule, ...(await runCase(one, adapter, servers.values)) };
    }
  } finally {
    await adapter?.close();
    await servers.close();
  }
}

async function runCase(
  { calls, optional }: ConformanceCase,
  adapter: AdapterProcess,
  values: Values,
): Promise<Omit<CaseResult, "rule">> {
  const matcher = new Matcher();
  for (const { send, expect } of [CONNECT, ...calls]) {
    const failure = (why: string) =>
      ({ outcome: "fail", why: `${why}\nafter ${stringifyJson(send)}` }) as const;
    const answer = await adapter.ask(fill(send, values)).catch(RiglineError.from);
    if (answer instanceof RiglineError) return failure(answer.message);
    if (answer.unsupported) {
      return optional ? { outcome: "skip" } : failure("Every client must support this");
    }
    if (answer.error && !expect.error) return failure(`It failed: ${stringifyJson(answer.error)}`);
    const difference = matcher.differs(expect, answer);
    if (difference) return failure(difference);
  }
  return { outcome: "pass" };
}

function fill(request: JsonObject, values: Values): JsonObject {
  const filled = (value: Json) =>
    typeof value === "string" ? (values.get(value) ?? value) : value;
  return mapScalars(request, filled) as JsonObject;
}
