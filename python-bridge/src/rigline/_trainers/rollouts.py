"""Plays a curriculum for trainers whose workers each run single rollouts, as coroutines."""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import rigline
from rigline._arguments import integer
from rigline._trainers.agent_lanes import AgentLanes
from rigline._trainers.prompts import DEFAULT_PROMPT, Dialogue, Transcript, tagged_action

DEFAULT_EVERY = 256
_MAX_LANES = 64

# Takes the user's next message, and the text that the reply must start with. It gives the rest of
# the reply, or None if the model can write no more.
Ask: TypeAlias = Callable[[str, str], Awaitable[str | None]]


@dataclass(frozen=True)
class Group:
    """What a group's rollouts share: a draw's id and texts or, with no question, a lanes' key."""

    name: str
    question: str | None = None
    prefix: str = ""
    epoch: int = 0


@dataclass(frozen=True)
class Outcome:
    reward: float
    won: bool
    fault: str | None = None


class Rollouts:
    """A task of one turn is drawn, graded and observed. Longer or held-out ones take a lane."""

    def __init__(self, address: str, curriculum: str, turns: int, every: int, held_out: bool):
        self._turns, self._every = integer("turns", turns), integer("every", every, 0)
        self._held_out = held_out
        client = rigline.connect(address, os.environ.get("RIGLINE_TOKEN"))
        self._curriculum = client.curriculum(curriculum)
        self._finished: Counter[int] = Counter()
        self._idle: list[AgentLanes] = []
        self._lane_permits = asyncio.Semaphore(_MAX_LANES)

    def group(self, key: str) -> Group:
        """A key gives the same group in any process. Held-out keys are numbers."""
        if self._turns > 1 or self._held_out:
            return Group(key)
        (draw,) = self._curriculum.draw(groups=[key])
        return Group(draw.id, draw.observation["text"], draw.prefix, draw.epoch)

    async def play(self, group: Group, ask: Ask) -> Outcome:
        if group.question is None:
            async with self._lane_permits:
                outcome, epoch = await self._play_on_lane(group.name, ask)
        else:
            reply = await ask(group.question, group.prefix)
            score = await asyncio.to_thread(self._grade, group.name, reply)
            outcome, epoch = Outcome(score, score == 1), group.epoch
        self._finished[epoch] += 1
        if self._every and self._finished[epoch] % self._every == 0 and not self._held_out:
            # With a key, only the first worker to ask ends the epoch.
            await asyncio.to_thread(self._curriculum.end_epoch, key=f"rollouts of epoch {epoch}")
        return outcome

    def _grade(self, draw: str, reply: str | None) -> float:
        score = 0.0 if reply is None else self._curriculum.grade(draw, [reply])[0]
        self._curriculum.observe(draw, [score])
        return score

    async def _play_on_lane(self, key: str, ask: Ask) -> tuple[Outcome, int]:
        lanes = self._idle.pop() if self._idle else await asyncio.to_thread(self._open_lane)
        try:
            start = (None, [int(key)]) if self._held_out else ({"group": key}, None)
            await asyncio.to_thread(lanes.reset, *start)
            await self._converse(lanes, ask)
        except BaseException:
            lanes.close()
            raise
        (episode,) = lanes.episodes
        self._idle.append(lanes)
        return Outcome(episode.reward, episode.won, episode.fault), episode.facts.get("epoch", 0)

    async def _converse(self, lanes: AgentLanes, ask: Ask) -> None:
        (episode,) = lanes.episodes
        message = episode.text
        if self._turns > 1:
            message = Dialogue(DEFAULT_PROMPT, lanes.tools, 0, None).ask(Transcript(message, 0))
        while not episode.done and episode.steps < self._turns:
            reply = await ask(message, "")
            if reply is None:
                return
            action = tagged_action(reply)[0] if self._turns > 1 else reply
            await asyncio.to_thread(lanes.step, {0: action})
            message = episode.text

    def _open_lane(self) -> AgentLanes:
        if self._held_out:
            return AgentLanes.held_out(self._curriculum, 1, "truncate")
        return AgentLanes.open(self._curriculum, None, 1, "truncate", {})


# A trainer builds its adapter anew for each rollout, so a process shares one connection.
shared_rollouts = cache(Rollouts)
