"""Clients that vanish, clients that only rest, and servers that come back."""

import asyncio
import ctypes
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from faulty import DAWDLE, FINE, HANG
from harness import Wire, eventually, is_reachable, is_running, refused

import rigline
import rigline.aio
from rigline._stepping.lane_stream import Pending

ENV = "py:faulty:Obedient"
CLIENT = f"""
import json, sys, rigline
env = rigline.connect(sys.argv[1]).make("{ENV}", env_kwargs=json.loads(sys.argv[3]))
print(json.dumps(list(env.reset()[1].values())), flush=True)
env.step(int(sys.argv[2]))
sys.stdin.read()
"""


@contextmanager
def client_process(server, action, helpers=True):
    """A client that has taken one step, or is stuck in it, with the pids that it caused."""
    command = [sys.executable, "-c", CLIENT, server.address, str(action)]
    command.append(json.dumps({"helpers": helpers}))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            pids = json.loads(process.stdout.readline())
            assert eventually((server.folder / "steps").exists)
            assert [*map(is_running, pids)] == [True] * (3 if helpers else 1)
            yield process, pids
        finally:
            process.kill()


def steps_played(server):
    return len((server.folder / "steps").read_text().split())


@pytest.mark.parametrize(
    ("action", "helpers"),
    [(FINE, True), (HANG, True), (FINE, False)],
    ids=["idle", "in a step", "with a worker that could be kept"],
)
def test_a_killed_client_frees_its_workers_and_what_they_started(start, action, helpers):
    with client_process(start(), action, helpers) as (process, pids):
        process.kill()
        assert eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("config", "seconds"),
    [({"keepalive": 1}, 25), pytest.param({}, 50, marks=pytest.mark.slow)],
    ids=["quick pings", "default settings"],
)
def test_a_frozen_client_frees_its_workers_and_what_they_started(start, config, seconds):
    with client_process(start(**config), FINE) as (process, pids):
        process.send_signal(signal.SIGSTOP)
        assert eventually(lambda: not any(map(is_running, pids)), seconds)


