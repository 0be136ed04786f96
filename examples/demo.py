"""PPO in NumPy learns a maze with the rigger, then tries again without it on as many steps.

Run it with `npm start`, or `npm start -- --seed 1`.
"""

import os

# The cores go to the environment's workers. This must be set before NumPy loads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import json
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from tqdm import tqdm

import rigline

Array = NDArray[Any]

ENV = "gym:MiniGrid-MultiRoom-N4-S5-v1"
HELD_OUT_SEEDS = range(1_000_000, 1_000_200)

LANES, HORIZON, UPDATES_AN_EPOCH = 32, 64, 5
PASSES, MINIBATCH = 4, 256
LEARNING_RATE, DISCOUNT, TRACE_DECAY, CLIP, ENTROPY_BONUS = 7e-4, 0.97, 0.95, 0.2, 0.01

# Each of the 7x7 cells in view holds one of 11 objects, 6 colours and 3 states: 20 inputs a cell.
FIRST_INPUT: Array = (20 * np.arange(49)[:, None] + [0, 11, 17]).ravel()
INPUTS, HIDDEN, ACTIONS = 49 * 20, 64, 7


class Learner:
    """Two tanh layers, whose last output is the value and the others the logits."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.parameters: list[Array] = []
        for rows, columns, scale in (
            (INPUTS, HIDDEN, 0.05),
            (HIDDEN, HIDDEN, 0.15),
            (HIDDEN, 8, 0.002),
        ):
            weights = scale * self.random.standard_normal((rows, columns), np.float32)
            self.parameters += [weights, np.zeros(columns, np.float32)]
        self.moments = [(np.zeros_like(each), np.zeros_like(each)) for each in self.parameters]
        self.adam_steps = 0

    def forward(self, images: Array) -> list[Array]:
        """The input and the output of every layer."""
        w1, b1, w2, b2, w3, b3 = self.parameters
        one_hot = np.zeros((len(images), INPUTS), np.float32)
        np.put_along_axis(one_hot, images.reshape(len(images), -1) + FIRST_INPUT, 1, axis=1)
        first = np.tanh(one_hot @ w1 + b1)
        second = np.tanh(first @ w2 + b2)
        return [one_hot, first, second, second @ w3 + b3]

    def value(self, images: Array) -> Array:
        return self.forward(images)[-1][:, ACTIONS]

    def collect(self, envs: rigline.VectorEnv, images: Array) -> tuple[list[Array], Array]:
        """Plays HORIZON steps on every lane. Returns them flat, and the images to go on from."""
        steps = []
        for _ in range(HORIZON):
            output = self.forward(images)[-1]
            log_chances = log_softmax(output[:, :ACTIONS])
            actions = (log_chances + self.random.gumbel(size=log_chances.shape)).argmax(axis=1)
            observations, rewards, terminated, truncated, infos = envs.step(actions)
            # An episode that only ran out of time is still worth something.
            if (cut := truncated & ~terminated).any():
                last = np.stack([final["image"] for final in infos["final_obs"][cut]])
                rewards[cut] += DISCOUNT * self.value(last)
            taken = log_chances[np.arange(LANES), actions]
            steps.append(
                (images, actions, taken, output[:, ACTIONS], rewards, terminated | truncated)
            )
            images = observations["image"]

        seen, actions, taken, values, rewards, ended = map(np.stack, zip(*steps, strict=True))
        advantages = np.zeros_like(values)
        next_value, advantage = self.value(images), np.zeros(LANES)
        for t in reversed(range(HORIZON)):
            future = DISCOUNT * ~ended[t] * (next_value + TRACE_DECAY * advantage)
            advantages[t] = advantage = rewards[t] + future - values[t]
            next_value = values[t]
        columns = seen, actions, taken, advantages, advantages + values
        return [np.concatenate(column) for column in columns], images

    def update(self, batch: list[Array]) -> None:
        size = len(batch[0])
        for _ in range(PASSES):
            for rows in self.random.permutation(size).reshape(-1, MINIBATCH):
                self.descend(self.gradients(*(column[rows] for column in batch)))

    def gradients(
        self, images: Array, actions: Array, taken: Array, advantages: Array, returns: Array
    ) -> list[Array]:
        """Of PPO's loss: the clipped surrogate, the value's squared error and an entropy bonus."""
        *inputs, output = self.forward(images)
        log_chances = log_softmax(output[:, :ACTIONS])
        chances, chosen = np.exp(log_chances), np.eye(ACTIONS, dtype=np.float32)[actions]
        ratio = np.exp((log_chances * chosen).sum(axis=1) - taken)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        is_clipped = np.where(advantages > 0, ratio > 1 + CLIP, ratio < 1 - CLIP)
        entropy = -(chances * log_chances).sum(axis=1, keepdims=True)
        for_logits = (advantages * ratio * ~is_clipped)[:, None] * (chances - chosen)
        for_logits += ENTROPY_BONUS * chances * (log_chances + entropy)
        error = np.column_stack([for_logits, output[:, ACTIONS] - returns]) / len(images)

        gradients: list[Array] = []
        for layer in 2, 1, 0:
            gradients[:0] = inputs[layer].T @ error, error.sum(axis=0)
            if layer > 0:
                error = (error @ self.parameters[2 * layer].T) * (1 - inputs[layer] ** 2)
        return gradients

    def descend(self, gradients: list[Array]) -> None:
        """One step of Adam, with the gradient's norm clipped."""
        self.adam_steps += 1
        shrink = 0.5 / max(0.5, sum(float(np.vdot(each, each)) for each in gradients) ** 0.5)
        rate = LEARNING_RATE * (1 - 0.999**self.adam_steps) ** 0.5 / (1 - 0.9**self.adam_steps)
        for parameter, gradient, (mean, square) in zip(
            self.parameters, gradients, self.moments, strict=True
        ):
            gradient *= shrink
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-5)

    def to_onnx(self) -> bytes:
        """The policy alone. Summing rows of the first weights stands in for the one-hot input."""
        w1, b1, w2, b2, w3, b3 = self.parameters
        constants = {
            "w1": w1,
            "b1": b1,
            "w2": w2,
            "b2": b2,
            "w3": w3[:, :ACTIONS],
            "b3": b3[:ACTIONS],
        }
        constants |= {"first_input": FIRST_INPUT.astype(np.int64), "axis": np.array([1], np.int64)}
        nodes = [
            helper.make_node("Cast", ["image"], ["codes"], to=TensorProto.INT64),
            helper.make_node("Flatten", ["codes"], ["flat"]),
            helper.make_node("Add", ["flat", "first_input"], ["active"]),
            helper.make_node("Gather", ["w1", "active"], ["rows"]),
            helper.make_node("ReduceSum", ["rows", "axis"], ["total"], keepdims=0),
            helper.make_node("Add", ["total", "b1"], ["z1"]),
            helper.make_node("Tanh", ["z1"], ["first"]),
            helper.make_node("Gemm", ["first", "w2", "b2"], ["z2"]),
            helper.make_node("Tanh", ["z2"], ["second"]),
            helper.make_node("Gemm", ["second", "w3", "b3"], ["logits"]),
        ]
        graph = helper.make_graph(
            nodes,
            "policy",
            [helper.make_tensor_value_info("image", TensorProto.UINT8, ["N", 7, 7, 3])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["N", ACTIONS])],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


