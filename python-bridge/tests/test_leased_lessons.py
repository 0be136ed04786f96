"""Workers start Stages and keep deadlines under a lease, with the server's own results."""

import hashlib

import numpy as np
import pytest
from lease_envs import Trail
from lease_support import facts, get_a_lease, play_both
from support import hook, stage

import rigline
from rigline._stepping.direct_steps import DirectSteps

DICE, TRAIL = "py:lease_envs:Dice", "py:lease_envs:Trail"
MODES = ["NextStep", "SameStep"]
LANES = 5


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leased-lessons")
    (folder / "config.yaml").write_text("workers: 2")
    with rigline.serve(config=folder / "config.yaml") as client:
        yield client


@pytest.fixture(scope="module")
def sampling_rig(tmp_path_factory):
    """Only a server that has a data folder or a dashboard takes sample episodes."""
    with rigline.serve(tmp_path_factory.mktemp("samples")) as client:
        yield client


@pytest.fixture
def direct(monkeypatch):
    """The messages of the steps that the workers finish by themselves."""
    results, messages = DirectSteps.results, []

    def keep(self):
        arrays, steps = results(self)
        messages.append(steps)
        return arrays, steps

    monkeypatch.setattr(DirectSteps, "results", keep)
    return messages


def lesson(length, seed, deadline=None, is_checked=True):
    """A start on the trail, in the form that the rigger writes."""
    trail = Trail()
    observation = trail.reset(seed=seed)[0]
    for _ in range(length):
        observation = trail.step(1)[0]
    options = {"actions": [1] * length, "seed": seed}
    if is_checked:
        options["reaches"] = hashlib.sha256(observation.tobytes()).hexdigest()[:16]
    limits = [hook("max_steps", steps=deadline)] if deadline else []
    return {"wrappers": [{"stage": options}, *limits], "seeds": [seed]}


LESSONS = [
    lesson(0, 1, deadline=9),
    lesson(1, 2, deadline=1),
    lesson(3, 3, deadline=6),
    lesson(18, 3, deadline=4),
    lesson(19, 4),
    {"wrappers": [stage(0, 1, 0), hook("max_steps", steps=30), hook("max_steps", steps=5)]},
]


def twins(rig, name, lessons, mode, env=TRAIL, **options):
    curricula = [rig.curriculum(f"{name}-{i}", env=env, seed=0, **options) for i in range(2)]
    for each in curricula:
        each.set(lessons)
    return curricula, [each.make_vec(LANES, autoreset_mode=mode) for each in curricula]


@pytest.mark.parametrize("mode", MODES)
def test_lessons_are_played_and_counted_as_on_the_server(rig, name, direct, mode):
    curricula, envs = twins(rig, name, LESSONS, mode)
    results = play_both(*envs, 500)
    assert set(facts(results, "success")) == {False, True}
    started = {each for steps in direct for each in steps.starts.wrapper_sets}
    assert started == set(facts(results, "wrapper_set"))
    assert sum(steps.skipped_steps for steps in direct) > 0
    reports = [each.end_epoch(max_steps=300) for each in curricula]
    assert (reports[0].mix, reports[0].cost) == (reports[1].mix, reports[1].cost)
    assert curricula[0].lessons == curricula[1].lessons


@pytest.mark.parametrize("mode", MODES)
def test_the_counts_are_the_steps_really_simulated(rig, name, direct, mode):
    """A hook's lesson must start on the server, so leases often end in the middle of a step."""
    curriculum = rig.curriculum(name, env=TRAIL, seed=0)
    penalised = {"wrappers": [hook("step_penalty", penalty=1), hook("max_steps", steps=1)]}
    curriculum.set([*LESSONS, penalised | {"weight": 0.1}])
    with curriculum.make_vec(LANES, autoreset_mode=mode) as envs:
        envs.reset(seed=0)
        played, waiting = 0, np.zeros(LANES, bool)
        for _ in range(600):
            played += LANES - waiting.sum()
            _, _, terminated, truncated, _ = envs.step([0] * LANES)
            waiting = (terminated | truncated) & (mode == "NextStep")
        assert sum(steps.skipped_steps for steps in direct) > 0
        assert sum(envs.get_attr("total")) == played + envs.replayed_steps


