"""A worker that crashes, hangs or leaks is replaced, and nothing of it is left."""

import os
import signal
import threading
import time

import pytest
from faulty import CRASH, DAWDLE, FINE, HANG, HANG_NATIVELY, PRINT
from harness import children, eventually, is_running, megabytes, refused

from rigline._stepping.lane_stream import Pending

ENV = "py:faulty:Obedient"
either_path = pytest.mark.parametrize("leases", [False, True], ids=["gRPC", "leases"])


def has_lease(envs):
    return envs._lanes._direct.has_lease


@pytest.mark.parametrize(
    ("action", "sent", "cause"),
    [
        (FINE, signal.SIGKILL, ["killed by SIGKILL"]),
        (FINE, signal.SIGSTOP, ["within 3 s (step_timeout)"]),
        (HANG, None, ["within 3 s (step_timeout)", "faulty.py", "_obey"]),
        (HANG_NATIVELY, None, ["within 3 s (step_timeout)", "faulty.py", "_obey"]),
        (CRASH, None, ["SIGSEGV", "faulty.py", "_obey"]),
    ],
    ids=["killed", "frozen", "hung", "hung natively", "crashed"],
)
@either_path
def test_a_lost_worker_faults_its_own_lanes_and_the_others_go_on(
    start, leases, action, sent, cause
):
    server = start(leases=leases)
    with server.connect() as rig:
        envs = rig.make_vec(ENV, 4, step_timeout=3, env_kwargs={"helpers": True})
        before = envs.reset()[1]
        envs.step([FINE] * 4)
        assert has_lease(envs) == leases
        if sent:
            os.kill(before["worker"][0], sent)
        observations, rewards, terminated, truncated, infos = envs.step([action, *[FINE] * 3])
        assert observations[:, 0].tolist() == [1, 2, 1, 2]
        assert truncated.tolist() == infos["rigline"]["_fault"].tolist() == [1, 0, 1, 0]
        assert rewards.tolist() == [0, 1, 0, 1] and not terminated.any()
        assert infos["rigline"].keys() == {"fault", "_fault"}
        assert all(part in infos["rigline"]["fault"][0] for part in cause), infos["rigline"]
        observations, *_, after = envs.step([FINE] * 4)
        assert observations[:, 0].tolist() == [0, 3, 0, 3]
        assert (after["worker"] == before["worker"]).tolist() == [0, 1, 0, 1]
        assert eventually(lambda: not any(is_running(pids[0]) for pids in pids_in(before)))
        assert all(is_running(pids[1]) for pids in pids_in(before))
        assert cause[0] in server.log()


def pids_in(infos):
    return [infos[key] for key in ("worker", "child", "daemon")]


def test_the_deadline_is_for_one_lanes_call_and_building_has_its_own(start):
    with start(workers=1, step_timeout=2).connect() as rig:
        stage = {"stage": {"actions": [DAWDLE] * 7}}
        slow = rig.make_vec(ENV, 2, wrappers=[stage], env_kwargs={"build_seconds": 2.5})
        assert slow.reset()[0].tolist() == [[7], [7]]
        wide = rig.make_vec(ENV, 8)
        wide.reset()
        assert wide.step([DAWDLE] * 8)[1].tolist() == [1] * 8


def test_the_config_gives_the_deadlines_that_a_client_leaves_out(start):
    with start(step_timeout=0.1).connect() as rig:
        with refused("fault", r"within 0.1 s \(step_timeout\)"):
            rig.make(ENV).reset(options={"do": HANG})
        assert rig.make(ENV, step_timeout=30).reset(options={"do": DAWDLE})[0] == 0
    late = r"(?s)start the environment within 12 s \(start_timeout\).*__init__"
    with start(start_timeout=12).connect() as rig, refused("fault", late):
        rig.make(ENV, env_kwargs={"build_seconds": 900})


def test_a_curriculum_stores_its_deadline_and_gives_it_to_a_chains_legs(start):
    server = start()
    with server.connect() as rig:
        chain = {"chain": {"then": [{"env": ENV, "env_kwargs": {"length": 9}}]}}
        rig.curriculum("c", ENV, env_kwargs={"length": 1}, wrappers=[chain], step_timeout=2)

        def fault_in_the_second_leg(curriculum, **options):
            with curriculum.make(**options) as env:
                env.reset()
                assert env.step(FINE)[4]["rigline"]["hand_off"] == ENV
                return env.step(HANG)[4]["rigline"]["fault"]

        server.stop()
        server.start()
        assert "within 2 s" in fault_in_the_second_leg(rig.curriculum("c"))
        assert "within 2.1 s" in fault_in_the_second_leg(rig.curriculum("c", step_timeout=2.1))
        assert "within 2.2 s" in fault_in_the_second_leg(rig.curriculum("c"), step_timeout=2.2)


def test_a_server_that_was_held_up_does_not_blame_its_workers(start):
    server = start()
    with server.connect() as rig, rig.make(ENV, step_timeout=2) as env:
        env.reset()
        env._lanes.send(Pending(env._lanes.step_request(DAWDLE, batched=False)))
        assert eventually((server.folder / "steps").exists)
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(4)
        server.process.send_signal(signal.SIGCONT)
        assert env.step(FINE)[0] == 2


