"""`call`, `get_attr` and `set_attr`, and what a change through them must not leave stale."""

import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
from base64 import b64encode
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from member_envs import wrapped_track
from support import (
    ROOT,
    assert_same,
    eventually,
    go_right,
    is_running,
    public_server,
    refused,
    stage,
)

import rigline
import rigline.aio
from rigline._errors import ConnectionLost
from rigline._wire.messages import pb

TRACK = "py:member_envs:wrapped_track"
GOALS = np.zeros((256, 3), np.float32), np.eye(256, 3, dtype=np.float32)
INFOS = np.array([{"penalty": index % 2, "seen": np.ones(2)} for index in range(256)])


def positions(result):
    return result[0].ravel().tolist()


def test_members_behave_as_on_a_sync_vector_env(rig):
    def use(envs):
        yield envs.get_attr("speed")
        envs.set_attr("speed", [2, 3, 4])
        envs.reset(seed=0)
        yield envs.step([1, 1, 1])[0]
        yield envs.call("speed_up", by=2)
        yield envs.call("distance", 10)
        yield envs.call("compute_reward", *GOALS, INFOS)
        envs.set_attr("label", Fraction(1, 3))
        yield envs.get_attr("label")
        yield envs.get_attr("_max_episode_steps")
        yield envs.step([1, 0, 1])[0]
        with pytest.raises(AttributeError, match="sped"):
            envs.get_attr("sped")
        with pytest.raises(ValueError, match="3"):
            envs.set_attr("speed", [1, 2])

    with rig.make_vec(TRACK, 3) as envs:
        assert_same(list(use(envs)), list(use(gymnasium.vector.SyncVectorEnv([wrapped_track] * 3))))
        envs.set_attr("speed", [7, 8], lanes=[2, 0])
        assert envs.call_lanes([2, 1], "speed_up") == (8, 6)
        assert envs.has_attr("refuse") and not envs.has_attr("sped")


def test_bad_uses_name_their_cause_and_keep_the_episode(rig):
    with rig.make_vec(TRACK, 2) as envs:
        envs.reset(seed=0)
        envs.step([1, 1])
        with refused("fault", "ValueError: no such level"):
            envs.call("refuse")
        with refused("invalid_argument", "vector environment itself"):
            envs.call("step", 1)
        with refused("invalid_argument", "cannot be pickled"):
            envs.set_attr("speed", (number for number in range(3)))
        assert positions(envs.step([1, 1])) == [2, 2]
        with refused("invalid_argument", "changed the environment's spaces"):
            envs.call("widen")
        envs.reset(seed=0)
        assert envs.get_attr("action_space") == (envs.single_action_space,) * 2
    with rig.make_vec("cartpole", 2) as envs, pytest.raises(AttributeError, match="Python"):
        envs.get_attr("gravity")


def warm_up(envs):
    """Resets until Stages start from snapshots, and returns the positions."""
    for _ in range(4):
        envs.reset(seed=[0] * envs.num_envs)
    before = envs.skipped_steps
    reached = positions(envs.reset(seed=[0] * envs.num_envs))
    assert envs.skipped_steps > before
    return reached


def test_no_snapshot_outlives_a_change(rig):
    with rig.make_vec(TRACK, 2, wrappers=[stage(*[1] * 10)]) as envs:
        assert warm_up(envs) == [10, 10]
        envs.set_attr("speed", [2, 1])
        assert positions(envs.reset(seed=[0, 0])) == [20, 10]
        assert warm_up(envs) == [20, 10]
        envs.call_lanes([1], "speed_up", 2)
        assert warm_up(envs) == [20, 30]
        # No observation shows this change, so only the snapshot's key can tell.
        envs.call("set_goal", 45)
        warm_up(envs)
        assert envs.get_attr("goal") == (45, 45)


