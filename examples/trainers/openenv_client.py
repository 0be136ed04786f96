"""OpenEnv's own client plays a curriculum. Any trainer that takes a `base_url` does the same."""

import random
from typing import Any

from openenv.core.generic_client import GenericEnvClient

import rigline

EPISODES = 20
choose = random.Random(0).choice


def agent(observation: dict[str, Any]) -> str:
    """Your model goes here."""
    return str(choose(observation["data"]["valid_actions"]))


with rigline.serve(openenv=True) as rig:
    curriculum = rig.curriculum("cards", env="game24", seed=0)
    with GenericEnvClient(base_url=rig.openenv_url(curriculum)).sync() as env:
        for _ in range(2):
            wins = 0
            for _ in range(EPISODES):
                result = env.reset()
                epoch = result.metadata["rigline"]["epoch"]
                while not result.done:
                    result = env.step({"action": agent(result.observation)})
                wins += result.metadata["rigline"]["success"]
            print(f"epoch {epoch}: {wins} of {EPISODES} won")
            curriculum.end_epoch(policy="random", max_steps=20_000)
