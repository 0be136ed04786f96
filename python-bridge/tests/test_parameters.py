"""Curricula over an environment's parameters."""

import asyncio
import json

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from parameter_envs import Hurdles
from support import go_right, hook, refused, stage

import rigline
import rigline.aio
from rigline import Levels, Range

HURDLES = "py:parameter_envs:Hurdles"
COUNT = {"count": Range(1, 40)}
BOTH = {"count": Range(1, 8), "height": Levels([0.5, 2.0, 3.0], via="kwargs")}


def clearing(low, high):
    """A policy that wins exactly when the count of hurdles is from `low` to `high`."""
    return lambda seen: ((seen[:, 1].round() >= low) & (seen[:, 1].round() <= high)).astype(int)


def skilled(skill, random):
    """A policy that wins about half of the episodes with `skill` hurdles, and fails at the end."""

    def act(seen):
        position, count = seen[:, 0].round(), seen[:, 1].round()
        chance = 1 / (1 + (count / skill) ** 6)
        return ((position + 1 < count) | (random.random(len(seen)) < chance)).astype(int)

    return act


def train(envs, policy, steps=100):
    observations, _ = envs.reset(seed=envs.np_random.integers(2**31).item())
    for _ in range(steps):
        observations, *_ = envs.step(policy(observations))


def lanes_of(curriculum):
    envs = curriculum.make_vec(32, autoreset_mode=AutoresetMode.SAME_STEP, on_fault="raise")
    envs.np_random = np.random.default_rng(0)
    return envs


def steps_by_count(curriculum):
    steps = {}
    for lesson in curriculum.lessons:
        count = lesson.parameters["count"]
        steps[count] = steps.get(count, 0) + lesson.weight * count
    return {count: each / sum(steps.values()) for count, each in steps.items()}


def test_values_reach_the_environment_with_their_types_and_default_to_the_targets(rig, name):
    parameters = {
        "count": Range(1, 8),
        "height": Range(-3.0, -10.0, via="kwargs"),
        "shape": Levels([(1, 2), "round"], via="kwargs"),
    }
    curriculum = rig.curriculum(name, HURDLES, parameters=parameters)
    with curriculum.make() as env:
        _, info = env.reset()
        assert info["given"] == "{'options': {'count': 8}, 'height': -10.0, 'shape': 'round'}"
        assert info["rigline"]["parameters"] == {"count": 8, "height": -10.0, "shape": "round"}
        curriculum.set([{"parameters": {"height": -4, "shape": [1, 2]}}])
        _, info = env.reset(options={"other": 1})
        given = {"options": {"other": 1, "count": 8}, "height": -4.0, "shape": (1, 2)}
        assert info["given"] == repr(given)
        with refused("invalid_argument", '"count" is a parameter'):
            env.reset(options={"count": 2})
    before = curriculum.lessons
    curriculum.set(before)
    assert curriculum.lessons == before


def test_a_vector_environment_batches_the_values_and_keeps_copies_to_reuse(rig, name):
    curriculum = rig.curriculum(name, HURDLES, parameters=BOTH)
    curriculum.set([{"parameters": {"count": 2, "height": 0.5}}, {}])
    with curriculum.make_vec(8) as envs:
        for seed in range(10):
            observations, infos = envs.reset(seed=100 * seed)
            values = infos["rigline"]["parameters"]
            assert values["count"].tolist() == observations[:, 1].tolist()
            assert values["height"].tolist() == observations[:, 2].tolist()
    assert set(values["count"]) == {2, 8}
    assert infos["episodes"].mean() > 3


def test_held_out_episodes_use_the_targets(rig, name):
    curriculum = rig.curriculum(name, HURDLES, parameters=BOTH)
    curriculum.set([{"parameters": {"count": 2}}])
    scores = curriculum.evaluate(go_right, episodes=4)
    assert (scores.lessons[0].mean_steps, scores.held_out.mean_steps) == (2, 8)
    assert scores.lessons[0].parameters == {"count": 2, "height": 3.0}


def test_snapshots_chains_and_replays_follow_each_episodes_values(rig, name):
    curriculum = rig.curriculum(name, HURDLES, parameters=BOTH)
    values = [{"count": 5, "height": 0.5}, {"count": 5, "height": 2.0}, {"count": 6, "height": 2.0}]
    curriculum.set(
        [{"wrappers": [stage(1, 1, 1, 1)], "seeds": [7], "parameters": v} for v in values]
    )
    with curriculum.make_vec(8) as envs:
        for seed in range(6):
            observations, infos = envs.reset(seed=100 * seed)
            given = infos["rigline"]["parameters"]
            expected = np.stack([np.full(8, 4), given["count"], given["height"]], axis=1)
            assert observations.tolist() == expected.tolist()
        assert envs.skipped_steps > 0

    chain = {"chain": {"then": [{}]}}
    curriculum.set([{"wrappers": [chain], "parameters": {"count": 1, "height": 0.5}}])
    with curriculum.make(record=True) as env:
        facts = env.reset()[1]["rigline"]
        assert env.step(1)[0].tolist() == [0, 1, 0.5]
        trace = rig.trace(env.step(1)[4]["rigline"]["trace"])
    assert trace["parameters"] == facts["parameters"] == {"count": 1, "height": 0.5}
    assert rig.replay(trace).identical
    with rig.make(HURDLES, wrappers=trace["wrappers"]) as env:
        assert env.reset(seed=facts["seed"])[0].tolist() == [0, 1, 0.5]