def test_reading_keeps_the_snapshots(rig):
    with rig.make_vec(TRACK, 1, wrappers=[stage(*[1] * 10)]) as envs:
        envs.call("set_goal", 50)
        warm_up(envs)
        envs.call("compute_reward", *GOALS, INFOS)
        envs.call("distance")
        envs.get_attr("settings")
        envs.call("set_goal", 50)
        before = envs.skipped_steps
        envs.reset(seed=0)
        assert envs.skipped_steps == before + 9


def play_recorded(rig, envs, between=lambda: None):
    envs.reset(seed=0)
    envs.step([1])
    between()
    while not (step := envs.step([1]))[2][0]:
        pass
    return rig.trace(step[4]["rigline"]["trace"][0])


@pytest.mark.parametrize("method", ["set_bonus", "set_record", "set_wind"])
def test_a_change_is_seen_in_nested_class_and_module_variables(rig, method):
    with rig.make_vec(TRACK, 1, record=True) as envs:
        envs.call(method, int.from_bytes(os.urandom(4), "big"))
        assert [change["name"] for change in play_recorded(rig, envs)["changes"]] == [method]


SHARED_TRACK = "py:member_envs:SharedTrack"


@pytest.mark.parametrize("call", [("set_gear", 2), ("set_wind", 1)])
def test_a_change_to_shared_state_does_not_reach_later_held_out_scores(rig, name, call):
    curriculum = rig.curriculum(name, SHARED_TRACK, max_episode_steps=40)
    with curriculum.make_vec(1) as envs, pytest.warns(match="on these lanes only"):
        envs.call(*call)
    assert curriculum.evaluate(go_right, episodes=4).held_out.success_rate == 0


@pytest.mark.parametrize("lanes", [None, [0]])
def test_a_change_to_shared_state_leaves_no_stale_snapshot_on_other_lanes(tmp_path, lanes):
    (config := tmp_path / "config.yaml").write_text("workers: 1")
    wrappers = [stage(*[1] * 10)]
    with (
        rigline.serve(config=config) as rig,
        rig.make_vec(SHARED_TRACK, 2, wrappers=wrappers) as envs,
    ):
        warm_up(envs)
        # No observation shows this change, so only the snapshot's key can tell.
        envs.call_lanes(lanes, "set_friction", 2)
        envs.reset(seed=[0, 0])
        assert envs.get_attr("wear") == (20, 20)
        warm_up(envs)
        assert envs.get_attr("wear") == (20, 20)


def test_a_change_to_shared_state_is_in_the_trace_of_every_lane_that_made_it(tmp_path):
    (config := tmp_path / "config.yaml").write_text("workers: 1")
    with rigline.serve(config=config) as rig:
        with rig.make_vec(SHARED_TRACK, 2, record=True, max_episode_steps=1) as envs:
            envs.call("set_gear", 2)
            envs.reset(seed=0)
            traces = envs.step([1, 1])[4]["rigline"]["trace"]
        assert [rig.replay(trace).identical for trace in traces] == [True, True]


def test_a_recorded_episode_replays_with_its_changes(rig, tmp_path):
    with rig.make_vec(TRACK, 1, record=True) as envs:
        assert "changes" not in play_recorded(rig, envs)
        for speed in range(2, 6):
            envs.set_attr("speed", speed)
        first = play_recorded(rig, envs, lambda: envs.call("jump", 40))
        second = play_recorded(rig, envs)
    assert [change["value"] for change in first["changes"]] == ["5"]
    assert (len(first["steps"]), len(second["steps"])) == (5, 12)
    assert rig.replay(first).identical and rig.replay(second).identical
    assert not rig.replay({**second, "changes": []}).identical

    (file := tmp_path / "trace.json").write_text(json.dumps(first))
    command = ["node", ROOT / "bin/rigline.js", "replay", file, "--python", sys.executable]
    command += ["--quiet", "--env", TRACK, "--member", "speed"]
    options = {"capture_output": True, "text": True, "cwd": ROOT / "python-bridge/tests"}
    assert '"jump"' in subprocess.run(command, check=False, **options).stderr
    assert "identical" in subprocess.run([*command, "jump"], check=True, **options).stdout


