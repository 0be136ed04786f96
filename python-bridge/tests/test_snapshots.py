"""A Stage restores a snapshot of a Python environment, and its episode is that of a replay."""

import enum
import itertools
import queue
import random
import threading
import uuid
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from support import assert_same, hook, stage, without_facts

import rigline
from rigline._worker.snapshots.objects import walk
from rigline.environment import AgentEnvironment, Reset, Step

# The state view counts the steps of all episodes, so it differs between two starts.
pytestmark = pytest.mark.filterwarnings("ignore:.*does not replay from its seed")

LONG = [1] * 10


class Walk(gym.Env):
    """A noisy walk. The places that it has visited show only in later rewards."""

    observation_space, action_space = gym.spaces.Box(-999, 999, (1,)), gym.spaces.Discrete(3)
    calls = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.visited = 0, set()
        self.begin(seed)
        return np.float32([self.place]), {"luck": self.np_random.random()}

    def step(self, action):
        self.calls += 1
        self.place += int((action - 1) * self.gust())
        reward = self.bonus(action) - (self.place in self.visited)
        self.visited.add(self.place)
        won = self.place >= 40
        return np.float32([self.place]), reward, won, False, {f"at{self.place}": 1, "won": won}

    def begin(self, seed):
        pass

    def gust(self):
        return self.np_random.integers(3)

    def bonus(self, action):
        return 0.0

    def state_view(self):
        return self.calls


class SavedWalk(Walk):
    def begin(self, seed):
        self.native = (each for each in ())

    def snapshot(self):
        return self.place, self.visited

    def restore(self, snapshot):
        self.place, self.visited = snapshot


class ForgetfulWalk(SavedWalk):
    def restore(self, snapshot):
        pass


class Engine:
    def __init__(self):
        self.lock, self.heat = threading.Lock(), 0

    def __reduce__(self):
        raise TypeError("An engine cannot be pickled.")


class Awkward(Walk, gym.utils.EzPickle):
    """It has members that cannot be pickled, are large, or refer to each other."""

    def __init__(self):
        gym.utils.EzPickle.__init__(self)
        self.engine, self.name = Engine(), uuid.uuid4().hex
        self.terrain = np.arange(1_500_000.0)
        self.table = {place: [place % 7] for place in range(-999, 999)}
        self.marks = np.zeros(33_000)
        self.both = np.zeros(2)
        self.last, self.again = self.both[1:], self.bonus

    def begin(self, seed):
        self.engine.heat = self.marks[:] = self.both[:] = total = 0
        self.row = self.table[0]

        def add(amount):
            nonlocal total
            total += amount
            return total

        self.add, self.draw = add, self.np_random.random

    def bonus(self, action):
        with self.engine.lock:
            self.engine.heat += int(action)
        self.marks[self.place] += 1
        self.last += action
        was_same_row = self.row is self.table[self.place]
        self.row = self.table[self.place]
        parts = self.engine.heat, self.marks[0], self.both[1], self.add(int(action)), self.draw()
        return sum(parts) + was_same_row + (self.again.__self__ is self)


class Generators(Walk):
    def begin(self, seed):
        self.sources = {"python": random.Random(seed), "legacy": np.random.RandomState(seed)}
        self.slips = gym.spaces.Discrete(9, seed=seed)

    def bonus(self, action):
        python, legacy = self.sources.values()
        draws = python.random(), legacy.rand(), random.random(), np.random.rand()
        return sum(draws) + self.slips.sample()


def local_classes():
    """No module can import these, and their objects are told apart by identity."""

    class Room:
        pass

    rooms, Mood = [Room(), Room(), Room()], enum.Enum("Mood", "CALM CROSS")

    class House(Walk):
        def begin(self, seed):
            self.room, self.mood, self.trail = rooms[0], Mood.CALM, []

        def bonus(self, action):
            reward = (self.room is rooms[1]) + 2 * (self.mood is Mood.CROSS) + len(self.trail)
            self.room, self.mood = rooms[action], Mood.CROSS if action else Mood.CALM
            self.trail.append(Room())
            return float(reward)

    return House


def wrapped(kind):
    env = gym.wrappers.TimeLimit(gym.wrappers.OrderEnforcing(kind()), 36)
    env = gym.wrappers.StickyAction(gym.wrappers.FrameStackObservation(env, 3), 0.3)
    return gym.wrappers.TransformReward(env, lambda reward: 2 * reward)


def pictured_door_key():
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0"))


def nested():
    class Outer(Walk):
        def __init__(self):
            self.inner = gym.make("Pendulum-v1")

        def begin(self, seed):
            self.inner.reset(seed=seed)

        def bonus(self, action):
            return self.inner.step(np.float32([action - 1]))[1]

    return Outer()


