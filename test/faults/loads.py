"""The users of a server in a storm. Each checks every answer that it gets."""

import itertools
import threading

import numpy as np
from faulty import Ledger
from harness import Wire

import rigline

LANES = 4
SMALL_ROUND = {"baseline_rollouts": 1, "tasks_per_round": 1, "held_out_episodes": 0}

_tickets = itertools.count(1)


class Load(threading.Thread):
    """Repeats `work` over a connection of its own. Any error is a failure of the storm.

    It works flat out while a fault is aimed at it, and otherwise leaves the CPU to the victim.
    """

    def __init__(self, server):
        super().__init__(daemon=True, name=type(self).__name__)
        self.wire = None if server.leases else Wire(server)
        self.rig = rigline.connect(self.wire.address) if self.wire else server.connect()
        self.progress = 0
        self.error = None
        self.hurried = threading.Event()
        self.stopping = threading.Event()

    def run(self):
        try:
            while not self.stopping.is_set():
                self.work()
                self.hurried.wait(0.25)
        except BaseException as error:
            self.error = error


class Writer(Load):
    """The only one to set its curriculum, so each call must start exactly the next epoch."""

    def __init__(self, server, env):
        super().__init__(server)
        self.curriculum = self.rig.curriculum("written", env)

    @staticmethod
    def lessons_of(epoch):
        hooks = ({"use": "max_steps", "steps": 10 * epoch + each} for each in range(3))
        return [{"wrappers": [{"contract": hook}], "weight": epoch} for hook in hooks]

    def work(self):
        assert self.curriculum.set(self.lessons_of(self.progress + 1)) == self.progress + 1
        self.progress += 1


class Rigger(Load):
    def __init__(self, server):
        super().__init__(server)
        self.curriculum = self.rig.curriculum(
            "rigged", "cartpole", max_episode_steps=3, **SMALL_ROUND
        )
        self.reports = []

    def work(self):
        self.reports.append(self.curriculum.end_epoch(self._push_left, max_steps=12))
        self.progress += 1
        assert self.reports[-1].epoch == self.progress

    @staticmethod
    def _push_left(observations):
        return [0] * len(observations)


class Evaluator(Load):
    """Its environment is always won, so a lower rate would be a fault that was scored."""

    def __init__(self, server):
        super().__init__(server)
        self.episodes = 0

    def work(self):
        try:
            result = self.rig.evaluate("py:faulty:Ledger", self._act, seeds=range(320))
        except rigline.RiglineError as error:
            # A worker that is killed while it starts fails the call that it was for.
            assert error.code == "fault" and "SIGKILL" in error.message, error
            return
        assert result.success_rate == 1 and result.episodes == 320, result
        self.episodes += result.episodes

    def _act(self, observations):
        self.hurried.wait(0.25)
        self.progress += 1
        return [0] * len(observations)


class Trainer(Load):
    """Follows each lane's episode, in the next-step mode."""

    def __init__(self, server, open_lanes, least_epoch=lambda: 0):
        super().__init__(server)
        self.envs = open_lanes(self.rig)
        self._least_epoch = least_epoch
        self._seen, self.infos = self.envs.reset()
        self._ended = np.zeros(LANES, bool)
        self.causes = []
        self.played = []
        self.wins = 0

    def work(self):
        tickets = np.array([next(_tickets) for _ in range(LANES)])
        least_epoch = self._least_epoch()
        seen, rewards, terminated, truncated, infos = self.envs.step(tickets)
        facts = infos.get("rigline", {})
        faulted, judged = (facts.get(key, np.zeros(LANES, bool)) for key in ("_fault", "_success"))
        lost = faulted & ~self._ended
        stepped = ~lost & ~self._ended
        assert (seen == np.where(self._ended, 0, self._seen + stepped)).all()
        assert (rewards == stepped).all() and (truncated == lost).all()
        assert (terminated == (stepped & (seen == Ledger.LENGTH))).all()
        assert (judged == terminated).all()
        if judged.any():
            assert facts["success"][judged].all()
            assert (facts["env_return"][judged] == Ledger.LENGTH).all()
        if self._ended.any():
            assert (facts["epoch"][self._ended] >= least_epoch).all()
        self._seen, self._ended = seen, terminated | truncated
        self.played += tickets[stepped].tolist()
        self.wins += int(judged.sum())
        if faulted.any():
            self.causes.append(facts["fault"][faulted][0])
        if stepped.all():
            self.infos = infos
            self.progress += 1
