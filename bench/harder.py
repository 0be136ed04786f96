"""Does a policy that has mastered a task gain more from harder lessons than from plain training?

The measure was fixed before any run: success on `cartpole` under sticky actions, as the mean over
chances of 0.2, 0.4 and 0.6, on 200 held-out seeds, with sampled actions. No family of lessons
rewrites actions, so neither arm ever meets that disturbance.

PPO trains until it has mastered the plain task. From there each arm gets the same number of
environment steps, the rigger's and its Stages' included.
"""

import argparse
from collections import Counter
from statistics import mean
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode
from onnx import TensorProto, helper, numpy_helper

import rigline
from rigline import wrappers

from .learning import kernels
from .learning.kernels import Array
from .learning.learner import HORIZON, LANES, Learner
from .learning.network import Network
from .learning.tasks import CURVE_SEEDS, HELD_OUT_SEEDS, TUNING_SEEDS

ENV, STICKY_CHANCES = "cartpole", (0.2, 0.4, 0.6)
DISCOUNT, REWARD_SCALE = 0.99, 20
MASTERY, MOST_STEPS_TO_MASTER, UPDATES_A_CHECK = 0.95, 600_000, 10
STEPS_AFTER, STEPS_A_ROUND, UPDATES_AN_EPOCH = 1_000_000, 100_000, 60
CURRICULUM: dict[str, Any] = {"held_out_episodes": 0, "tasks_per_round": 6, "baseline_rollouts": 2}

# Roughly how far each number of an observation strays in a won episode.
SPREAD = np.array([1, 1, 0.1, 0.5], np.float32)