class Native(Walk):
    """A running generator cannot be copied."""

    def begin(self, seed):
        self.ticks = (tick for tick in itertools.count())

    def bonus(self, action):
        return next(self.ticks)


class Threaded(Walk):
    """A copy of its queues would be read by no thread."""

    def __init__(self):
        self.asked, self.answered = queue.Queue(), queue.Queue()
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def serve(self):
        while True:
            self.answered.put(float(self.asked.get()))

    def bonus(self, action):
        self.asked.put(action)
        return self.answered.get()


class Hidden(Walk):
    """Some state is out of a snapshot's reach, and shows only at the 30th step."""

    ages = {}  # noqa: RUF012
    own_process = False

    def begin(self, seed):
        self.ages[id(self)] = 0

    def bonus(self, action):
        self.ages[id(self)] += 1
        return float(self.ages[id(self)] == 30)


def play(envs, turns=8):
    """Each start has an episode of other play before it, and moves to another lane."""
    actions = np.random.default_rng(1).integers(envs.single_action_space.n, size=(turns, 24, 2))
    seen = []
    for turn in range(turns):
        seen.append(without_facts(envs.reset(seed=[turn % 2, 1 - turn % 2])))
        seen += [without_facts(envs.step(each)) for each in actions[turn]]
    return seen


def compare(rig, env, actions):
    """Recorded lanes replay every step."""
    wrappers = [{"stage": {"by_task": {"0": actions, "1": actions[:-3]}}}]
    options = {"wrappers": wrappers, "autoreset_mode": "SameStep"}
    with (
        rig.make_vec(env, 2, **options) as envs,
        rig.make_vec(env, 2, record=True, **options) as ref,
    ):
        assert_same(play(envs), play(ref))
        assert ref.skipped_steps == 0
        return envs.skipped_steps, envs.state_view(), envs.replayed_steps


ROUTE = [2, 0, 1, 2, 2, 0, 0, 1, 2, 1, 0, 2, 0, 2]


@pytest.mark.parametrize(
    ("make", "restores"),
    [
        (Awkward, True),
        (Generators, True),
        (local_classes(), True),
        (nested, True),
        (partial(wrapped, Walk), True),
        (partial(wrapped, SavedWalk), True),
        (Native, False),
        (Threaded, False),
        (Hidden, False),
        (ForgetfulWalk, False),
    ],
)
def test_an_episode_is_that_of_a_replay_and_real_steps_are_counted(rig, make, restores):
    skipped, calls, replayed = compare(rig, make, ROUTE)
    assert skipped == (6 * (13 + 10) if restores else 0)
    assert sum(calls) == replayed + 8 * 24 * 2


@pytest.mark.parametrize(
    ("env_id", "actions"),
    [
        ("gym:minigrid:MiniGrid-KeyCorridorS3R2-v0", [0, 2, 5, 2, 1, 3, 2, 5, 1, 2, 4, 2]),
        ("gym:minigrid:BabyAI-PutNextLocal-v0", [0, 2, 3, 2, 1, 3, 2, 3, 1, 2, 3, 2]),
        (pictured_door_key, [0, 2, 3, 2, 1, 3, 2, 5, 1, 2, 4, 2]),
        ("gym:Taxi-v4", [0, 1, 2, 3, 4, 1, 1, 3, 0, 2]),
    ],
)
def test_stock_environments_are_restored(rig, env_id, actions):
    assert compare(rig, env_id, actions)[0] == 6 * (2 * len(actions) - 5)


def test_chance_that_no_seed_fixes_is_not_frozen_by_a_snapshot(rig):
    class Unseeded(Walk):
        def __init__(self):
            self.own = np.random.default_rng()

        def bonus(self, action):
            return float(self.own.random() < 0.001)

    with rig.make(Unseeded, wrappers=[stage(*LONG)]) as env:
        for _ in range(5):
            env.reset(seed=1)
        assert env.skipped_steps == 0


class SavedCar(gym.Wrapper):
    def snapshot(self):
        return self.unwrapped.state

    def restore(self, snapshot):
        self.unwrapped.state = snapshot


def test_a_time_limit_inside_the_wrapper_with_the_snapshots_counts_skipped_steps(rig):
    def make():
        return SavedCar(gym.make("MountainCar-v0", max_episode_steps=12))

    with rig.make(make, wrappers=[stage(*LONG)]) as env:
        for _ in range(4):
            env.reset(seed=0)
            assert [env.step(1)[3] for _ in range(2)] == [False, True]
        assert env.skipped_steps == 18


