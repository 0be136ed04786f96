import { z } from "zod";
import { type Provider, parseKwargs } from "../provider.js";
import type { SingleEnvironment } from "../single/interface.js";
import { openCartpole } from "./cartpole.js";

const NO_KWARGS = z.strictObject({});

function lifted(load: () => Promise<new () => SingleEnvironment>): Provider {
  return async (ref, laneCount, renderMode) => {
    parseKwargs(NO_KWARGS, ref);
    const [Class, { lift }] = await Promise.all([load(), import("../single/lift.js")]);
    return lift({ name: ref.id, build: () => new Class() }, laneCount, renderMode);
  };
}

export const BUILT_IN: ReadonlyMap<string, Provider> = new Map([
  ["cartpole", openCartpole],
  ["game24", lifted(async () => (await import("./game24/game24.js")).Game24)],
  ["household", lifted(async () => (await import("./household/household.js")).Household)],
]);