@pytest.mark.parametrize("mode", MODES)
def test_a_step_that_the_server_finishes_reseeds_once(rig, name, direct, mode):
    penalised = {"wrappers": [hook("step_penalty", penalty=1), hook("max_steps", steps=1)]}
    lessons = [lesson(3, 3, deadline=2), penalised | {"weight": 0.03}]
    play_both(*twins(rig, name, lessons, mode)[1], 500)
    assert sum(steps.skipped_steps for steps in direct) > 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("trouble", "is_checked", "cause"),
    [
        ("raises", True, "The bridge is down"),
        ("ends", False, "ends the episode"),
        ("differs", True, "should reach the observation"),
        ("differs", False, None),
    ],
)
def test_a_stage_that_goes_wrong(rig, name, direct, mode, trouble, is_checked, cause):
    lessons = [lesson(3, 3, 4, is_checked), {"wrappers": [hook("max_steps", steps=2)], "weight": 9}]
    envs = twins(rig, name, lessons, mode, env_kwargs={"trouble": trouble, "breaks_at": 60})[1]
    results = play_both(*envs, 220)
    assert sum(steps.skipped_steps for steps in direct) > 0
    faults = facts(results, "fault")
    assert any(cause in each for each in faults) if cause else not faults


@pytest.mark.parametrize(
    ("success", "key", "values", "verdicts"),
    [
        ("truncated", None, (), {False, True}),
        ({"return_at_least": -9}, None, (), {False, True}),
        (None, None, (), {False}),
        (None, "success", [False] * 9 + [True, None], {False, True}),
        (None, "is_success", [True, None, [1]], {False, True}),
        ({"info": "misspelt", "at": "any"}, "a", [1], {False}),
    ],
)
def test_verdicts_at_a_deadline(rig, direct, success, key, values, verdicts):
    options = {"success": success, "env_kwargs": {"key": key, "values": values}}
    wrappers = [hook("max_steps", steps=7)]
    results = play_both(*(rig.make_vec(DICE, LANES, wrappers=wrappers, **options) for _ in "ab"))
    assert set(facts(results, "success")) == verdicts
    assert any(steps.ends.rows for steps in direct)


@pytest.mark.parametrize("env", ["gym:FrozenLake8x8-v1", "gym:MiniGrid-DoorKey-5x5-v0"])
def test_the_rigger_s_own_lessons(rig, name, direct, env):
    curricula = [rig.curriculum(f"{name}-{i}", env=env, seed=0) for i in range(2)]

    def between(step):
        if step == 20:
            for each in curricula:
                each.end_epoch(max_steps=8000)

    play_both(*(each.make_vec(LANES) for each in curricula), 700, between)
    assert sum(steps.skipped_steps for steps in direct) > 0


def test_equal_own_snapshots_may_hide_other_generators(rig, name):
    parameters = {"winds": rigline.Range(0, 1, via="kwargs")}
    curriculum = rig.curriculum(name, env="py:lease_envs:Windy", seed=0, parameters=parameters)
    calm, windy = (lesson(3, 3, deadline=1) | {"parameters": {"winds": each}} for each in (0, 1))
    with curriculum.make_vec(1, autoreset_mode="SameStep") as envs:
        for each in (calm, windy):
            curriculum.set([each])
            envs.reset(seed=0)
            rewards = [envs.step([0])[1].item() for _ in range(12)]
    assert len(set(rewards)) == len(rewards)


def test_a_lease_holds_few_long_replays(rig):
    wrappers = [stage(*[[0.5] * 2**14] * 8), hook("max_steps", steps=1)]
    with rig.make_vec(
        "py:lease_envs:Wide", 1, wrappers=wrappers, autoreset_mode="SameStep"
    ) as envs:
        envs.reset(seed=0)
        held = []
        for _ in range(80):
            envs.step(np.zeros(envs.action_space.shape, np.float32))
            held.append(sum(envs._lanes._direct._lease.replayed_steps))
    assert 0 < max(held) * 2**16 <= 8 << 20


def test_a_stage_too_long_for_a_sample_does_not_wait_for_one(sampling_rig, name, direct):
    curriculum = sampling_rig.curriculum(name, env="py:lease_envs:Endless", seed=0)
    curriculum.set([lesson(1000, 1, deadline=8)])
    with curriculum.make_vec(1) as envs:
        envs.reset(seed=0)
        for _ in range(200):
            envs.step([0])
    assert sum(steps.skipped_steps for steps in direct) > 0


def test_a_sample_that_falls_due_under_a_lease_starts_no_episode_twice(sampling_rig, name):
    """The first epoch uses up the allowance of samples, which gains one in each two seconds."""
    curriculum = sampling_rig.curriculum(name, env="py:lease_envs:Slippery", seed=0)
    with curriculum.make_vec(2, autoreset_mode="SameStep") as envs:
        for _ in range(2):
            curriculum.set([lesson(1, seed, deadline=1) for seed in range(8)])
            envs.reset(seed=0)
            for _ in range(40):
                envs.step([1, 1])
        before, replayed = envs.get_attr("total")[0], envs.replayed_steps
        get_a_lease(envs, [1, 1])
        with pytest.warns(rigline.FaultWarning, match="It slipped"):
            envs.step([1, 0])
        steps = (envs.replayed_steps - replayed) // 2
        assert envs.get_attr("total")[0] - before == 2 * steps
