"""A task's training problems as a Rigline environment."""

from collections.abc import Mapping
from random import Random
from typing import Any

from rigline.environment import AgentEnvironment, Reset, Step

from .tasks import TASKS


class Problems(AgentEnvironment):
    step_limit = 1

    def __init__(self, name: str) -> None:
        self._task = TASKS[name]

    def reset(self, seed: int | None, task: str | None, options: Mapping[str, Any]) -> Reset:
        level = options.get("level", self._task.hard_level)
        problem = self._problem = self._task.problem(level, Random(seed))
        self._is_solved = False
        return Reset(problem.question, solution=problem.solution, answer=problem.answer)

    def step(self, action: Any) -> Step:
        self._is_solved = self._task.solves(self._problem, action)
        return Step("", reward=float(self._is_solved), terminated=True)

    def verify(self) -> bool:
        return self._is_solved
