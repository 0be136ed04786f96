"""The problems. Each task has levels from 1 up, and its last level is the hard one."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from random import Random


@dataclass(frozen=True)
class Problem:
    """Its solution is its steps, joined. The last step states the answer."""

    question: str
    steps: tuple[str, ...]
    answer: str

    @property
    def solution(self) -> str:
        return "".join(self.steps)


@dataclass(frozen=True)
class Task:
    make: Callable[[int, Random], Problem]
    read_answer: Callable[[str], str]
    hard_level: int
    # The warm start draws level n, up to `warm_levels`, with the weight `warm_ratio` ** n.
    warm_steps: int
    warm_levels: int
    warm_ratio: float
    # The most tokens in a reply, its prefix included.
    reply_tokens: int
    budget: int

    def problem(self, level: int, random: Random, held_out: bool = False) -> Problem:
        """A tenth of the hard problems are held out. The easiest levels are too small to split."""
        while True:
            problem = self.make(level, random)
            is_held_out = zlib.crc32(problem.question.encode()) % 10 == 0
            if level != self.hard_level or is_held_out == held_out:
                return problem

    def solves(self, problem: Problem, reply: str) -> bool:
        return self.read_answer(reply) == problem.answer


def reversal(level: int, random: Random) -> Problem:
    digits = "".join(random.choices("0123456789", k=level))
    return Problem(digits, tuple(reversed(digits)), digits[::-1])


def addition(level: int, random: Random) -> Problem:
    """The solution has a line for each running total, as in "8", "10", "#14" for 3+5+2+4."""
    terms = [random.randint(1, 5) for _ in range(level + 1)]
    *totals, answer = list(accumulate(terms))[1:]
    steps = (*(f"{total}\n" for total in totals), f"#{answer}")
    return Problem("+".join(map(str, terms)), steps, str(answer))


TASKS = {
    "reverse": Task(
        reversal,
        lambda reply: reply,
        hard_level=10,
        warm_steps=400,
        warm_levels=12,
        warm_ratio=0.55,
        reply_tokens=13,
        budget=1_000_000,
    ),
    "sum": Task(
        addition,
        lambda reply: reply.partition("#")[2],
        hard_level=7,
        warm_steps=800,
        warm_levels=8,
        warm_ratio=0.55,
        reply_tokens=26,
        budget=1_000_000,
    ),
}
