"""Witnesses as demonstrations, and exported lessons."""

import json

import numpy as np
import pytest
from support import CORRIDOR, refused, stage

SMALL = {"held_out_episodes": 0, "max_episode_steps": 12}


def test_a_demonstration_is_the_shortest_whole_win(rig, name):
    detour = [1, 0, 1, 1, 1, 1]
    curriculum = rig.curriculum(
        name, CORRIDOR, wrappers=[stage(1)], tasks=[3], witnesses={3: [*detour, 1]}, **SMALL
    )
    [given] = curriculum.demonstrations()
    assert given.actions.tolist() == [*detour, 1] and given.epoch == 0
    assert given.observations[:, 0].tolist() == [1, 2, 0, 1, 2, 3, 4]

    curriculum.end_epoch("random", max_steps=3000)
    [found] = curriculum.demonstrations(since=1)
    assert (found.task, found.seed, found.wrappers, found.assisted) == (None, 3, [stage(1)], False)
    assert found.observations.dtype == np.float32
    assert found.observations.tolist() == [[1], [2], [3], [4]]
    assert found.actions.tolist() == [1] * 4 and found.rewards.tolist() == [0, 0, 0, 1]
    assert found.final_observation.tolist() == [[5]] and found.terminated
    assert len(found.infos) == 4

    curriculum.end_epoch("random", max_steps=3000)
    assert curriculum.demonstrations(since=2) == []
    assert [len(each) for each in curriculum.demonstrations()] == [4]


def test_a_rollback_with_state_goes_back_to_the_wins_of_then_and_loses_none(rig, name):
    curriculum = rig.curriculum(name, CORRIDOR, tasks=[3], **SMALL)
    first = curriculum.end_epoch("random", max_steps=3000)
    lessons = curriculum.lessons
    assert first.cost.search > 0 and curriculum.rollback(0) == 2
    assert [win.epoch for win in curriculum.demonstrations()] == [1]

    assert curriculum.rollback(0, with_state=True) == 3
    assert curriculum.demonstrations() == []
    curriculum.end_epoch("random", max_steps=3000)
    assert curriculum.rollback(0) == 5
    assert [win.epoch for win in curriculum.demonstrations()] == [4]

    assert curriculum.rollback(1, with_state=True) == 6
    assert [win.epoch for win in curriculum.demonstrations()] == [1]
    assert curriculum.lessons == lessons and curriculum.report(4) is not None


def test_text_is_batched_as_a_vector_env_does_and_a_loss_is_warned_of(rig, name):
    moves = ("combine 13 - 4", "combine 3 * 9", "combine 27 - 3")
    witnesses = {"3-3-4-13": moves, "1-3-6-7": ["done"]}
    with pytest.warns(RuntimeWarning, match="1-3-6-7.* does not win"):
        [found] = rig.curriculum(name, "game24", witnesses=witnesses).demonstrations()
    assert (found.task, found.actions) == ("3-3-4-13", moves)
    assert [len(data["numbers"]) for data in found.observations["data"]] == [4, 3, 2]
    assert isinstance(found.observations["text"], tuple)


def test_set_takes_an_exported_file_of_version_1_only(rig, name, tmp_path):
    curriculum, path = rig.curriculum(name, CORRIDOR), tmp_path / "lessons.json"
    lessons = [{"wrappers": [stage(1)], "seeds": [4], "weight": 0.5}]
    exported = {"format": "rigline.lessons", "version": 1, "env": CORRIDOR, "lessons": lessons}
    path.write_text(json.dumps(exported), encoding="utf-8-sig")
    assert curriculum.set(path) == 1
    assert [(each.wrappers, each.weight) for each in curriculum.lessons] == [([stage(1)], 0.5)]
    path.write_text(json.dumps({**exported, "version": 2}))
    with refused("invalid_argument", "version 2"):
        curriculum.set(path)
