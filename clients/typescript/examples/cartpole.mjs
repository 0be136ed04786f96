// Steps CartPole, then lets the rigger write an epoch for a policy that falls too soon.
//
//   rigline serve &
//   node cartpole.mjs 127.0.0.1:50051      RIGLINE_TOKEN holds the token, if there is one
import { connect } from "rigline/client";

const rig = await connect(process.argv[2] ?? "127.0.0.1:50051", {
  token: process.env.RIGLINE_TOKEN,
  signal: AbortSignal.timeout(30_000),
});

/** Pushes each cart the way that its pole leans. @param {import("rigline/client").Observations} seen */
function lean(seen) {
  const states = /** @type {Float32Array} */ (seen.tensors[""]?.data);
  return Array.from({ length: states.length / 4 }, (_, row) => Number(states[row * 4 + 2] > 0));
}

const curriculum = await rig.curriculum("poles-in-typescript", {
  env: "cartpole",
  success: { return_at_least: 60 },
  seed: 0n,
});
const envs = await curriculum.makeVec(8, { autoreset: "same_step" });
let steps = await envs.reset({ seed: 0n });
const returns = [];
while (returns.length < 16) {
  steps = await envs.step(lean(steps.observations));
  // A fault has no return, so it is left out.
  for (const { final } of steps.rows()) {
    if (final?.facts.envReturn !== undefined) returns.push(final.facts.envReturn);
  }
}
console.log(`mean return: ${(returns.reduce((a, b) => a + b) / returns.length).toFixed(1)}`);

const report = await curriculum.endEpoch(({ observations }) => lean(observations), {
  maxSteps: 30_000,
});
console.log(`epoch ${report.epoch}: ${report.accepted.length} lessons. ${report.diagnosis}`);
rig.close();
