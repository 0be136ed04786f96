"""Keeps in a model where its curriculum stands, so that a saved model can take it back there."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from rigline._client.curriculum import Curriculum
from rigline._errors import RiglineError

# `model.save` stores each of a model's attributes. This one maps a curriculum's name to a Position.
_ATTRIBUTE = "rigline_curricula"


class Position(dict[str, Any]):
    """A curriculum's epoch, and the callback's counts. It is saved as JSON, and loaded as a dict.

    The keys are "epoch" and its "started_at"; the callback's "steps"; the count at which its next
    round is "due"; and the epoch from which wins are "unimitated".
    """

    def note_epoch(self, curriculum: Curriculum) -> None:
        epoch = curriculum._get_epoch(without_lessons=True)
        self.update(epoch=epoch.number, started_at=epoch.started_at)


def attach(model: Any, curriculum: Curriculum, position: Position) -> None:
    setattr(model, _ATTRIBUTE, {**getattr(model, _ATTRIBUTE, {}), curriculum.name: position})


def resume(model: Any, curriculum: Curriculum) -> Position | None:
    """If the model has just been loaded, takes the curriculum back to where it was when saved."""
    saved = getattr(model, _ATTRIBUTE, {}).get(curriculum.name)
    if saved is None or isinstance(saved, Position):
        return None
    if not _is_stored(curriculum, saved):
        warnings.warn(
            f'The model was saved in epoch {saved["epoch"]} of a curriculum "{curriculum.name}" '
            "that this server does not have, so the curriculum goes on from where it is. To resume "
            "it, give rigline.serve the same data= in both runs. Otherwise pass resume=False.",
            RuntimeWarning,
            stacklevel=2,
        )
        return None
    if curriculum.epoch != saved["epoch"]:
        curriculum.rollback(saved["epoch"], with_state=True)
        _restart_episodes(model)
    return Position(saved)


def _is_stored(curriculum: Curriculum, saved: dict[str, Any]) -> bool:
    try:
        epoch = curriculum._get_epoch(saved["epoch"], without_lessons=True)
    except RiglineError as error:
        if error.code != "not_found":
            raise
        return False
    return bool(epoch.started_at == saved["started_at"])


def _restart_episodes(model: Any) -> None:
    """`learn` resets the lanes before any callback runs, so they drew the later epoch's lessons."""
    model._last_obs = model.get_env().reset()
    model._last_episode_starts = np.ones(model.n_envs, bool)
    if (normaliser := model.get_vec_normalize_env()) is not None:
        model._last_original_obs = normaliser.get_original_obs()