@dataclass
class Run:
    """What one learner achieved, and every environment step that it cost."""

    success_rate: float | None = None
    interval: tuple[float, float] | None = None
    steps: int = 0
    cost: dict[str, int] = field(default_factory=dict)
    seconds: float = 0

    def spend(self, purpose: str, steps: int) -> None:
        self.cost[purpose] = self.cost.get(purpose, 0) + steps
        self.steps += steps


def train(curriculum: rigline.Curriculum, seed: int, budget: int) -> tuple[Run, bytes]:
    """Trains a new learner for `budget` steps, the rounds' and the replayed ones included."""
    started, run, learner = time.monotonic(), Run(), Learner(seed)
    envs = curriculum.make_vec(num_envs=LANES, autoreset_mode=AutoresetMode.SAME_STEP)
    images = envs.reset(seed=2_000_000 + LANES * seed)[0]["image"]
    name = f"{curriculum.name:7}"
    with envs, tqdm(desc=name, total=budget, unit="step", unit_scale=True, mininterval=1) as bar:
        while run.steps < budget:
            # The rigger reads the last epoch's episodes, and writes the next one's lessons.
            report = curriculum.end_epoch(learner.to_onnx())
            run.spend("rounds", report.steps)
            if report.held_out:
                bar.set_postfix_str(f"held out {report.held_out.success_rate:.0%}")
            for _ in range(UPDATES_AN_EPOCH):
                replayed = envs.replayed_steps
                batch, images = learner.collect(envs, images)
                learner.update(batch)
                run.spend("training", LANES * HORIZON)
                run.spend("stage_replay", envs.replayed_steps - replayed)
                bar.update(min(run.steps, budget) - bar.n)
                if run.steps >= budget:
                    break
    result = curriculum.evaluate(learner.to_onnx()).held_out
    assert result is not None
    run.success_rate, run.interval = result.success_rate, result.interval
    run.seconds = round(time.monotonic() - started, 1)
    return run, learner.to_onnx()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=220_000, help="for each run")
    parser.add_argument("--out", type=Path, default=Path("runs/demo"))
    arguments = parser.parse_args()
    seed, out = arguments.seed, arguments.out
    if seed < 0 or arguments.steps < 1:
        parser.error("--seed must be 0 or more, and --steps 1 or more")
    out.mkdir(parents=True, exist_ok=True)

    # An earlier demo's curricula would be reopened where they stopped.
    store = out / "store"
    for file in store.glob("rigline.db*"):
        file.unlink()

    with rigline.serve(data=store, dashboard=True) as rig:
        open_curriculum = partial(rig.curriculum, env=ENV, seed=seed, held_out=HELD_OUT_SEEDS)
        rigged, policy = train(open_curriculum("rigged"), seed, arguments.steps)
        (out / "policy.onnx").write_bytes(policy)
        control, _ = train(open_curriculum("control", designer="none"), seed, rigged.steps)

    runs = {"rigged": rigged, "control": control}
    summary = {"env": ENV, "seed": seed, "unseen_seeds": len(HELD_OUT_SEEDS)}
    summary |= {name: asdict(run) for name, run in runs.items()}
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")

    print(f"\nSuccess on {len(HELD_OUT_SEEDS)} unseen seeds of {ENV}, with no wrappers:")
    for name, run in runs.items():
        low, high = run.interval or (0, 1)
        parts = ", ".join(
            f"{steps:,} {part.replace('_', ' ')}" for part, steps in run.cost.items() if steps
        )
        print(f"  {name:8}{run.success_rate:6.1%}  (95% interval {low:.1%} to {high:.1%})")
        print(f"{'':10}{run.steps:,} steps in {run.seconds:.0f} s: {parts}")
    print(f"The policy and the summary are in {out}/", flush=True)

    report = out / "report.html"
    command = ["rigline", "report", str(store), "--out", str(report), "--episodes", "8"]
    subprocess.run([sys.executable, "-m", *command], check=True, stdout=subprocess.DEVNULL)
    print(f"To compare the two runs, and see what the rigger did, open {report}")


if __name__ == "__main__":
    main()