def pickled_call(marker):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    body = {"repr": "x", "pickle": b64encode(pickle.dumps(MakesAFolder())).decode()}
    return json.dumps({"$object": body})


def test_a_trace_is_never_unpickled(rig, tmp_path):
    with rig.make_vec(TRACK, 1, record=True) as envs:
        trace = play_recorded(rig, envs)
    change = {"name": "speed", "use": "set", "value": pickled_call(tmp_path / "ran")}
    with refused("fault", "pickled object"):
        rig.replay({**trace, "changes": [change]})
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore::rigline.FaultWarning")
def test_a_new_copy_repeats_the_changes(rig):
    with rig.make_vec(TRACK, 1) as envs:
        envs.set_attr("speed", 2)
        envs.reset(seed=0)
        envs.call("speed_up")
        envs.call("jump", -1)
        assert "off the track" in envs.step([1])[4]["rigline"]["fault"][0]
        envs.step([1])
        assert positions(envs.step([1])) == [3]

        (pid,) = envs.call("pid")
        os.kill(pid, signal.SIGKILL)
        assert eventually(lambda: not is_running(pid))
        assert envs.step([1])[3][0]
        assert envs.get_attr("speed") == (3,)
        envs.step([1])
        assert positions(envs.step([1])) == [3]


def test_a_new_stream_repeats_the_changes(rig):
    with rig.make_vec(TRACK, 2) as envs:
        envs.set_attr("speed", 9)
        envs.set_attr("speed", [2, 4])
        envs.reset(seed=0)
        envs.call("speed_up")
        envs.set_attr("speed", 7, lanes=[1])
        pids, stream = envs.call("pid"), envs._lanes.stream
        old = stream._stream
        stream._resume(ConnectionLost("unavailable", "cut off"))
        assert set(envs.call("pid")).isdisjoint(pids)
        old.close()
        envs.reset(seed=0)
        assert positions(envs.step([1, 1])) == [3, 7]


@pytest.mark.filterwarnings("ignore::rigline.FaultWarning")
def test_an_agent_environment_has_members_too(rig):
    with rig.make_vec("py:member_envs:Greeter", 1) as envs:
        envs.reset()
        envs.set_attr("greeting", "Welcome.")
        assert envs.step(["hi"])[3][0]
        assert envs.step(["hi"])[0]["text"] == ("Welcome.",)


def test_a_stage_that_a_change_broke_is_refused_by_name(rig):
    with rig.make_vec(TRACK, 1, wrappers=[stage(*[1] * 10)]) as envs:
        envs.set_attr("goal", 5)
        with refused("stage_refused", 'changed through "goal"'):
            envs.reset(seed=0)


def test_a_curriculum_warns_and_plays_on_without_a_broken_lesson(rig, name):
    curriculum = rig.curriculum(name, TRACK)
    curriculum.set([{"wrappers": [stage(*[1] * 10)], "weight": 1}])
    with curriculum.make_vec(4) as envs:
        assert 10 in positions(envs.reset(seed=0))
        with pytest.warns(RuntimeWarning, match="held-out tasks without the change"):
            envs.set_attr("goal", 5)
        assert positions(envs.reset(seed=0)) == [0] * 4
        for _ in range(12):
            assert "fault" not in envs.step([1] * 4)[4].get("rigline", {})


@pytest.mark.filterwarnings("ignore:.*changed the environment on these lanes")
def test_a_change_reaches_the_copies_for_other_parameters(rig, name):
    parameters = {"height": rigline.Levels([1.0, 2.0], via="kwargs")}
    curriculum = rig.curriculum(name, "py:parameter_envs:Hurdles", parameters=parameters)
    with curriculum.make_vec(1) as envs:

        def start_at(height):
            curriculum.set([{"parameters": {"height": height}}])
            envs.reset()
            return envs.get_attr("height") + envs.get_attr("shape")

        assert [start_at(1.0), start_at(2.0)] == [(1.0, None), (2.0, None)]
        envs.set_attr("shape", "round")
        assert start_at(1.0) == (1.0, "round")


