"""Reads a Minari data set's episodes as witnesses. It needs no import of Minari."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rigline._arguments import checked_seed, plain_json
from rigline._errors import invalid
from rigline._wire.messages import pb

#: The first observation only explains a loss, so an image, which may be a JPEG, is not sent.
_MAX_OBSERVATION_SIZE = 1000


def is_dataset(value: object) -> bool:
    minari = sys.modules.get("minari")
    return minari is not None and isinstance(value, minari.MinariDataset)


def dataset_witnesses(dataset: Any) -> Iterator[pb.Witness]:
    if len(dataset) == 0:
        raise invalid(f'The data set "{dataset.id}" has no episodes.')
    # Seeds and options are not in the episodes, but in the storage's metadata.
    resets = list(dataset.storage.get_episode_metadata(dataset.episode_indices))
    for episode, reset in zip(dataset.iterate_episodes(), resets, strict=True):
        name = f'episode {episode.id} of the data set "{dataset.id}"'
        options = dict(reset.get("options") or {})
        options.pop("minari_autoseed", None)
        if (seed := reset.get("seed")) is None and "task" not in options:
            raise invalid(
                f"There is no seed for {name}, so it cannot be replayed. Record it with "
                "minari.DataCollector or EpisodeBuffer(seed=), or leave it out with "
                "filter_episodes()."
            )
        start = _row(dataset.observation_space, episode.observations, 0)
        is_small = _size(start) <= _MAX_OBSERVATION_SIZE
        actions = [_row(dataset.action_space, episode.actions, i) for i in range(len(episode))]
        yield pb.Witness(
            seed=None if seed is None else checked_seed(seed),
            actions_json=plain_json(f"the actions of {name}", actions),
            recording=pb.Recording(
                dataset=dataset.id,
                episode=int(episode.id),
                options_json=plain_json(f"the options of {name}", options),
                first_observation_json=plain_json(name, start) if is_small else "",
                total_reward=float(np.sum(episode.rewards, dtype=np.float64)),
            ),
        )


def _row(space: spaces.Space[Any], steps: Any, index: int) -> Any:
    """One step's value. Minari keeps the steps of each part of a Dict or Tuple together."""
    if isinstance(space, spaces.Dict):
        return {key: _row(part, steps[key], index) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return [_row(part, steps[place], index) for place, part in enumerate(space.spaces)]
    return steps[index]


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return int(np.size(value))