def test_an_environment_that_always_fails_stops_with_an_error(start):
    server = start(workers=1)
    with server.connect() as rig:
        envs = rig.make_vec(ENV, 2, autoreset_mode="SameStep")
        envs.reset()
        with refused("fault", "3 times in a row.*SIGSEGV"):
            for _ in range(3):
                envs.step([CRASH, FINE])
        with refused("unavailable", "after several attempts.*SIGSEGV"):
            rig.evaluate("py:faulty:CrashesAtReset", "random", seeds=range(200))
    assert len(set((server.folder / "processes").read_text().splitlines())) <= 4 + 5


def test_a_crash_in_every_step_is_a_loss_in_every_episode(start):
    with start(workers=1).connect() as rig:
        result = rig.evaluate(ENV, lambda batch: [CRASH] * len(batch), seeds=range(3))
    assert (result.episodes, result.faults, result.success_rate) == (3, 3, 0)


@either_path
def test_what_an_environment_prints_cannot_corrupt_the_pipe(start, leases):
    server = start(leases=leases)
    with server.connect() as rig, rig.make(ENV) as env:
        env.reset(options={"do": PRINT})
        assert [env.step(PRINT)[0].item() for _ in range(3)] == [1, 2, 3]
    assert server.log().count("listening on nowhere") == 4


@either_path
def test_a_leaking_worker_is_recycled_between_episodes_and_the_server_stays_flat(start, leases):
    server = start(leases=leases, workers=1, worker_growth_mb=100)
    with server.connect() as rig:
        envs = rig.make_vec(ENV, 2, env_kwargs={"length": 5, "leak_mb": 5})
        envs.reset()
        envs.step([FINE, FINE])
        # One lane is in mid-episode whenever the other starts.
        envs.reset(options={"reset_mask": [True, False]})
        workers, most, sizes = set(), 0, []
        for _ in range(120):
            _, _, terminated, truncated, infos = envs.step([FINE, FINE])
            assert not truncated.any()
            assert not terminated.any() or infos["rigline"]["success"][terminated].all()
            workers |= set(infos["worker"])
            most = max(most, megabytes(infos["worker"][0]) if not terminated[0] else 0)
            sizes.append(megabytes(server.process.pid))
        assert len(workers) >= 5
        assert most < 250, "1,000 MB leaked in all"
        assert max(sizes) - sizes[0] < 30
        assert eventually(lambda: len(server.workers()) <= 2)
        assert "worker_growth_mb is 100" in server.log()


@either_path
def test_a_leak_within_one_endless_episode_is_a_fault_and_a_big_environment_is_none(start, leases):
    with start(leases=leases, workers=1, worker_growth_mb=20).connect() as rig:
        big = rig.make_vec(ENV, 3, env_kwargs={"length": 1, "hold_mb": 50})
        worker = big.reset()[1]["worker"][0]
        assert {big.step([FINE] * 3)[4]["worker"][0] for _ in range(20)} == {worker}
        env = rig.make(ENV, env_kwargs={"leak_mb": 5})
        env.reset()
        with refused("fault", r"leaks memory: it grew by \d+ MB"):
            for _ in range(60):
                env.step(FINE)


def test_workers_get_no_model_key_unless_the_operator_says_so(start):
    names = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "HOUSE_KEY", "HOUSE_NAME"]
    server = start(
        variables=dict.fromkeys(names, "made-up"),
        models=[{"model": "openai/house", "api_key_env": "HOUSE_KEY"}],
        worker_keys=["GEMINI_API_KEY"],
    )
    with server.connect() as rig:
        assert rig.make("py:faulty:telltale").reset()[1]["keys"] == "GEMINI_API_KEY HOUSE_NAME"


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_no_child_outlives_the_server_even_a_frozen_one(start, ending):
    server = start(drain_timeout=0.2)
    with server.connect(reconnect_timeout=0) as rig:
        envs = rig.make_vec(ENV, 2, env_kwargs={"helpers": True})
        infos = envs.reset()[1]
        [reaper] = set(children(server.process.pid)) - set(server.workers())
        os.kill(reaper, signal.SIGKILL)
        assert eventually(lambda: len(set(children(server.process.pid)) - {reaper}) == 3)
        os.kill(infos["worker"][0], signal.SIGSTOP)
        envs._lanes.send(Pending(envs._lanes.step_request([FINE, HANG_NATIVELY], batched=True)))
        assert eventually((server.folder / "steps").exists)
        getattr(server, ending)()
        assert eventually(lambda: not any(is_running(p) for pids in pids_in(infos) for p in pids))


def test_a_trainer_with_a_lease_hears_that_its_server_was_killed(start):
    server = start(leases=True)
    with server.connect() as rig:
        envs = rig.make_vec(ENV, 2, env_kwargs={"helpers": True})
        infos = envs.reset()[1]
        envs.step([FINE, FINE])
        assert has_lease(envs)
        threading.Timer(0.5, server.kill).start()
        with refused("unavailable", "server"):
            envs.step([FINE, HANG_NATIVELY])
        assert eventually(lambda: not any(is_running(p) for pids in pids_in(infos) for p in pids))


def test_an_error_from_a_javascript_environments_timer_leaves_the_server_running(start, tmp_path):
    (tmp_path / "stray.mjs").write_text(
        """export default class {
          reset() { return { observation: "" }; }
          step() {
            setTimeout(() => { throw new Error("from a timer"); });
            Promise.reject(new Error("from a promise"));
            return { observation: "" };
          }
        }"""
    )
    server = start()
    with server.connect(reconnect_timeout=0) as rig, rig.make(f"js:{tmp_path}/stray.mjs") as env:
        env.reset()
        env.step("")
        assert eventually(lambda: "a timer" in server.log() and "a promise" in server.log())
        assert env.step("")[3] is False
