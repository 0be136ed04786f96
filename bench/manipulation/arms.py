"""Trains SAC in one of three ways, until it has simulated a budget of steps."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize

import rigline
from rigline.sb3 import CurriculumCallback, VecEnv, export_onnx, imitate

from .task import ENV

ARMS = "sac", "demonstrations", "curriculum"
LANES, STEPS_AN_EPOCH = 4, 4000
# These seeds are not those of the final score.
CURVE_POINTS, CURVE_SEEDS = 4, range(3_100_000, 3_100_020)
# `demonstrations()` replays a win once, and checks one that the rigger found three times for luck.
GIVEN_WIN_REPLAYS, FOUND_WIN_REPLAYS = 1, 4


class Accounting(BaseCallback):
    """Counts every simulated step, scores the policy at intervals, and ends learning."""

    def __init__(self, rig: rigline.Client, budget: int) -> None:
        super().__init__()
        self._rig, self._budget = rig, budget
        self.rounds: CurriculumCallback | None = None
        self.cost: Counter[str] = Counter()
        self.curve: list[tuple[int, float | None]] = []
        self._counted: set[tuple[int, int]] = set()

    def count_replays(self, wins: list[rigline.Demonstration]) -> None:
        for win in wins:
            if (win.seed, win.epoch) not in self._counted:
                self._counted.add((win.seed, win.epoch))
                replays = FOUND_WIN_REPLAYS if win.epoch else GIVEN_WIN_REPLAYS
                self.cost["demonstrations"] += replays * len(win)

    def _on_step(self) -> bool:
        before = self.cost.copy()
        self.cost["training"] = self.model.num_timesteps
        self.cost["replay"] = self.training_env.unwrapped.replayed_steps
        if self.rounds:
            self.cost["rigger"] = sum(report.steps for report in self.rounds.reports)
            self.count_replays(self.rounds.wins)
        if (steps := self.cost.total()) > self._budget:
            # Learning ends before any update, so the policy owes nothing to these last steps.
            self.cost = before
            return False
        if self._budget > steps >= (len(self.curve) + 1) * self._budget / (CURVE_POINTS + 1):
            policy = export_onnx(self.model)
            score = self._rig.evaluate(ENV, policy, seeds=CURVE_SEEDS, deterministic=True)
            self.curve.append((steps, score.success_rate))
            print(f"{steps:>9,} steps: {score.success_rate:.0%} {dict(+self.cost)}", flush=True)
        return True


class Refill(BaseCallback):
    """Gives the buffer the demonstrations on the schedule of `CurriculumCallback(imitate=True)`."""

    def __init__(self, wins: list[rigline.Demonstration]) -> None:
        super().__init__()
        self._wins = wins
        self._outcomes: list[bool] = []

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps % STEPS_AN_EPOCH == 0:
            if np.mean(self._outcomes or [False]) < 0.5:
                imitate(self.model, self._wins, samples=STEPS_AN_EPOCH // 4)
            self._outcomes = []

    def _on_step(self) -> bool:
        self._outcomes += [info["is_success"] for info in self.locals["infos"] if "episode" in info]
        return True


def train(
    rig: rigline.Client, arm: str, seed: int, budget: int, dataset: Any
) -> tuple[bytes, Accounting]:
    """Returns the last policy as an ONNX model."""
    torch.set_num_threads(1)
    accounting = Accounting(rig, budget)
    callbacks: list[BaseCallback] = [accounting]
    if arm != "sac":
        curriculum = rig.curriculum("door", ENV, seed=seed, witnesses=dataset, held_out_episodes=0)
        # Opening it replays each demonstration, to see that it wins.
        accounting.cost["demonstrations"] += dataset.total_steps
    if arm == "curriculum":
        envs = VecEnv(curriculum, num_envs=LANES, on_fault="raise")
        accounting.rounds = CurriculumCallback(curriculum, STEPS_AN_EPOCH, imitate=True)
        callbacks.append(accounting.rounds)
    else:
        envs = VecEnv(rig, ENV, num_envs=LANES, on_fault="raise")
    if arm == "demonstrations":
        wins = curriculum.demonstrations()
        accounting.count_replays(wins)
        callbacks.append(Refill(wins))
    model = SAC(
        "MlpPolicy",
        VecNormalize(envs, norm_reward=False),
        buffer_size=2 * budget,
        learning_starts=500,
        learning_rate=1e-3,
        batch_size=128,
        gamma=0.98,
        tau=0.01,
        # One update for every two steps.
        gradient_steps=LANES // 2,
        # From the default of 1, the bonus for entropy would outweigh the only reward.
        ent_coef="auto_0.01",
        policy_kwargs={"net_arch": [128, 128]},
        seed=seed,
        device="cpu",
    )
    envs.seed(2_000_000 + LANES * seed)
    model.learn(budget, callback=callbacks)
    policy = export_onnx(model)
    envs.close()
    return policy, accounting
