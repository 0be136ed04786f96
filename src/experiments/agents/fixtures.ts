import { z } from "zod";
import { isObject } from "../../core/json.js";
import { defineAdapter, type TrialRunner } from "../adapters.js";

/** SEAGym's "deterministic" back end: the index's canned scores, whatever the state. It tries a config, and shows no learning. */
export const fixturesRunner = defineAdapter(
  z.strictObject({}),
  (): TrialRunner => ({
    async run({ trials, view, report }) {
      for (const [index, { task }] of trials.entries()) {
        const { scores, tokens = 0, wall_time: seconds = 0 } = task.fixtures ?? {};
        const found = [view?.name, view?.mode, "default"].map((key = "") =>
          isObject(scores) ? scores[key] : undefined,
        );
        report(index, {
          rewards: {
            [task.rewardKey ?? "reward"]: Number(found.find((score) => score !== undefined) ?? 1),
          },
          tokens: { input: Number(tokens), cachedInput: 0, output: 0 },
          seconds: Number(seconds),
        });
      }
    },
  }),
);
