"""Saves demonstrations as a Minari data set. It needs the extra `minari`."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from rigline._arguments import text
from rigline._client.demonstrations import Demonstration
from rigline._errors import RiglineError, invalid
from rigline._trainers.extras import needing

with needing("minari"):
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

__all__ = ["save_dataset"]

_STORABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Text)


def save_dataset(
    demonstrations: Iterable[Demonstration], dataset_id: str, **options: Any
) -> minari.MinariDataset:
    """Saves demonstrations as a local Minari data set, with an episode for each.

    An episode keeps its seed, and a named task as the reset option "task". A wrapper set that it
    was played under is JSON in its metadata, as "rigline_wrappers". Infos are not saved.

    Args:
        demonstrations: From `Curriculum.demonstrations`.
        dataset_id: A new id, such as "lake/wins-v0".
        **options: For `minari.create_dataset_from_buffers`, such as `author`, `description`, or
            `env` for `recover_environment`. Images are lossless unless `jpeg_encoding=True`.

    Returns:
        The data set, which `minari.load_dataset(dataset_id)` also opens.

    Raises:
        RiglineError: `conflict` if the id is taken, or `invalid_argument` for a malformed id, no
            demonstrations, or a space that Minari cannot store.

    Example:
        >>> dataset = rigline.minari.save_dataset(curriculum.demonstrations(), "lake/wins-v0")
    """
    wins = _checked(demonstrations)
    try:
        parse_dataset_id(text("dataset_id", dataset_id))
    except (ValueError, TypeError):
        raise invalid(f'dataset_id must be like "lake/wins-v0", got {dataset_id!r:.200}.') from None
    folder = get_dataset_path(dataset_id)
    if folder.exists():
        problem = f'There is a data set "{dataset_id}" already, in {folder}.'
        raise RiglineError("conflict", f"{problem} Use another name or version.")
    episodes = [_episode(index, win) for index, win in enumerate(wins)]
    defaults = {
        "observation_space": wins[0].observation_space,
        "action_space": wins[0].action_space,
        "algorithm_name": "Rigline",
        "jpeg_encoding": False,
    }
    try:
        dataset = minari.create_dataset_from_buffers(dataset_id, episodes, **defaults | options)
        wrappers = {
            index: {"rigline_wrappers": json.dumps(win.wrappers)}
            for index, win in enumerate(wins)
            if win.wrappers
        }
        dataset.storage.update_episode_metadata(wrappers.values(), wrappers.keys())
    except BaseException:
        # Minari would leave a part of the data set behind, under the id.
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return dataset


def _checked(demonstrations: Iterable[Demonstration]) -> list[Demonstration]:
    wins = list(demonstrations) if np.iterable(demonstrations) else None
    if wins is None or not all(isinstance(win, Demonstration) for win in wins):
        raise invalid(f"Expected curriculum.demonstrations(), got {demonstrations!r:.200}.")
    if not wins:
        raise invalid("There are no demonstrations to save. Run a round, or pass witnesses=.")
    first = wins[0].observation_space, wins[0].action_space
    if any((win.observation_space, win.action_space) != first for win in wins):
        raise invalid("The demonstrations have different spaces. Save each environment's apart.")
    return wins


def _episode(index: int, win: Demonstration) -> EpisodeBuffer:
    is_last = np.arange(len(win)) == len(win) - 1
    observations = [win.observations, win.final_observation]
    return EpisodeBuffer(
        id=index,
        seed=win.seed,
        options=None if win.task is None else {"task": win.task},
        observations=_joined(win.observation_space, observations, "observation"),
        actions=_joined(win.action_space, [win.actions], "action"),
        rewards=win.rewards,
        terminations=is_last & win.terminated,
        truncations=is_last & (not win.terminated),
    )


def _joined(space: spaces.Space[Any], batches: list[Any], name: str) -> Any:
    """Batches end to end, as Minari takes them."""
    if isinstance(space, spaces.Dict):
        return {
            key: _joined(part, [batch[key] for batch in batches], f"{name}.{key}")
            for key, part in space.spaces.items()
        }
    if isinstance(space, spaces.Tuple):
        return tuple(
            _joined(part, [batch[place] for batch in batches], f"{name}.{place}")
            for place, part in enumerate(space.spaces)
        )
    if not isinstance(space, _STORABLE):
        raise invalid(
            f"Minari cannot store the {name}, whose space is {space!r:.200}. "
            "Use the demonstrations as they are, or `rigline export` for an agent's."
        )
    if isinstance(space, spaces.Text):
        return [each for batch in batches for each in batch]
    return np.concatenate(batches)
