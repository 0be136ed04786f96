"""The ways to spend a budget."""

from collections.abc import Callable

import numpy as np

import rigline

from .training import Training

WITNESSES, SMALLEST_SEARCH, MOST_SEARCH_SHARE, PLAIN_SHARE = 16, 5_000, 0.5, 0.15
# These controls use only the rigger's search, so they pay for as few rollouts as it allows.
SEARCH_ONLY = {"baseline_rollouts": 1, "validation_rollouts": 2, "protocol": "five_and_five"}


def rigged(training: Training) -> None:
    curriculum = training.curriculum()
    if steps := training.round_budget:
        training.end_epoch(curriculum, steps)
    training.train(curriculum, rigged=True)


def cloning(training: Training) -> None:
    clone(training, search(training, training.curriculum(**SEARCH_ONLY)))
    training.train()


def cloning_and_rigged(training: Training) -> None:
    curriculum = training.curriculum()
    clone(training, search(training, curriculum))
    # The lessons so far were chosen for the policy as it was before cloning.
    if steps := training.round_budget:
        training.end_epoch(curriculum, steps)
    training.train(curriculum, rigged=True)


def uniform(training: Training) -> None:
    """Every witness is as likely as any other, and so is every start along it."""
    curriculum = training.curriculum(**SEARCH_ONLY)
    wins = search(training, curriculum)
    lessons = [{"wrappers": [], "weight": PLAIN_SHARE}]
    for win in wins:
        weight = (1 - PLAIN_SHARE) / len(wins) / len(win)
        for start in range(len(win)):
            stage = [{"stage": {"actions": win.actions[:start].tolist()}}] if start else []
            lessons.append({"wrappers": stage, "seeds": [win.seed], "weight": weight})
    curriculum.set(lessons)
    # The server starts the first Stage twice, to see that it replays. That Stage has one action.
    training.cost["replay_check"] += 2 * any(lesson["wrappers"] for lesson in lessons)
    training.train(curriculum)


def search(training: Training, curriculum: rigline.Curriculum) -> list[rigline.Demonstration]:
    """Runs rounds until there are enough witnesses, or their share of the budget is spent."""
    wins: dict[int | None, rigline.Demonstration] = {}
    allowed = int(MOST_SEARCH_SHARE * training.budget)
    while len(wins) < WITNESSES and (left := allowed - training.steps) >= SMALLEST_SEARCH:
        training.end_epoch(curriculum, left)
        found = curriculum.demonstrations(since=curriculum.epoch)
        training.cost["demonstrations"] += sum(map(len, found))
        wins |= {win.seed: win for win in found}
        if not found:
            break
    training.witnesses = len(wins)
    return list(wins.values())


def clone(training: Training, wins: list[rigline.Demonstration]) -> None:
    if wins:
        codes = [training.learner.network.codes(win.observations) for win in wins]
        training.learner.clone(np.concatenate(codes), np.concatenate([win.actions for win in wins]))


METHODS: dict[str, Callable[[Training], None]] = {
    "plain": Training.train,
    "rigged": rigged,
    "cloning": cloning,
    "cloning+rigged": cloning_and_rigged,
    "uniform": uniform,
    "plr": Training.train_with_level_replay,
}
