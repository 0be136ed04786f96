"""`reasoning_gym:NAME`, or several names with commas between them."""

import json
from collections.abc import Sequence
from random import Random
from typing import Any

from rigline import Range
from rigline._adapters.reasoning.levels import check_fields, levels_of, names_in, top_level
from rigline._adapters.reasoning.problems import Problem, problem_for
from rigline._errors import invalid
from rigline.environment import AgentEnvironment, Reset, Step, Verdict

_INSTRUCTION = "End your reply with only your final answer between <answer> and </answer>."


class ReasoningGym(AgentEnvironment):
    """One question, and one reply. The server passes on the reply's answers in place of the reply.

    Args:
        names: The generators. Each seed stands for a problem of one of them.
        max_level: The hardest level, which is played unless a reset's options name another.
        instruction: The sentence after each question.
        held_out_seeds: Ranges of seeds, as [first, last]. A curriculum passes its own.
        fields: Fields of the generators' configurations, which then are the same at every level.
    """

    # A reply ends the episode. The rest leave room after a blocked reply or a refused tool call.
    step_limit = 4
    takes_whole_reply = True

    def __init__(
        self,
        names: str,
        /,
        max_level: int | None = None,
        instruction: str = _INSTRUCTION,
        held_out_seeds: Sequence[Sequence[int]] = ((1_000_000, 1_999_999),),
        **fields: Any,
    ) -> None:
        if not isinstance(instruction, str):
            raise invalid(f"env_kwargs: instruction must be text, not {instruction!r:.200}.")
        self._names = names_in(names)
        self._max_level = max_level
        self._instruction = instruction
        self._held_out_seeds = held_out_seeds
        self._fields = fields
        self._random = Random()
        self._score = 0.0
        check_fields(self._names, fields)
        if max_level is not None:
            highest = max(len(levels_of(name, fields)) for name in self._names) - 1
            _check_level("max_level", max_level, highest)
        if top := max(top_level(name, fields, max_level) for name in self._names):
            self.default_parameters = {"level": Range(0, top)}
        # A generator that cannot work is refused now, and not in the middle of training.
        for name in self._names:
            problem_for(levels_of(name, fields)[0], 0, is_held_out=False)

    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        is_held_out = seed is not None and any(a <= seed <= b for a, b in self._held_out_seeds)
        if seed is None:
            seed = self._random.getrandbits(63)
        else:
            self._random.seed(seed)
        name = Random(f"generator {seed}").choice(self._names)
        fields = {**self._fields, **options}
        level = self._level_of(name, fields.pop("level", None), fields)
        self._problem: Problem = problem_for(
            levels_of(name, fields)[level], seed, is_held_out=is_held_out
        )
        self._score = 0.0
        return Reset(
            "\n\n".join(filter(None, [self._problem.question.strip(), self._instruction])),
            info={"generator": name, "level": level},
            solution=self._problem.solution,
            answer=self._problem.answer,
        )

    def step(self, action: Any) -> Step:
        # A reply that hedges between answers gets the score of its worst one.
        self._score = min(map(self._problem.best_score, json.loads(action)), default=0.0)
        return Step("Your reply is recorded.", reward=self._score, terminated=True)

    def verify(self) -> Verdict:
        return Verdict(self._score == 1, self._score)

    def _level_of(self, name: str, asked: Any, fields: dict[str, Any]) -> int:
        """A generator with fewer levels than the others stays at its hardest."""
        check_fields(self._names, fields)
        tops = {each: top_level(each, fields, self._max_level) for each in self._names}
        if asked is None:
            return tops[name]
        return min(_check_level("level", asked, max(tops.values())), tops[name])


def _check_level(what: str, level: Any, highest: int) -> int:
    if isinstance(level, bool) or not isinstance(level, int) or not 0 <= level <= highest:
        raise invalid(f"{what} must be a whole number from 0 to {highest}, not {level!r:.200}.")
    return level
