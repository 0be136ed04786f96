"""Hundreds of faults in a seeded order, on one server that is in use throughout.

The seed fixes the kinds, their order and the pauses. Where each lands in the work is up to timing.
A fault counts only once it has landed, and its victims have got going again.
"""

import fcntl
import json
import random
import re
import signal
import sqlite3
import struct
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

from harness import HERE, eventually, is_running, send
from loads import LANES, Evaluator, Rigger, Trainer, Writer

from rigline._client.results import read_lesson

# Anything that takes longer counts as a hang.
PATIENCE = 60
# Of each 100.
SHARES = {
    "kill_a_trainers_worker": 16,
    "kill_an_evaluations_worker": 6,
    "freeze_a_trainers_worker": 18,
    "kill_a_client": 15,
    "cut_a_trainer_with_workers": 6,
    "cut_a_trainer": 8,
    "cut_a_writer": 8,
    "cut_a_round": 8,
    "kill_the_server_in_a_commit": 15,
}
VICTIM = """
import json, sys, rigline
envs = rigline.connect(sys.argv[1]).make_vec("py:faulty:Ledger", 2)
infos = envs.reset()[1]
print(json.dumps([int(infos[key][0]) for key in ("worker", "child")]), flush=True)
while True:
    envs.step([0, 0])
"""
# SQLite locks this byte of its -shm file from a transaction's start until its commit is on disk.
WRITE_LOCK_BYTE = 120
FLOCK = struct.Struct("hhqqi")


