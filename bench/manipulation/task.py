"""Meta-World's door-open with a sparse reward, and its scripted demonstrations."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
from metaworld.policies import SawyerDoorOpenV3Policy

ENV = "py:bench.manipulation.task:DoorOpen"
# The script takes about half as many.
HORIZON = 150


class DoorOpen(gym.Wrapper[Any, Any, Any, Any]):
    """The seed places the door. The only reward is 1 for opening it, which ends the episode."""

    def __init__(self) -> None:
        door = ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE["door-open-v3-goal-observable"](seed=0)
        # Otherwise Meta-World repeats one placement at every reset.
        door._freeze_rand_vec, door.seeded_rand_vec = False, True
        super().__init__(gym.wrappers.TimeLimit(door, HORIZON))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, door.observation_space.shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            # Meta-World's own reset ignores the seed.
            self.unwrapped.np_random = np.random.default_rng(seed)
        observation, _ = self.env.reset()
        return observation.astype(np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, _, truncated, info = self.env.step(action)
        won = bool(info["success"])
        return observation.astype(np.float32), float(won), won, truncated, {"success": won}


def play_script(env: DoorOpen, seed: int) -> dict[str, Any]:
    """One episode of Meta-World's scripted policy, in the fields of Minari's EpisodeBuffer."""
    script, observations, steps = SawyerDoorOpenV3Policy(), [env.reset(seed=seed)[0]], []
    won = truncated = False
    while not (won or truncated):
        with warnings.catch_warnings():
            # The script asks for more than the action space allows, and says so.
            warnings.simplefilter("ignore", UserWarning)
            action = script.get_action(observations[-1].copy()).clip(-1, 1).astype(np.float32)
        observation, reward, won, truncated, _ = env.step(action)
        observations.append(observation)
        steps.append((action, reward, won, truncated))
    if not won:
        raise RuntimeError(f"The scripted policy does not open the door of seed {seed}.")
    names = "actions", "rewards", "terminations", "truncations"
    columns = dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
    return {"seed": seed, "observations": np.array(observations), **columns}
