"""Agents that think at their own speeds share one stream, and none waits for another."""

import asyncio
import random
from typing import Any

import rigline.aio

chance = random.Random(0)


async def think(observation: dict[str, Any]) -> str:
    """Your model goes here."""
    await asyncio.sleep(chance.uniform(0, 0.01))
    return str(chance.choice(observation["data"]["valid_actions"]))


async def play(lane: rigline.aio.Lane) -> bool:
    observation, info = await lane.reset()
    ended = False
    while not ended:
        observation, _, terminated, truncated, info = await lane.step(await think(observation))
        ended = terminated or truncated
    return bool(info["rigline"]["success"])


async def main() -> None:
    async with await rigline.aio.serve() as rig:
        curriculum = await rig.curriculum("cards", env="game24", seed=0)
        async with await curriculum.make_vec(16, on_fault="raise") as envs:
            wins = await asyncio.gather(*map(play, envs.lanes))
        print(f"won: {sum(wins)} of {len(wins)}")
        report = await curriculum.end_epoch(policy="random", max_steps=2000)
        print(f"epoch {report.epoch}: {report.diagnosis}")


asyncio.run(main())
