"""The ways to train. Each is a generator that trains the model, and yields the tokens it used."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from random import Random
from statistics import fmean
from typing import Any

import rigline

from .environment import Problems
from .model import Transformer
from .tasks import TASKS, Task
from .training import GROUP_SIZE, GROUPS, Batch, Learner, grpo

STEPS_IN_AN_EPOCH = 5


@dataclass
class Trial:
    """`epochs` gets what each epoch drew, to show why a curriculum did as it did."""

    task_name: str
    seed: int
    model: Transformer
    epochs: list[dict[str, Any]] = field(default_factory=list)

    @property
    def task(self) -> Task:
        return TASKS[self.task_name]


Training = Generator[int, None, None]


def control(
    trial: Trial, *, levels: bool = False, prefix: bool = False, refill: bool = False
) -> Training:
    """GRPO with no Rigline. It draws levels and the steps of a prefix uniformly, if at all."""
    task, random = trial.task, Random(f"control {trial.seed}")

    def batch() -> Batch:
        problems = [task.problem(_level(task, random, levels), random) for _ in range(GROUPS)]
        prefixes = [
            "".join(each.steps[: random.randrange(len(each.steps))]) if prefix else ""
            for each in problems
        ]

        def reward(groups: list[list[str]]) -> list[list[float]]:
            return [
                [float(task.solves(problem, given + reply)) for reply in replies]
                for problem, given, replies in zip(problems, prefixes, groups, strict=True)
            ]

        return Batch([each.question for each in problems], prefixes, reward)

    yield from grpo(trial.model, task, (batch() for _ in count()), refill)


def supervised(trial: Trial, *, levels: bool = False) -> Training:
    task, random, learner = trial.task, Random(f"control {trial.seed}"), Learner(trial.model)
    while True:
        chosen = [_level(task, random, levels) for _ in range(GROUPS * GROUP_SIZE)]
        yield learner.imitate([task.problem(level, random) for level in chosen])


def _level(task: Task, random: Random, is_uniform: bool) -> int:
    return random.randint(1, task.hard_level) if is_uniform else task.hard_level


def rigged(trial: Trial, *, levels: bool, prefixes: bool) -> Training:
    """GRPO through `draw`, `grade` and `observe`, with every other setting at its default."""
    with rigline.serve() as rig:
        curriculum = rig.curriculum(
            trial.task_name,
            Problems,
            env_kwargs={"name": trial.task_name},
            seed=trial.seed,
            parameters={"level": rigline.Range(1, trial.task.hard_level)} if levels else None,
            scheduler=None if prefixes else {"prefixes": 0},
        )
        yield from grpo(trial.model, trial.task, _drawn_batches(curriculum, trial))


def _drawn_batches(curriculum: rigline.Curriculum, trial: Trial) -> Iterator[Batch]:
    seen: dict[str, list[float]] = {}

    def reward(draws: list[rigline.Draw], groups: list[list[str]]) -> list[list[float]]:
        scores = curriculum.grade(draws, groups)
        curriculum.observe(draws, scores)
        for draw, each in zip(draws, scores, strict=True):
            level = draw.parameters.get("level", trial.task.hard_level)
            seen.setdefault(f"level {level}, prefix {len(draw.prefix)}", []).append(fmean(each))
        return scores

    while True:
        for _ in range(STEPS_IN_AN_EPOCH):
            draws = curriculum.draw(GROUPS)
            questions = [draw.observation["text"] for draw in draws]
            yield Batch(questions, [draw.prefix for draw in draws], partial(reward, draws))
        trial.epochs.append({key: [len(each), round(fmean(each), 2)] for key, each in seen.items()})
        seen.clear()
        curriculum.end_epoch()


def real_trl(trial: Trial, *, epochs: bool) -> Training:
    # Only these arms need TRL, which takes long to import.
    from .with_trl import train

    yield train(trial.model, trial.task, trial.seed, STEPS_IN_AN_EPOCH if epochs else None)


ARMS: dict[str, Callable[[Trial], Training]] = {
    "hard": control,
    "uniform": partial(control, levels=True),
    "dapo": partial(control, refill=True),
    "random-prefix": partial(control, prefix=True),
    "levels": partial(rigged, levels=True, prefixes=False),
    "prefixes": partial(rigged, levels=False, prefixes=True),
    "both": partial(rigged, levels=True, prefixes=True),
    "supervised": supervised,
    "supervised-uniform": partial(supervised, levels=True),
    "trl-hard": partial(real_trl, epochs=False),
    "trl-prefixes": partial(real_trl, epochs=True),
}
