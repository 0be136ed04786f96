import numpy as np
import pytest

import rigline

FEW = {"tasks_per_round": 2, "baseline_rollouts": 1, "held_out_episodes": 0}


def balance(observations):
    return (observations @ np.array([0.1, 0.5, 10, 2]) > 0).astype(int)


def test_an_objective_chooses_the_family_and_is_kept_on_reopening(rig, request):
    name, designer = request.node.name, rigline.SearchDesigner(objective="noise", band=(0.1, 0.9))
    source = {"env": "gym:CartPole-v1", "env_kwargs": {"max_episode_steps": 40}}
    rig.curriculum(name, **source, designer=designer, **FEW)
    report = rig.curriculum(name, **source, designer="search").end_epoch(balance)
    [lesson] = report.accepted
    assert lesson.wrappers[0]["contract"]["use"] == "observation_noise"
    assert "from 0.1 to 0.9" in lesson.reason

    curriculum = rig.curriculum(name, **source, designer=rigline.SearchDesigner(harder=False))
    report = curriculum.end_epoch(balance)
    assert (report.diagnosis.kinds, report.accepted, report.rejected) == (["mastered"], [], [])


def test_a_habit_arrives_with_its_kind_and_steps(rig, request):
    curriculum = rig.curriculum(request.node.name, "household", **FEW)
    report = curriculum.end_epoch(lambda seen: ["done"] * len(seen["text"]), max_steps=600)
    flaw = report.diagnosis.flaws[0]
    assert "stops_early" in report.diagnosis.kinds
    cited = [(each.episode, each.step, each.action) for each in flaw.citations]
    assert (flaw.kind, cited) == ("stops_early", [(1, 1, "done")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "nosie"}, r'"nosie".*"noise".*never_tries.*detour'),
        ({"objective": 3}, "objective must be"),
        ({"harder": "no"}, "True or False"),
        ({"objective": "noise", "harder": False}, "turned off"),
    ],
)
def test_bad_options_are_refused(rig, request, options, message):
    with pytest.raises(rigline.RiglineError, match=message):
        rig.curriculum(request.node.name, "cartpole", designer=rigline.SearchDesigner(**options))
