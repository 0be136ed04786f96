import { drive } from "../../support/drive.js";

export const contract = (code) => ({ contract: { code } });

/** Lanes under some code, already reset with the seeds 0, 1, 2... */
export async function underCode(code, { env = "cartpole", lanes = 1, ...options } = {}) {
  const run = await drive(env, { wrappers: [code].flat().map(contract), lanes, ...options });
  const starts = await run.reset(Array.from({ length: lanes }, (_, lane) => lane));
  return { ...run, starts };
}

/** What an expression comes to inside a hook. */
export async function evaluated(expression) {
  const run = await underCode(
    `export const onTransition = (step, ctx) => ({ ...step, info: { value: ${expression} } });`,
  );
  const [row] = await run.step([0]);
  return row.fault ?? row.info.value;
}

export async function bareAfter(actions) {
  const bare = await drive("cartpole");
  let [row] = await bare.reset([0]);
  for (const action of actions) [row] = await bare.step([action]);
  return row.observation;
}
