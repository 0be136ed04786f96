"""The demonstrations, as a local Minari data set."""

import os
import warnings
from pathlib import Path
from typing import Any

import minari
from minari.data_collector import EpisodeBuffer

from .task import DoorOpen, play_script

DATASET = "metaworld/door-open/scripted-v0"
SEEDS = range(5)


def load_demonstrations(folder: Path) -> Any:
    """Records them first, if the folder does not have them."""
    os.environ["MINARI_DATASETS_PATH"] = str(folder.resolve() / "minari")
    if DATASET not in minari.list_local_datasets():
        with DoorOpen() as env, warnings.catch_warnings():
            # Minari asks for an author and a link, which a local data set does not need.
            warnings.simplefilter("ignore", UserWarning)
            minari.create_dataset_from_buffers(
                DATASET,
                [EpisodeBuffer(**play_script(env, seed)) for seed in SEEDS],
                observation_space=env.observation_space,
                action_space=env.action_space,
            )
    return minari.load_dataset(DATASET)
