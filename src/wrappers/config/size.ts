import { checkNesting, type Limits, overLimit } from "../../core/input/limits.js";
import type { DataPath } from "../../core/input/located.js";
import { isList, isObject, type Json, type JsonObject } from "../../core/json.js";
import { counted } from "../../util/text.js";
import { badWrapper } from "../options.js";
import { WRAPPER_NAMES } from "./parse.js";

/** Refuses a client's set that is over a limit. What is malformed is left for the parser to explain. */
export function checkWrapperSize(data: Json, limits: Limits): void {
  checkNesting(limits, "The wrapper set", data);
  const check = (path: DataPath, setting: keyof Limits, amount: number, fact: string) => {
    if (amount > limits[setting]) throw badWrapper(path, overLimit(limits, setting, fact));
  };
  let parts = 0;
  const countParts = (path: DataPath, more: readonly Json[]) => {
    parts += more.length;
    check(path, "wrappers", parts, `the set has at least ${parts} wrappers and legs`);
  };
  const checkStage = ({ actions = null, by_task = null }: JsonObject, path: DataPath) => {
    for (const list of [actions, ...Object.values(objectOr(by_task))]) {
      const { length } = listOr(list);
      check(path, "stage_actions", length, `the Stage replays ${counted(length, "action")}`);
    }
  };
  const checkContract = ({ code }: JsonObject, path: DataPath) => {
    const length = typeof code === "string" ? code.length : 0;
    const fact = `the code has ${counted(length, "character")}`;
    check([...path, "code"], "code_characters", length, fact);
  };
  const checkChain = ({ then }: JsonObject, path: DataPath, depth: number) => {
    check(path, "chain_depth", depth, `Chains nest ${depth} deep`);
    countParts(path, listOr(then));
    for (const [index, leg] of listOr(then).entries()) {
      checkSet(listOr(objectOr(leg).wrappers), [...path, "then", index, "wrappers"], depth + 1);
    }
  };
  const checks = { stage: checkStage, contract: checkContract, chain: checkChain };
  const checkSet = (set: readonly Json[], path: DataPath, depth: number) => {
    countParts(path, set);
    for (const [index, entry] of set.entries()) {
      for (const [name, kind] of Object.entries(WRAPPER_NAMES)) {
        const body = objectOr(entry)[name];
        if (isObject(body)) checks[kind](body, [...path, index, name], depth);
      }
    }
  };
  checkSet(listOr(data), [], 1);
}

function listOr(value: Json | undefined): readonly Json[] {
  return isList(value) ? value : [];
}

function objectOr(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}
