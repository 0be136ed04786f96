"""The problem that a seed stands for, and the score of an answer to it."""

import decimal
import hashlib
import io
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np

from rigline._adapters.reasoning.expressions import evaluates_answers, is_harmless
from rigline._adapters.reasoning.levels import Level
from rigline._errors import invalid

#: One question in this many is for held-out seeds alone, whatever its level.
_HELD_OUT_ONE_IN = 5
_MAX_ATTEMPTS = 120
#: NumPy takes no larger seed, and some generators add to theirs.
_SEED_BITS = 31
#: A few generators make all their problems in advance, in shares of their size.
_DATASET_SIZE = 10
_NO_ANSWER = "?"
_ROUNDING = 1e-9


class Problem:
    def __init__(self, dataset: Any, entry: dict[str, Any]) -> None:
        self._dataset = dataset
        self._entry = entry
        self.question: str = entry["question"]
        #: None where many answers are right, and the generator names none.
        self.answer: str | None = None if entry["answer"] is None else str(entry["answer"])

    @property
    def solution(self) -> str | None:
        """A worked solution if there is one, and otherwise the answer as a reply gives it."""
        if worked := self._entry["metadata"].get("answer_cot"):
            return str(worked)
        # An answer that the question offers, such as True, is given away by its first letter.
        if self.answer is None or self.answer.lower() in self.question.lower():
            return None
        return f"<answer>{self.answer}</answer>"

    def best_score(self, readings: Sequence[str]) -> float:
        """The score of one answer, given the ways in which the reply may mean it."""
        is_one_line = self.answer is not None and "\n" not in self.answer
        best = 0.0
        for reading in readings:
            score = self.score(reading)
            if score == 1:
                return score
            # Verifiers pay a little for any text that holds the answer, as reasoning may.
            if not (is_one_line and "\n" in reading):
                best = max(best, score)
        return best

    def score(self, answer: str) -> float:
        is_run = answer != self.answer and evaluates_answers(self._dataset.__class__)
        if is_run and not is_harmless(answer):
            return 0.0
        try:
            with _contained():
                score = float(self._dataset.score_answer(answer, deepcopy(self._entry)))
        except Exception:
            # Some verifiers raise on an answer that they cannot parse.
            return 0.0
        return 1.0 if score >= 1 - _ROUNDING else max(0.0, score)


@lru_cache(maxsize=512)
def problem_for(level: Level, seed: int, *, is_held_out: bool) -> Problem:
    """Draws until a problem is on the seed's side of the split, and its verifier is sound on it.

    Seeds alone would not keep the sides apart, since many seeds may give the same problem.
    """
    draws = random.Random(seed)
    side = "held-out" if is_held_out else "training"
    why = f"it has too few distinct problems to set {side} ones apart"
    for _ in range(_MAX_ATTEMPTS):
        try:
            problem = _generate(level, draws.getrandbits(_SEED_BITS))
        except Exception as error:
            why = f"it raises {error!r:.200}"
            continue
        if _is_held_out(problem.question) != is_held_out:
            continue
        if problem.answer is not None and problem.score(problem.answer) < 1:
            why = "its verifier does not accept its own answers"
        elif problem.score(_NO_ANSWER) == 1:
            why = "its verifier gives full marks to any answer"
        else:
            return problem
    raise invalid(
        f"The generator {level.name} cannot be used, because {why}. Choose another generator, or "
        f"other settings than {level.config!r:.400}."
    )


def _is_held_out(question: str) -> bool:
    digest = hashlib.sha256(question.encode()).digest()
    return int.from_bytes(digest[:8], "big") % _HELD_OUT_ONE_IN == 0


def _generate(level: Level, index: int) -> Problem:
    # codeio keeps its corpus in its class, so only the dataset that was built last is sound.
    dataset = (_latest_dataset if level.name == "codeio" else _shared_dataset)(level)
    # Some generators draw from the global generators.
    random.seed(index)
    np.random.seed(index)
    with _contained():
        try:
            return Problem(dataset, dataset[index])
        except IndexError:
            dataset = level.dataset(index, _DATASET_SIZE)
            return Problem(dataset, dataset[0])


@lru_cache(maxsize=64)
def _shared_dataset(level: Level) -> Any:
    """Building one may load a corpus, which takes far longer than making a problem."""
    return level.dataset(1, _DATASET_SIZE)


@lru_cache(maxsize=1)
def _latest_dataset(level: Level) -> Any:
    return level.dataset(1, _DATASET_SIZE)


@contextmanager
def _contained() -> Iterator[None]:
    """Some generators print, and one sets the precision of decimals for all the others."""
    with redirect_stdout(io.StringIO()), decimal.localcontext(decimal.DefaultContext):
        yield