class DenseNetwork(Network):
    """The learning benchmark's network, on real numbers in place of a one-hot input."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__(Discrete(len(SPREAD)), 2, random)
        dense: Any = SimpleNamespace(
            first_layer=lambda codes, _, weights: codes @ weights,
            first_gradient=lambda codes, _, error, out: np.matmul(codes.T, error, out=out),
            adam=kernels.adam,
        )
        self._kernels = dense

    def codes(self, observations: Any) -> Array:
        return np.asarray(observations / SPREAD)

    def code(self, observation: Any) -> Array:
        return self.codes(observation)

    def to_onnx(self) -> bytes:
        w1, b1, w2, b2, w3, b3 = self._parameters
        constants = {"w1": w1 / SPREAD[:, None], "b1": b1, "w2": w2, "b2": b2}
        constants |= {"w3": w3[:, :-1], "b3": b3[:-1]}
        nodes = [
            helper.make_node("Gemm", ["x", "w1", "b1"], ["z1"]),
            helper.make_node("Tanh", ["z1"], ["first"]),
            helper.make_node("Gemm", ["first", "w2", "b2"], ["z2"]),
            helper.make_node("Tanh", ["z2"], ["second"]),
            helper.make_node("Gemm", ["second", "w3", "b3"], ["logits"]),
        ]
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", len(SPREAD)])
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["N", 2])
        values = [numpy_helper.from_array(value, name) for name, value in constants.items()]
        graph = helper.make_graph(nodes, "policy", [given], [logits], values)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())


class Arm:
    """One learner. Both arms of a seed reach mastery by the very same steps."""

    def __init__(self, rig: rigline.Client, seed: int) -> None:
        self.rig, self.seed = rig, seed
        self.learner = Learner(Discrete(len(SPREAD)), 2, DISCOUNT, seed, REWARD_SCALE)
        self.learner.network = DenseNetwork(np.random.default_rng(seed))
        self.cost: Counter[str] = Counter()
        self.lessons: Counter[str] = Counter()

    def success(self, seeds: range, sticky: float = 0) -> float:
        disturbance = [wrappers.sticky_actions(sticky)] if sticky else []
        policy = self.learner.network.to_onnx()
        result = self.rig.evaluate(ENV, policy=policy, wrappers=disturbance, seeds=seeds)
        assert result.success_rate is not None
        return result.success_rate

    def master(self) -> int:
        """Trains on the plain task until it is mastered, and returns the steps that it took."""
        with self.rig.make_vec(ENV, **self._lanes()) as envs:
            codes = self.learner.network.codes(envs.reset(seed=2_000_000 + LANES * self.seed)[0])
            for update in range(1, MOST_STEPS_TO_MASTER // (LANES * HORIZON)):
                rollout = self.learner.collect(envs, codes, lambda _: False)
                self.learner.update(rollout)
                codes = rollout.codes[-1]
                if update % UPDATES_A_CHECK == 0 and self.success(CURVE_SEEDS) >= MASTERY:
                    return update * LANES * HORIZON
        raise SystemExit(f"Seed {self.seed} did not master {ENV}.")

    def go_on(self, steps: int, *, rigged: bool) -> None:
        """Spends `steps` more. With no round, a curriculum is the plain environment."""
        name = f"{'harder' if rigged else 'plain'} {self.seed}"
        curriculum = self.rig.curriculum(name, ENV, seed=self.seed, **CURRICULUM)
        with curriculum.make_vec(**self._lanes()) as envs:

            def is_spent(played: int) -> bool:
                self.cost["replayed"] = envs.replayed_steps
                return self.cost.total() + played >= steps

            codes, updates = self.learner.network.codes(envs.reset(seed=self.seed)[0]), 0
            while not is_spent(0):
                # A round is only worth its steps if as many are left to train on its lessons.
                is_due = updates % UPDATES_AN_EPOCH == 0
                if rigged and is_due and steps - self.cost.total() >= 2 * STEPS_A_ROUND:
                    self._end_epoch(curriculum)
                rollout = self.learner.collect(envs, codes, is_spent)
                self.learner.update(rollout)
                self.cost["training"] += rollout.actions.size
                codes, updates = rollout.codes[-1], updates + 1

    def _end_epoch(self, curriculum: rigline.Curriculum) -> None:
        report = curriculum.end_epoch(self.learner.network.to_onnx(), max_steps=STEPS_A_ROUND)
        self.cost["rigger"] += report.steps
        harder = [each.wrappers[0] for each in report.accepted if each.direction == "harder"]
        self.lessons.update({each.get("contract", {}).get("use", "stage") for each in harder})

    @staticmethod
    def _lanes() -> dict[str, Any]:
        return {"num_envs": LANES, "autoreset_mode": AutoresetMode.SAME_STEP, "on_fault": "raise"}


def row(cells: list[Any]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument(
        "--steps", type=int, default=STEPS_AFTER, help="for each arm, once mastered"
    )
    parser.add_argument(
        "--tuning", action="store_true", help="score on seeds that are not held out"
    )
    arguments = parser.parse_args()
    scored = TUNING_SEEDS if arguments.tuning else HELD_OUT_SEEDS
    header = [
        "Seed",
        "Steps to mastery",
        "Arm",
        "Measure",
        *(f"Sticky {p}" for p in STICKY_CHANCES),
    ]
    header += ["Undisturbed", "Steps after", "The rigger's", "Rounds with each lesson"]
    row(header)
    row(["---"] * len(header))
    measures: dict[str, list[float]] = {"plain": [], "harder": []}
    with rigline.serve() as rig:
        for seed in arguments.seeds:
            for name, results in measures.items():
                arm = Arm(rig, seed)
                to_mastery = arm.master()
                arm.go_on(arguments.steps, rigged=name == "harder")
                rates = [arm.success(scored, chance) for chance in STICKY_CHANCES]
                results.append(mean(rates))
                shown = [f"{rate:.1%}" for rate in (results[-1], *rates, arm.success(scored))]
                costs = [f"{arm.cost.total():,}", f"{arm.cost['rigger']:,}"]
                lessons = ", ".join(f"{use} {count}" for use, count in arm.lessons.most_common())
                row([seed, f"{to_mastery:,}", name, *shown, *costs, lessons])
    print("\nMeans:", ", ".join(f"{name} {mean(rates):.1%}" for name, rates in measures.items()))


if __name__ == "__main__":
    main()