def test_a_client_that_freezes_in_its_round_gives_up_its_turn_and_its_worker(start):
    server = start(keepalive=1, workers=1)
    script = (
        "import os, signal, sys, rigline\n"
        "rig = rigline.connect(sys.argv[1])\n"
        "def policy(observations):\n"
        "    print(flush=True)\n"
        "    os.kill(os.getpid(), signal.SIGSTOP)\n"
        "rig.curriculum('c', 'py:faulty:Ledger').end_epoch(policy)\n"
    )
    command = [sys.executable, "-c", script, server.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, server.connect() as rig:
        try:
            assert process.stdout.readline()
            [worker] = server.workers()
            report = rig.curriculum("c").end_epoch(lambda batch: [0] * len(batch), max_steps=2000)
            assert report.epoch == 1 and not is_running(worker)
        finally:
            process.kill()


def test_a_step_that_outlasts_its_client_starts_no_worker_for_a_chains_next_leg(start):
    server = start()
    chain = {"chain": {"then": [{"env": ENV}]}}
    with Wire(server) as wire, rigline.connect(wire.address, reconnect_timeout=0) as rig:
        envs = rig.make_vec(ENV, 2, env_kwargs={"length": 1}, wrappers=[chain])
        envs.reset()
        envs._lanes.send(Pending(envs._lanes.step_request([FINE, HANG], batched=True)))
        assert eventually(lambda: (server.folder / "steps").exists() and steps_played(server) == 2)
        time.sleep(0.3)
        wire.cut()
        assert eventually(lambda: not server.workers())


def test_a_worker_is_kept_after_a_polite_close_unless_its_environment_left_processes(start):
    server = start()
    with server.connect() as rig:
        workers = []

        def a_new_environment_gets_a_kept_worker():
            with rig.make(ENV) as env:
                workers.append(env.reset()[1]["worker"])
            return workers[-1] in workers[:-1]

        # A worker is offered again only once it has unloaded its environment, so the one that
        # comes back need not be the first.
        assert eventually(a_new_environment_gets_a_kept_worker)
        with rig.make(ENV, env_kwargs={"helpers": True}) as env:
            pids = env.reset()[1].values()
        assert eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [({"keepalive": 2}, 10), pytest.param({}, 600, marks=pytest.mark.slow)],
    ids=["quick pings", "ten minutes with default settings"],
)
def test_a_live_client_that_is_idle_keeps_its_episode(start, settings, seconds):
    with start(**settings).connect(**settings) as rig, rig.make(ENV) as env:
        worker = env.reset()[1]["worker"]
        env.step(FINE)
        time.sleep(seconds / 2)
        # Native code that keeps the GIL, as a long generation or a compiler may.
        ctypes.PyDLL(None).sleep(seconds // 2 + 1)
        observation, *_, info = env.step(FINE)
        assert (observation, info["worker"]) == (2, worker)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_after_a_restart_running_episodes_fault_and_the_epoch_goes_on(start, tmp_path, ending):
    server = start(listen=f"unix:{tmp_path}/s")
    with server.connect() as rig, ThreadPoolExecutor() as pool:
        curriculum = rig.curriculum("c", ENV, env_kwargs={"length": 3})
        curriculum.set([{"wrappers": [{"stage": {"actions": [FINE]}}]}])
        envs = curriculum.make_vec(2, record=True)
        envs.reset()
        envs.step([FINE, FINE])
        envs.reset(options={"reset_mask": [False, True]})
        assert envs.step([FINE, FINE])[2].tolist() == [True, False]
        getattr(server, ending)()
        waiting = pool.submit(envs.step, [FINE, FINE])
        server.start()
        observations, rewards, terminated, truncated, infos = waiting.result(120)
        # Lane 0 had ended, so it loses nothing.
        assert observations.tolist() == [[1], [2]]
        assert (rewards.any(), terminated.any(), truncated.tolist()) == (0, 0, [False, True])
        facts = infos["rigline"]
        assert "was lost" in facts["fault"][1] and facts["_fault"].tolist() == [False, True]
        assert "success" not in facts and facts["epoch"][0] == 1
        observations, *_, infos = envs.step([FINE, FINE])
        assert observations.tolist() == [[2], [1]]
        assert infos["rigline"]["epoch"][1] == curriculum.epoch == 1


def test_a_step_whose_answer_is_lost_is_never_played_again(start):
    server = start()
    with Wire(server) as wire, rigline.connect(wire.address) as rig, ThreadPoolExecutor() as pool:
        envs = rig.make_vec(ENV, 1, autoreset_mode="SameStep")
        envs.reset()
        envs.step([FINE])
        wire.swallow(requests=False)
        waiting = pool.submit(envs.step, [FINE])
        assert eventually(lambda: steps_played(server) == 2)
        wire.cut()
        observations, _, _, truncated, infos = waiting.result(120)
        assert (observations.item(), infos["final_obs"][0].item(), truncated[0]) == (0, 1, True)
        assert "was lost" in infos["final_info"]["rigline"]["fault"][0]
        assert steps_played(server) == 2


def test_a_link_that_goes_silent_is_noticed_at_both_ends(start):
    server = start(keepalive=1)
    with Wire(server) as wire, rigline.connect(wire.address, keepalive=1) as rig:
        env = rig.make(ENV)
        worker = env.reset()[1]["worker"]
        wire.swallow()
        with refused("fault", "was lost"):
            env.step(FINE)
        assert eventually(lambda: not is_running(worker))
        env.reset()
        assert env.step(FINE)[0] == 1


def test_lanes_that_step_apart_each_resume_where_they_were(start):
    async def run(wire):
        async with await rigline.aio.connect(wire.address) as rig:
            envs = await rig.make_vec(ENV, 4, autoreset_mode="Disabled", env_kwargs={"length": 3})
            running, in_flight, ended, unstarted = envs.lanes
            for lane, steps in ((running, 2), (in_flight, 1), (ended, 3)):
                await lane.reset()
                for _ in range(steps):
                    await lane.step(FINE)
            before = steps_played(server)
            stuck = asyncio.create_task(in_flight.step(HANG))
            while steps_played(server) == before:
                await asyncio.sleep(0.01)
            wire.cut()
            results = [await stuck, await running.step(FINE)]
            assert [(result[0].item(), result[3]) for result in results] == [(1, True), (2, True)]
            for lane in (ended, unstarted):
                with refused("needs_reset", "reset"):
                    await lane.step(FINE)
            with refused("fault", "was lost"):
                await running.state_view()
            await running.reset()
            assert (await running.step(FINE))[0] == 1

    server = start()
    with Wire(server) as wire:
        asyncio.run(asyncio.wait_for(run(wire), 300))


def test_a_client_gives_up_at_its_stated_time_and_may_try_again_later(start):
    server = start()
    with server.connect(reconnect_timeout=1) as rig, rig.make(ENV, on_fault="truncate") as env:
        env.reset()
        server.kill()
        for call in (lambda: env.step(FINE), rig.environments):
            began = time.monotonic()
            with refused("unavailable", r"not back within 1 s \(reconnect_timeout\)"):
                call()
            assert time.monotonic() - began >= 1
        server.start()
        assert eventually(lambda: is_reachable(rig))
        assert "was lost" in env.step(FINE)[4]["rigline"]["fault"]


def test_a_server_that_comes_back_with_other_spaces_is_refused(start):
    server = start()
    with server.connect() as rig, rig.make(ENV) as stepped, rig.make(ENV) as unstarted:
        stepped.reset()
        server.kill()
        (server.folder / "wider").touch()
        server.start()
        for env in (stepped, unstarted):
            with refused("conflict", "spaces"):
                env.reset()


def test_sigterm_lets_a_step_and_a_round_finish_and_waits_for_no_idle_client(start):
    server = start(drain_timeout=900, keepalive=5)
    with server.connect(reconnect_timeout=0) as rig, ThreadPoolExecutor() as pool:
        env, idle, _watch = rig.make(ENV), rig.make("cartpole"), rig.watch()
        env.reset()
        signalled = []

        def policy(observations):
            if not signalled:
                signalled.append(pool.submit(env.step, DAWDLE))
                assert eventually((server.folder / "steps").exists)
                server.process.terminate()
                # A keepalive ping falls due while the server waits for the round.
                time.sleep(6)
            return [0] * len(observations)

        assert rig.curriculum("c", "cartpole").end_epoch(policy, max_steps=2000).epoch == 1
        assert signalled[0].result()[:4] == (1, 1, False, False)
        assert server.process.wait(120) == 0
        with refused("unavailable", "Cannot reach"):
            idle.reset()


@pytest.mark.parametrize(("drain_timeout", "signals"), [(0.5, 1), (900, 2)])
def test_a_drain_ends_at_its_deadline_or_at_a_second_signal(start, drain_timeout, signals):
    server = start(drain_timeout=drain_timeout)
    with client_process(server, HANG) as (_, pids):
        server.process.terminate()
        if signals == 2:
            # Signals that arrive before the first is handled count as one.
            with server.connect(lazy=True, reconnect_timeout=0) as rig:
                assert eventually(lambda: not is_reachable(rig))
            server.process.terminate()
        assert server.process.wait(120) == 0
        assert eventually(lambda: not any(map(is_running, pids)))
