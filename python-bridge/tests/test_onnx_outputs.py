"""Each kind of ONNX output, as the actions that an environment receives."""

import json
import subprocess

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from onnx.helper import make_node
from support import ROOT, linear_model, onnx_model, refused

LIKELY, UNLIKELY = np.log(0.8), np.log(0.2)


def one_step(action_space, wins):
    class OneStep(gym.Env):
        observation_space = Box(-1, 1, (1,))

        def reset(self, *, seed=None, options=None):
            return np.zeros(1, np.float32), {}

        def step(self, action):
            return np.zeros(1, np.float32), 0.0, True, False, {"won": bool(wins(action))}

    OneStep.action_space = action_space
    return OneStep


def constant(values, *outputs):
    return linear_model([[0] * len(values)], values, outputs=outputs)


@pytest.mark.parametrize(
    ("space", "model", "wins", "chance"),
    [
        (Discrete(2, start=5), constant([UNLIKELY, LIKELY], "logits"), lambda a: a == 6, 0.8),
        (
            MultiDiscrete([2, 3]),
            constant([LIKELY, UNLIKELY, -np.inf, UNLIKELY, LIKELY], "logits"),
            lambda a: a.tolist() == [0, 2],
            0.64,
        ),
        (
            MultiBinary(2),
            constant([np.log(4), -np.log(4)], "logits"),
            lambda a: a.tolist() == [1, 0],
            0.64,
        ),
        # The mean and the log of the spread are both -1, and a sample is not clipped.
        (
            Box(-1, 1, (1,)),
            constant([-1], "mean", "log_std"),
            lambda a: abs(a[0] + 1) < 1 / np.e,
            0.683,
        ),
        (Box(-1, 1, (2,)), constant([0.5, 3], "action"), lambda a: a.tolist() == [0.5, 3], 1),
        # A sole output with another name is the action, logits or probabilities.
        (Box(-1, 1, (2,)), constant([0.25, 0.75], "mu"), lambda a: a.tolist() == [0.25, 0.75], 1),
        (Discrete(3), constant([2], "output"), lambda a: a == 2, 1),
        (Discrete(2), constant([UNLIKELY, LIKELY], "output"), lambda a: a == 1, 0.8),
        (
            MultiDiscrete([2, 3]),
            constant([0.8, 0.2, 0, 0.2, 0.8], "output"),
            lambda a: a.tolist() == [0, 2],
            0.64,
        ),
    ],
)
def test_actions_are_sampled_as_the_model_says_or_are_its_likeliest(
    rig, space, model, wins, chance
):
    env = one_step(space, wins)
    sampled = rig.evaluate(env, policy=model, seeds=[0], episodes=2000)
    assert sampled.success_rate == pytest.approx(chance, abs=0.03)
    assert rig.evaluate(env, policy=model, seeds=[0], deterministic=True).success_rate == 1


def test_an_output_of_the_wrong_kind_or_a_nan_is_refused(rig):
    with refused("invalid_policy", '"mean" with "log_std"'):
        rig.evaluate("gym:Pendulum-v1", policy=linear_model([[0]] * 3, [0]))
    with refused("invalid_policy", "not finite"):
        rig.evaluate("cartpole", policy=linear_model([[0, 0]] * 4, [0, np.nan]))


def test_a_sole_output_that_could_mean_several_things_is_refused(rig):
    with refused("invalid_policy", '"output" holds float32.*Name it "logits" or "action"'):
        rig.evaluate(one_step(MultiBinary(2), all), policy=constant([0, 1], "output"))
    with refused("invalid_policy", r'"output" has shape \(N, 3\).*needs \(N, 2\)'):
        rig.evaluate(one_step(Discrete(2), bool), policy=constant([0, 1, 2], "output"))


def exported(batch, size, outputs, *nodes):
    scores = make_node("MatMul", ["obs", "weights"], ["scores"])
    weights = np.float32([[0, 0.1], [0, 0.5], [0, 10], [0, 2]])[:size]
    return onnx_model([scores, *nodes], {"obs": [batch, size]}, outputs, weights=weights)


def test_a_batch_fixed_at_one_plays_as_a_dynamic_batch_does(rig):
    logits = make_node("Identity", ["scores"], ["logits"])
    fixed, dynamic = (exported(n, 4, {"logits": [n, 2]}, logits) for n in (1, "N"))
    results = [rig.evaluate("cartpole", model, seeds=range(6)) for model in (fixed, dynamic)]
    assert results[0] == results[1]
    with refused("invalid_policy", r"\(8, 4\).*dynamic, or with a batch of 1"):
        rig.policy(exported(8, 4, {"logits": [8, 2]}, logits))


def test_each_row_of_a_fixed_batch_keeps_its_own_spread(rig):
    nodes = [make_node("Identity", ["scores"], [name]) for name in ("mean", "log_std")]
    observations = np.float32([[1, 0, 0], [0, 1, 0], [0, 0, -1]])
    fixed, dynamic = (
        rig.policy(exported(n, 3, {"mean": [n, 2], "log_std": [n, 2]}, *nodes)) for n in (1, "N")
    )
    assert fixed.act(observations, seed=1).tolist() == dynamic.act(observations, seed=1).tolist()


def test_a_sole_output_may_have_lost_its_batch_axis(rig):
    row = make_node("Squeeze", ["scores"], ["row"])
    best = make_node("ArgMax", ["row"], ["actions"], keepdims=0)
    model = exported(1, 4, {"actions": []}, row, best)
    assert rig.evaluate("cartpole", model, seeds=range(3)).success_rate == 1


HIDE_NATIVE_RUNTIME = """
import { register } from "node:module";
const hook = `import { writeSync } from "node:fs";
export function resolve(name, context, next) {
  if (name !== "onnxruntime-node") return next(name, context);
  writeSync(2, "hidden");
  throw new Error("not installed");
}`;
register(`data:text/javascript,${encodeURIComponent(hook)}`);
"""


def test_the_command_scores_a_model_the_same_without_the_native_runtime(tmp_path):
    (tmp_path / "hide.mjs").write_text(HIDE_NATIVE_RUNTIME)
    balancer = linear_model([[0, 0.1], [0, 0.5], [0, 10], [0, 2]], [0, 0])
    (tmp_path / "policy.onnx").write_bytes(balancer)
    command = [ROOT / "bin/rigline.js", "evaluate", "cartpole", "--policy", "policy.onnx"]
    command += ["--seeds", "0-4", "--deterministic", "--json"]
    native, fallback = (
        subprocess.run(["node", *flags, *command], cwd=tmp_path, capture_output=True, check=True)
        for flags in ([], ["--import", "./hide.mjs"])
    )
    assert b"hidden" in fallback.stderr
    assert json.loads(native.stdout)["success_rate"] == 1
    assert native.stdout == fallback.stdout
