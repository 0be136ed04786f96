"""Writes the files through which verl finds a curriculum."""

from __future__ import annotations

import json
import os
from pathlib import Path

from rigline._arguments import integer, text
from rigline._client.curriculum import Curriculum
from rigline._errors import invalid
from rigline._output import write_output
from rigline._trainers.agent_lanes import AgentLanes
from rigline._trainers.rollouts import DEFAULT_EVERY


def configure(
    curriculum: Curriculum,
    address: str,
    folder: str | os.PathLike[str],
    *,
    turns: int = 1,
    every: int = DEFAULT_EVERY,
    rows: int = 16_384,
    held_out_rows: int = 256,
) -> list[str]:
    """Makes verl train on a curriculum, and validate on its held-out tasks.

    Args:
        curriculum: A curriculum on an agent environment.
        address: Where verl's workers reach its server. They read a token from `RIGLINE_TOKEN`.
        folder: Where to write the agent loop's config and two datasets.
        turns: The most replies in an episode. With 1, a lesson's prefix starts the reply.
        every: An epoch ends once a worker has finished this many of its rollouts, or never with 0.
        rows: The rows of the training set. Each use of one draws a new task.
        held_out_rows: The rows of the validation set. With 0, give verl a set of your own.

    Returns:
        The arguments to add to verl's command line.

    Raises:
        RiglineError: `invalid_argument` if rows are to be held out, but no tasks are.

    Example:
        >>> puzzles = rig.curriculum("puzzles", "game24")
        >>> arguments = rigline.verl.configure(puzzles, rig.address, "runs/verl", turns=3)
    """
    if not isinstance(curriculum, Curriculum):
        raise invalid(f"Expected a curriculum, got {curriculum!r:.200}.")
    loop = {
        "_target_": "rigline.verl._loop.AgentLoop",
        "address": text("address", address),
        "curriculum": curriculum.name,
        "turns": integer("turns", turns),
        "every": integer("every", every, 0),
    }
    # verl does not tell a loop whether it validates, so each dataset names a loop of its own.
    loops = [
        loop | {"name": "rigline", "held_out": False},
        loop | {"name": "rigline_held_out", "held_out": True},
    ]
    files = {
        "actor_rollout_ref.rollout.agent.agent_loop_config_path": ("loops.yaml", json.dumps(loops)),
        "data.train_files": ("train.jsonl", _dataset("rigline", integer("rows", rows))),
    }
    if integer("held_out_rows", held_out_rows, 0):
        # This fails now if no tasks are held out, and not once verl has loaded its models.
        AgentLanes.held_out(curriculum, 1, "raise").close()
        files["data.val_files"] = "held_out.jsonl", _dataset("rigline_held_out", held_out_rows)
    home = Path(folder).resolve()
    for name, content in files.values():
        write_output(home / name, content.encode(), "file for verl", make_folder=True)
    return [
        f"{key}={json.dumps(str(home / name), ensure_ascii=False)}"
        for key, (name, _) in files.items()
    ]


def _dataset(loop: str, rows: int) -> str:
    row = {
        "agent_name": loop,
        "data_source": loop,
        "prompt": [{"role": "user", "content": "The curriculum draws this task."}],
        "reward_model": {"style": "rule", "ground_truth": ""},
    }
    return "".join(f"{json.dumps(row | {'extra_info': {'index': i}})}\n" for i in range(rows))
