"""The ways to spend a budget."""

from collections.abc import Callable

from . import schedule
from .training import Training


def rigged(training: Training) -> None:
    curriculum = training.curriculum()
    if steps := schedule.round_budget(training.budget):
        training.end_epoch(curriculum, steps)
    training.train(curriculum, rigged=True)


METHODS: dict[str, Callable[[Training], None]] = {
    "plain": Training.train,
    "rigged": rigged,
    "plr": Training.train_with_level_replay,
}