class Storm:
    def __init__(self, server, chance):
        self.server, self.chance = server, chance
        self.writer = Writer(server, f"js:{HERE}/ledger.mjs")
        self.trainer = Trainer(
            server,
            lambda rig: rig.curriculum("written").make_vec(LANES),
            lambda: self.writer.progress,
        )
        self.python_trainer = Trainer(
            server,
            lambda rig: rig.curriculum("py", "py:faulty:Ledger", step_timeout=0.5).make_vec(LANES),
        )
        self.rigger, self.evaluator = Rigger(server), Evaluator(server)
        self.loads = [self.writer, self.trainer, self.python_trainer, self.rigger, self.evaluator]

    def wait(self, what, condition):
        def is_over():
            for load in self.loads:
                if load.error:
                    raise load.error
            return condition()

        result = eventually(is_over, PATIENCE)
        assert result, f"Waited {PATIENCE} s for {what}."
        return result

    def recover(self, *loads):
        # The first answer may have left before the fault.
        goals = {load: load.progress + 2 for load in loads}
        for load, goal in goals.items():
            self.wait(load.name, lambda load=load, goal=goal: load.progress >= goal)

    def kill_a_trainers_worker(self):
        self._hurt_worker(signal.SIGKILL)

    def freeze_a_trainers_worker(self):
        self._hurt_worker(signal.SIGSTOP)

    def kill_an_evaluations_worker(self):
        def kill():
            others = set(self.server.workers()) - {self.python_trainer.infos["worker"][0]}
            return others and send(min(others), signal.SIGKILL)

        self.wait("a worker to kill", kill)
        self.recover(self.evaluator)

    def kill_a_client(self):
        command = [sys.executable, "-c", VICTIM, self.server.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            pids = json.loads(client.stdout.readline())
            time.sleep(self.chance.uniform(0, 0.02))
            client.kill()
        self.wait("its worker to go", lambda: not any(map(is_running, pids)))

    def cut_a_trainer_with_workers(self):
        self._cut(self.python_trainer)

    def cut_a_trainer(self):
        self._cut(self.trainer)

    def cut_a_writer(self):
        self._cut(self.writer)

    def cut_a_round(self):
        self._cut(self.rigger)

    def kill_the_server_in_a_commit(self):
        pid, delay = self.server.process.pid, self.chance.uniform(0, 0.001)

        def stop_in_a_commit():
            for _ in range(2000):
                if is_writing(shared):
                    time.sleep(delay * next(tries))
                    send(pid, signal.SIGSTOP)
                    while ") T " not in Path(f"/proc/{pid}/stat").read_text():
                        pass
                    if is_writing(shared):
                        return True
                    send(pid, signal.SIGCONT)
            return False

        tries = (0.5**count for count in range(10**6))
        with hurrying(self.writer), (self.server.data / "rigline.db-shm").open("rb") as shared:
            self.wait("a commit", stop_in_a_commit)
        self.server.kill()
        self.server.start()
        self.recover(*self.loads)
        # An evaluation begins again at each restart, and would give up at the sixth.
        with hurrying(self.evaluator):
            before = self.evaluator.episodes
            self.wait("a whole evaluation", lambda: self.evaluator.episodes > before)

    def _hurt_worker(self, number):
        trainer = self.python_trainer

        def worker():
            return trainer.infos["worker"][0]

        with hurrying(trainer):
            time.sleep(self.chance.uniform(0, 0.02))
            pid = self.wait("a worker", lambda: send(pid := worker(), number) and pid)
            self.wait("its successor", lambda: worker() != pid)
        self.wait("its end", lambda: not is_running(pid))

    def _cut(self, load):
        # Half the time an answer is lost first, so the server has done what the client sends again.
        with hurrying(load):
            if self.chance.random() < 0.5:
                load.wire.swallow(requests=False)
            time.sleep(self.chance.uniform(0, 0.04))
            self.wait("a connection", load.wire.cut)
            self.recover(load)


@contextmanager
def hurrying(load):
    load.hurried.set()
    try:
        yield
    finally:
        load.hurried.clear()


def is_writing(shared):
    asked = FLOCK.pack(fcntl.F_WRLCK, 0, WRITE_LOCK_BYTE, 1, 0)
    return FLOCK.unpack(fcntl.fcntl(shared, fcntl.F_GETLK, asked))[0] != fcntl.F_UNLCK


def plan(count, chance):
    """Every kind comes up in any run of at least as many faults as there are kinds."""
    deck = [kind for kind, share in SHARES.items() for _ in range(share)]
    chance.shuffle(deck)
    kinds = [*SHARES, *(deck * (count // len(deck) + 1))][:count]
    chance.shuffle(kinds)
    return kinds


def test_a_full_storm_has_many_faults_of_each_kind():
    kinds = plan(500, random.Random(0))
    for kind in ("kill_.*worker", "freeze_", "kill_a_client", "cut_", "kill_the_server"):
        assert 70 <= sum(bool(re.match(kind, each)) for each in kinds) <= 170, kind


def test_a_storm_loses_no_epoch_scores_no_fault_and_leaves_no_process(start, pytestconfig):
    chance = random.Random(pytestconfig.getoption("seed"))
    kinds = plan(pytestconfig.getoption("faults"), chance)
    server = start(workers=1)
    storm = Storm(server, chance)
    seconds = Counter()
    try:
        for load in storm.loads:
            load.start()
        storm.recover(*storm.loads)
        for kind in kinds:
            began = time.monotonic()
            getattr(storm, kind)()
            seconds[kind] += time.monotonic() - began
        for load in storm.loads:
            load.stopping.set()
        storm.wait("the loads to end", lambda: not any(each.is_alive() for each in storm.loads))
        assert [load.error for load in storm.loads] == [None] * len(storm.loads)
    finally:
        for load in storm.loads:
            load.stopping.set()
            load.rig.close()
            load.wire.close()

    server.kill()
    with closing(sqlite3.connect(server.data / "rigline.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    server.start()
    with server.connect() as rig:
        written, rigged = rig.curriculum("written"), rig.curriculum("rigged")
        assert (written.epoch, rigged.epoch) == (storm.writer.progress, storm.rigger.progress)
        for epoch in range(1, written.epoch + 1):
            lessons = map(read_lesson, written._get_epoch(epoch).lessons)
            stored = [{"wrappers": each.wrappers, "weight": each.weight} for each in lessons]
            assert stored == Writer.lessons_of(epoch)
        assert [rigged.report(each.epoch) for each in storm.rigger.reports] == storm.rigger.reports

    trainers = [storm.trainer, storm.python_trainer]
    played = Counter(map(int, (server.folder / "tickets").read_text().split()))
    assert max(played.values()) == 1, "a step was played twice"
    assert all(ticket in played for each in trainers for ticket in each.played)
    causes = [cause for each in trainers for cause in each.causes]
    # A killed worker has no such count: between episodes it is replaced without a fault.
    assert sum("step_timeout" in each for each in causes) >= kinds.count("freeze_a_trainers_worker")
    assert not re.search('"level":[56]0', server.log()), "the server logged an internal error"

    print(f"\n{len(kinds)} faults in {seconds.total():.0f} s")
    for kind in SHARES:
        print(f"{kinds.count(kind):6} {kind.replace('_', ' ')}, in {seconds[kind]:.0f} s")
    print(
        f"{storm.writer.progress + storm.rigger.progress} epochs acknowledged and kept; "
        f"{len(played)} steps played once; {sum(each.wins for each in trainers)} episodes won; "
        f"{len(causes)} steps with a fault; evaluations won {storm.evaluator.episodes} episodes"
    )


class LeaseStorm(Storm):
    """A private server's trainer, whose workers are hurt while its epochs change."""

    def __init__(self, server, chance):
        self.server, self.chance = server, chance
        setter = server.connect()
        self.curriculum = setter.curriculum("py", "py:faulty:Ledger", step_timeout=0.5)
        self.epoch = 0
        self.python_trainer = Trainer(
            server, lambda rig: rig.curriculum("py").make_vec(LANES), lambda: self.epoch
        )
        self.loads = [self.python_trainer]

    def end_an_epoch(self):
        with hurrying(self.python_trainer):
            self.recover(self.python_trainer)
            time.sleep(self.chance.uniform(0, 0.02))
            self.epoch = self.curriculum.set([{"weight": self.epoch + 1}])
            self.recover(self.python_trainer)


def test_a_storm_under_leases_scores_no_fault_and_plays_no_step_twice(start, pytestconfig):
    chance = random.Random(pytestconfig.getoption("seed"))
    kinds = ["kill_a_trainers_worker", "freeze_a_trainers_worker", *["end_an_epoch"] * 4]
    kinds *= pytestconfig.getoption("faults") // 12 + 1
    chance.shuffle(kinds)
    server = start(leases=True)
    storm = LeaseStorm(server, chance)
    trainer = storm.python_trainer
    with trainer.rig:
        trainer.start()
        try:
            storm.recover(trainer)
            for kind in kinds:
                getattr(storm, kind)()
        finally:
            trainer.stopping.set()
        storm.wait("the trainer to end", lambda: not trainer.is_alive())
        assert trainer.error is None and trainer.envs._lanes._direct._finished > len(kinds)
        assert storm.curriculum.end_epoch(max_steps=1).mix.training_episodes >= min(
            trainer.wins, 20_000
        )
    played = Counter(map(int, (server.folder / "tickets").read_text().split()))
    assert all(played[ticket] == 1 for ticket in trainer.played)