def test_the_counts_do_not_depend_on_the_number_of_workers(tmp_path):
    def counts(workers):
        (config := tmp_path / "server.yaml").write_text(f"workers: {workers}")
        with rigline.serve(config=config) as rig:
            wrappers = [stage(*ROUTE), hook("max_steps", steps=3)]
            with rig.make_vec("gym:Taxi-v4", 6, wrappers=wrappers) as envs:
                seen = []
                for turn in range(6):
                    envs.reset(seed=[(turn + lane) % 4 for lane in range(6)])
                    seen.append((envs.replayed_steps, envs.skipped_steps))
                return seen

    assert counts(1) == (seen := counts(3))
    assert seen[-1][1] > 200


class Draws(Generators):
    """It shows the next number of each of its generators."""

    observation_space = gym.spaces.Box(0, 1, (6,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(6), {}

    def step(self, action):
        sources = [self.np_random, *self.sources.values(), self.slips.np_random, random, np.random]
        return np.array([each.random() for each in sources]), 0.0, False, False, {"won": False}


class ReplayedDraws(Draws, Native):
    def begin(self, seed):
        Draws.begin(self, seed)
        Native.begin(self, seed)


@pytest.mark.parametrize(("make", "actions"), [(Draws, LONG), (ReplayedDraws, LONG), (Draws, [])])
def test_a_lesson_has_fresh_chance_after_its_stage_and_replays_from_its_facts(rig, make, actions):
    curriculum = rig.curriculum(f"chance-{make.__name__}-{len(actions)}", env=make)
    curriculum.set([{"wrappers": [stage(*actions)], "seeds": [3]}])
    with curriculum.make() as env:
        starts = [(*env.reset(seed=seed), env.step(1)[0]) for seed in range(5)]
        assert (env.skipped_steps > 0) == (make is Draws and actions == LONG)
    assert len({first.tobytes() for first, _, _ in starts}) == 1
    assert len(np.unique([draws for _, _, draws in starts])) == 5 * 6

    with rig.make(make, wrappers=[stage(*actions)], record=True) as plain:
        for _, info, draws in starts:
            plain.reset(seed=3, options={"hook_seed": info["rigline"]["hook_seed"]})
            assert_same(plain.step(1)[0], draws)
        own = [(plain.reset(seed=3)[1]["rigline"], plain.step(1)[0]) for _ in range(2)]
    assert "hook_seed" not in own[0][0]
    assert_same(own[0], own[1])


class Diary(AgentEnvironment):
    def reset(self, seed, task, options):
        self.lines, self.dice = (1.0,), random.Random(seed)
        return Reset("Write.")

    def step(self, action):
        self.lines += (action,)
        text = repr(self.dice.random() if action == "roll" else self.lines)
        return Step(text, reward=0.5, terminated=action == "end")

    def snapshot(self):
        return self.lines

    def restore(self, snapshot):
        self.lines = snapshot


def test_an_agent_environments_snapshot_keeps_its_types(rig):
    with rig.make(Diary, wrappers=[stage(*"abcdefgh")]) as env:
        episodes = [(env.reset(seed=1), env.step("end")) for _ in range(3)]
        assert env.skipped_steps == 7
    assert episodes[2] == episodes[0]
    assert episodes[2][1][4]["rigline"]["env_return"] == pytest.approx(4.5)


def test_an_agent_environment_has_fresh_chance_in_a_lesson(rig):
    curriculum = rig.curriculum("chance-diary", env=Diary)
    curriculum.set([{"wrappers": [stage("a")], "seeds": [3]}])
    with curriculum.make() as env:
        rolls = [env.reset(seed=seed) and env.step("roll")[0]["text"] for seed in (0, 1, 2, 0)]
    assert len(set(rolls)) == 3


DICE_MODULE = """
export default class Dice {
  reset({ random }) { this.random = random; return { observation: "Roll." }; }
  step() { return { observation: String(this.random.next()) }; }
  snapshot() { return null; }
  restore() {}
}
"""


def test_a_js_module_is_restored_and_has_fresh_chance_in_a_lesson(rig, tmp_path):
    (module := tmp_path / "dice.mjs").write_text(DICE_MODULE)
    curriculum = rig.curriculum("chance-js", env=f"js:{module}")
    curriculum.set([{"wrappers": [stage(*"abc")], "seeds": [3]}])
    with curriculum.make() as env:
        rolls = [env.reset(seed=seed) and env.step("roll")[0]["text"] for seed in (0, 1, 2, 0)]
        assert env.skipped_steps == 4
    assert len(set(rolls)) == 3


def test_a_walk_skips_tables_of_numbers_and_finds_what_other_tables_hold():
    generator, long, cycle = random.Random(), [0] * 100, [0]
    cycle.append(cycle)
    numbers = {0: {0: [(0.5, 1, False)]}}
    root = [numbers, {0: {0: [(0.5, generator)]}}, {0: [long]}, cycle]
    visited = []
    walk([root], lambda value, _: visited.append(id(value)) or False, ())
    assert {id(generator), id(long), id(cycle)} <= set(visited)
    assert id(numbers[0]) not in visited