@pytest.mark.parametrize("env", [HURDLES, "py:parameter_envs:Unseeded"])
def test_lessons_follow_a_learning_policy_to_the_target_with_no_search(rig, name, env):
    curriculum = rig.curriculum(name, env, parameters=COUNT, max_episode_steps=40)
    random = np.random.default_rng(0)
    with lanes_of(curriculum) as envs:
        for skill in (2, 3, 5, 8, 12, 18):
            for _ in range(2):
                train(envs, skilled(skill, random))
                report = curriculum.end_epoch()
                assert report.cost.search == 0
            near = [
                share
                for n, share in steps_by_count(curriculum).items()
                if skill / 2 <= n <= 2 * skill
            ]
            assert sum(near) > 0.5, (skill, steps_by_count(curriculum))
        assert "seems to ignore" not in curriculum.report(1).diagnosis
        assert all(each.parameters["count"] < 40 for each in report.accepted + report.on_trial)
        for _ in range(6):
            train(envs, skilled(100, random))
            curriculum.end_epoch()
    shares = steps_by_count(curriculum)
    assert shares[40] > 0.7 and shares[1] > 0


def test_easy_values_come_back_when_the_policy_forgets_them(rig, name):
    curriculum = rig.curriculum(name, HURDLES, parameters=COUNT, max_episode_steps=40)
    with lanes_of(curriculum) as envs:
        for _ in range(6):
            train(envs, clearing(1, 40))
            curriculum.end_epoch()
        usual = steps_by_count(curriculum)[1]
        for _ in range(2):
            train(envs, clearing(3, 40))
            curriculum.end_epoch()
    assert steps_by_count(curriculum)[1] > 3 * usual > 0


def test_a_cliff_gets_values_between_and_a_stall_brings_stages_beside_them(rig, name):
    parameters = {"count": Range(1, 40), "height": Levels([1.0, 2.0], via="kwargs")}
    curriculum = rig.curriculum(name, HURDLES, parameters=parameters, max_episode_steps=40)

    def policy(seen):
        return ((seen[:, 1] <= 20) | (seen[:, 1] - seen[:, 0] < 4)).astype(int)

    with lanes_of(curriculum) as envs:
        for _ in range(25):
            train(envs, policy)
            curriculum.end_epoch(policy)
            if any("stage" in each for lesson in curriculum.lessons for each in lesson.wrappers):
                break
    staged = [lesson for lesson in curriculum.lessons if len(lesson.wrappers) > 1]
    assert staged and all(lesson.parameters == {"count": 40, "height": 2.0} for lesson in staged)
    reports = map(curriculum.report, range(1, curriculum.epoch + 1))
    taught = {tuple(each.parameters.values()) for report in reports for each in report.on_trial}
    assert {(1, 1.0), (20, 2.0), (21, 2.0)} <= taught


def test_with_no_trainer_rollouts_find_where_the_policy_stands(rig, name):
    curriculum = rig.curriculum(name, HURDLES, parameters=COUNT, max_episode_steps=40)
    report = curriculum.end_epoch(skilled(10, np.random.default_rng(0)))
    assert report.cost.search == 0 and report.cost.validate > 0
    shares = steps_by_count(curriculum)
    assert sum(share for count, share in shares.items() if 5 <= count <= 20) > 0.5


def test_a_parameter_that_changes_nothing_is_reported(rig, name):
    parameters = {
        "count": Range(1, 9),
        "cuont": Range(1, 9),
        "hieght": Levels([1, 2], via="kwargs"),
    }
    curriculum = rig.curriculum(name, HURDLES, parameters=parameters, max_episode_steps=9)
    notes = curriculum.end_epoch(go_right).diagnosis.notes
    ignored = [note.split('"')[1] for note in notes if "seems to ignore" in note]
    assert ignored == ["cuont", "hieght"]


GROWING = "py:parameter_envs:Growing"


