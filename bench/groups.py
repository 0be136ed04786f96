"""Does a curriculum leave fewer groups with equal rewards than uniform sampling does?

A scripted player of mixed ability plays groups of game24 episodes, before and after some rounds
of the rigger with its default settings. The player does not learn, so only the draw changes.
"""

import argparse
import json
import random
import re
import zlib
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import permutations

import rigline
from rigline.verl import GroupCounts, Manager

# The chance of playing each move well, on each third of the puzzles. Otherwise it plays at random.
ABILITIES = (1.0, 0.6, 0.0)

Numbers = tuple[Fraction, ...]


@cache
def moves(numbers: Numbers) -> list[tuple[str, Numbers]]:
    found = {}
    for (i, left), (j, right) in permutations(enumerate(numbers), 2):
        rest = [number for k, number in enumerate(numbers) if k not in (i, j)]
        results = {"+": left + right, "-": left - right, "*": left * right}
        for operator, result in (results | ({"/": left / right} if right else {})).items():
            found[f"combine {left} {operator} {right}"] = tuple(sorted([*rest, result]))
    return list(found.items())


@cache
def can_win(numbers: Numbers) -> bool:
    return numbers == (Fraction(24),) or any(can_win(after) for _, after in moves(numbers))


class Player:
    """Reads the prompts that a language model would, and replies as one."""

    def __init__(self, seed: int, abilities: Sequence[float] = ABILITIES) -> None:
        self._random = random.Random(seed)
        self._abilities = abilities

    def __call__(self, prompts: list[str]) -> list[str]:
        return [f"<action>{self.move(prompt)}</action>" for prompt in prompts]

    def move(self, text: str) -> str:
        cards = re.findall(r"make 24 from (.*) with", text)
        left = re.findall(r"Numbers left: (.*)", text)
        try:
            options = moves(tuple(sorted(map(Fraction, left[-1].split(", ")))))
            ability = self._abilities[zlib.crc32(cards[-1].encode()) % len(self._abilities)]
        except (IndexError, ValueError):  # A lesson may hide part of the text.
            return "done"
        if self._random.random() < ability:
            options = [option for option in options if can_win(option[1])] or options
        return self._random.choice(options)[0] if options else "done"


def play(manager: Manager, player: Player) -> GroupCounts:
    observations, _ = manager.reset()
    while not all(episode.done for episode in manager.episodes):
        playing = zip(observations["text"], manager.episodes, strict=True)
        observations = manager.step(["" if e.done else player([text])[0] for text, e in playing])[0]
    manager.success_evaluator()
    return manager.groups


def measure(
    rig: rigline.Client,
    seed: int,
    groups: int,
    size: int,
    rounds: int,
) -> list[GroupCounts]:
    """The counts under uniform sampling, and then after each round."""
    curriculum = rig.curriculum(f"groups-{seed}-{size}", "game24", seed=seed)
    player = Player(seed)
    with Manager(curriculum, groups=groups, group_size=size, tools=False) as manager:
        counts = [play(manager, player)]
        for _ in range(rounds):
            curriculum.end_epoch(manager.policy(player))
            counts.append(play(manager, player))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--size", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with rigline.serve() as rig:
        for seed in arguments.seeds:
            sizes = arguments.groups, arguments.size, arguments.rounds
            for done, counts in enumerate(measure(rig, seed, *sizes)):
                print(json.dumps({"seed": seed, "rounds": done, **counts.shares()}), flush=True)


if __name__ == "__main__":
    main()
