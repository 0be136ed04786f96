"""Success during training. It steers nothing, so it plays stand-ins in this process, uncharged."""

import numpy as np

from .network import Network
from .tasks import CURVE_SEEDS, Task

POINTS = 12


class Curve:
    def __init__(self, task: Task, budget: int) -> None:
        self._envs = {seed: task.stand_in() for seed in CURVE_SEEDS}
        self._budget, self._random = budget, np.random.default_rng(0)
        self.points: list[tuple[int, float]] = []

    def extend(self, steps: int, network: Network) -> None:
        """Adds a point if one is due."""
        last = self.points[-1][0] if self.points else 0
        if steps * POINTS // self._budget > last * POINTS // self._budget:
            self.points.append((steps, self._success_rate(network)))

    def _success_rate(self, network: Network) -> float:
        playing = [(env, env.reset(seed=seed)[0]) for seed, env in self._envs.items()]
        wins = 0
        while playing:
            logits = network.outputs(np.array([network.code(seen) for _, seen in playing]))[:, :-1]
            actions = (logits + self._random.gumbel(size=logits.shape)).argmax(axis=1).tolist()
            before, playing = playing, []
            for (env, _), action in zip(before, actions, strict=True):
                seen, reward, terminated, truncated, _ = env.step(action)
                # In every task, only the winning step has a positive reward.
                wins += reward > 0
                if not (terminated or truncated):
                    playing.append((env, seen))
        return wins / len(self._envs)