TYPESCRIPT = """
const { connect } = await import(process.argv[1]);
const rig = await connect(process.argv[2]);
const envs = await rig.makeVec("py:member_envs:MethodLock", 2);
await envs.reset({ seed: 0 });
await envs.setAttr("length", [1, 5]);
const steps = await envs.step([0, 0]);
const refusal = await envs.getAttr("position").catch(({ code }) => code);
const mask = await envs.call("mask", { lanes: [1] });
const carried = [...steps.rows()[1].actionMask].map(Boolean);
console.log(JSON.stringify([await envs.getAttr("length"), [...steps.terminated], refusal]));
console.log(JSON.stringify([mask[0], carried]));
rig.close();
"""


def test_the_typescript_client_uses_members_and_gets_masks(tmp_path):
    listed = {"env_members": {"py:member_envs:*": ["length", "mask"]}}
    (config := tmp_path / "server.json").write_text(json.dumps(listed))
    with public_server("--env", "py:member_envs:*", "--config", config) as address:
        client = (ROOT / "dist/client/index.js").as_uri()
        command = ["node", "--input-type=module", "-e", TYPESCRIPT, client, address]
        members, masks = map(json.loads, subprocess.check_output(command).splitlines())
    assert members == [[1, 5], [1, 0], "not_allowed"]
    assert masks == [[False, True, False, True, False, False]] * 2


def test_awaited_members():
    async def use():
        async with await rigline.aio.serve() as rig, await rig.make_vec(TRACK, 2) as envs:
            await envs.set_attr("speed", [2, 3])
            return await envs.call("speed_up"), await envs.has_attr("sped")

    assert asyncio.run(use()) == ((3, 4), False)


def test_an_awaited_lane_has_its_own_action_mask(rig):
    async def use():
        async with await rigline.aio.connect(rig.address) as client:
            envs = await client.make_vec("py:member_envs:MethodLock", 2)
            await envs.reset(seed=0)
            await envs.lanes[1].step(0)
            return [np.flatnonzero(lane.action_masks()).tolist() for lane in envs.lanes]

    assert asyncio.run(use()) == [[0, 2], [1, 3]]


def test_a_shared_server_allows_only_listed_names_and_plain_data(tmp_path):
    listed = {TRACK: ["compute_reward", "speed"], "py:other:*": ["goal"]}
    (config := tmp_path / "server.json").write_text(json.dumps({"env_members": listed}))
    with (
        public_server("--env", "*", "--config", config) as address,
        rigline.connect(address) as rig,
        rig.make_vec(TRACK, 1, record=True) as envs,
    ):
        expected = wrapped_track().unwrapped.compute_reward(*GOALS, INFOS)
        assert_same(envs.call("compute_reward", *GOALS, INFOS), (expected,))
        assert not envs.has_attr("action_masks")
        envs.set_attr("speed", 30)
        for use in (envs.get_attr, envs.has_attr, lambda name: envs.set_attr(name, 1)):
            for name in ("goal", "__class__", "speed.real"):
                with refused("not_allowed", "env_members"):
                    use(name)
        with refused("fault", "only a private server can replace"):
            envs.set_attr("compute_reward", 1)
        with refused("invalid_argument", "Fraction"):
            envs.set_attr("speed", Fraction(1, 2))

        values = [pickled_call(tmp_path / "ran")]
        member = pb.UseMember(name="speed", use="MEMBER_USE_SET", values_json=values)
        with refused("not_allowed", "pickled object"):
            envs._use_member(pb.LanesRequest(member=member))
        assert not (tmp_path / "ran").exists()

        trace = play_recorded(rig, envs)
        assert rig.replay(trace).identical
        with refused("not_allowed", '"goal"'):
            rig.replay({**trace, "changes": [{"name": "goal", "use": "set", "value": "1"}]})