@pytest.mark.parametrize(
    ("env", "parameters", "message"),
    [
        (HURDLES, {"count": Range(3, 3)}, "count: the range from 3 to 3 is empty"),
        (HURDLES, {"count": Range(1, np.nan)}, "two finite numbers"),
        (HURDLES, {"count": Levels([])}, "at least two levels"),
        (HURDLES, {"count": Levels([1, 2, 1])}, "level 1 is listed twice"),
        (HURDLES, {"count": Levels([1, object()])}, "not plain data"),
        (HURDLES, {"count": Range(1, 3, via="kwarg")}, 'count.via.*"kwargs"'),
        (HURDLES, {"count": (1, 3)}, "must be a rigline.Range"),
        (HURDLES, {"_count": Range(1, 3)}, "name cannot"),
        (HURDLES, {"count": Range(0, 3)}, "(?s)with count=0.*must be positive"),
        (HURDLES, {"height": Range(12, 14, via="kwargs")}, "(?s)with height=13.*unlucky"),
        (HURDLES, {"height": Range(11, 13, via="kwargs")}, "(?s)with height=13.*unlucky"),
        (GROWING, {"cels": Range(2, 3, via="kwargs")}, "(?s)with cels=3.*unexpected keyword"),
        (f"{GROWING}InPlace", {"moves": Range(2, 3)}, "(?s)moves=3.*action space became"),
        (GROWING, {"cells": Range(2, 3, via="kwargs")}, "cells=2.*observation space"),
        (GROWING, {"moves": Range(2, 3)}, "(?s)moves=3.*action space became"),
        ("cartpole", {"sutton_barto_reward": Levels([True, False], via="kwargs")}, "Only Python"),
    ],
)
def test_a_bad_parameter_is_refused_and_nothing_is_stored(rig, env, parameters, message):
    with refused("invalid_argument", message):
        rig.curriculum("never made", env, parameters=parameters)
    with refused("not_found"):
        rig.curriculum("never made")


def test_bad_lessons_and_conflicts_are_refused(rig, name):
    curriculum = rig.curriculum(name, HURDLES, parameters=BOTH)
    for values, message in [
        ({"cuont": 2}, 'Did you mean "count"'),
        ({"count": 9}, "an integer from 1 to 8, not 9"),
        ({"count": 2.5}, "an integer from 1 to 8, not 2.5"),
        ({"height": 1}, "no level 1"),
    ]:
        with refused("invalid_argument", message):
            curriculum.set([{"parameters": values}])
    assert curriculum.epoch == 0
    with refused("conflict", "parameters"):
        rig.curriculum(name, parameters=COUNT)
    with refused("invalid_argument", "both env_kwargs and parameters"):
        rig.curriculum(f"{name} 2", HURDLES, parameters=BOTH, env_kwargs={"height": 1})
    with refused("invalid_argument", "has no parameters"):
        rig.curriculum(f"{name} 3", HURDLES).set([{"parameters": {"count": 2}}])
    with refused("invalid_wrappers", r"\[1\]\.contract"):
        curriculum.set([{"wrappers": [*curriculum.lessons[0].wrappers, hook("nothing")]}])


def test_a_curriculum_reopens_and_moves_with_its_parameters(rig, name, tmp_path):
    made = {
        "parameters": BOTH,
        "env_kwargs": {"shape": 1},
        "wrappers": [hook("max_steps", steps=9)],
    }
    with rigline.serve(tmp_path / "data") as first:
        curriculum = first.curriculum(name, Hurdles, **made)
        curriculum.end_epoch(clearing(1, 2))
        lessons = curriculum.lessons
    with rigline.serve(tmp_path / "data") as second:
        curriculum = second.curriculum(name, Hurdles, **made)
        assert curriculum.lessons == lessons and len(lessons) > 1
        file = curriculum.export(tmp_path / "moved.json")
    assert json.loads(file.read_text())["version"] == 2
    assert rig.import_curriculum(file, env=Hurdles).lessons == lessons


def test_an_environment_with_its_own_process_gets_a_new_one_for_new_arguments(rig, name):
    parameters = {"height": Levels([1.0, 2.0], via="kwargs")}
    curriculum = rig.curriculum(name, "py:parameter_envs:OnePerProcess", parameters=parameters)
    with curriculum.make(on_fault="raise") as env:
        for height in (1.0, 2.0):
            curriculum.set([{"parameters": {"height": height}}])
            assert env.reset()[0][2] == height


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_agent_environment_takes_both_kinds_from_asyncio():
    parameters = {"limit": Range(1, 2, via="kwargs"), "word": Levels(["easy", "hard"])}

    async def play():
        async with await rigline.aio.serve() as rig:
            curriculum = await rig.curriculum(
                "c", "py:parameter_envs:Countdown", parameters=parameters
            )
            async with await curriculum.make() as env:
                for limit, word in [(1, "easy"), (2, "hard")]:
                    await curriculum.set([{"parameters": {"limit": limit, "word": word}}])
                    observation, info = await env.reset()
                    assert observation["text"] == f"{limit} {word}"
                    assert info["rigline"]["parameters"] == {"limit": limit, "word": word}
                    assert (await env.step("wait"))[3] == (limit == 1)

    asyncio.run(play())
