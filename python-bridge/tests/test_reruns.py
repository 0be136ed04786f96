"""A rerun never passes old results off as new, and an unchanged one goes on."""

import asyncio
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from model_mock import mock_model
from support import refused

import rigline
import rigline.aio
from rigline._client import curriculum as _curriculum
from rigline._wire.messages import pb

MODULE = """
import os
import gymnasium as gym
import maze_rules

class Maze(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(99), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}
    def step(self, action):
        self.place += int(action) * int(os.environ.get("maze_stride".upper(), 1))
        won = self.place >= maze_rules.LENGTH
        return self.place, float(won), won or not action, False, {"is_success": won}

gym.register("Maze-v0", entry_point=Maze, max_episode_steps=20)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "maze.py").write_text(MODULE)
    (tmp_path / "maze_rules.py").write_text("LENGTH = 6\nLEARNING_RATE = 0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def lake(*rows):
    return lambda: gym.make("FrozenLake-v1", desc=list(rows), is_slippery=False)


def test_another_closure_is_a_conflict_until_it_is_accepted(rig, name):
    rig.curriculum(name, env=lake("SF", "FG")).set([{"wrappers": []}])
    with refused("conflict", "What differs: the factory. Use another name"):
        rig.curriculum(name, env=lake("SH", "FG"))
    assert rig.curriculum(name, env=lake("SF", "FG")).epoch == 1
    assert rig.curriculum(name, env=lake("SH", "FG"), accept_changes=True).epoch == 1
    assert rig.curriculum(name, env=lake("SH", "FG")).epoch == 1
    with refused("conflict"):
        rig.curriculum(name, env=lake("SF", "FG"))


@pytest.mark.parametrize("env", ["py:maze:Maze", "gym:maze:Maze-v0"])
def test_an_edit_to_an_imported_module_is_noticed_by_a_running_server(project, env):
    with rigline.serve() as rig:
        rig.curriculum("c", env=env).end_epoch("random", max_steps=500)
        (project / "maze_rules.py").write_text("# Faster.\nLENGTH = 6\nLEARNING_RATE = 0.25\n")
        assert rig.curriculum("c", env=env).epoch == 1
        (project / "maze_rules.py").write_text("LENGTH = 1\n")
        with refused("conflict", r"What differs: maze\.maze_rules\.LENGTH\."):
            rig.curriculum("c", env=env)
        by_name = rig.curriculum("c")
        assert by_name.report().epoch == 1
        with refused("conflict", "LENGTH"):
            by_name.make()
        with rig.curriculum("new", env=env).make() as fresh:
            fresh.reset(seed=0)
            assert fresh.step(1)[1] == 1


def test_a_new_version_of_an_installed_environment_is_a_conflict(tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    (packages / "maze-1.dist-info").mkdir(parents=True)
    (packages / "maze.py").write_text(MODULE)
    (packages / "maze_rules.py").write_text("LENGTH = 6")
    monkeypatch.syspath_prepend(packages)

    def reopen(version):
        (packages / "maze-1.dist-info/METADATA").write_text(f"Name: maze\nVersion: {version}\n")
        with rigline.serve(tmp_path / "data") as rig:
            rig.curriculum("c", env="gym:maze:Maze-v0")

    reopen("1.0")
    with refused("conflict", "What differs: the version of maze"):
        reopen("1.1")


def test_a_change_outside_the_code_shows_when_a_stage_is_replayed(project, monkeypatch):
    with rigline.serve(project / "data") as rig:
        curriculum = rig.curriculum("c", env="gym:maze:Maze-v0", tasks_per_round=2)
        assert curriculum.end_epoch("random", max_steps=5000).accepted
    monkeypatch.setenv("MAZE_STRIDE", "2")
    with rigline.serve(project / "data") as rig:
        with refused("conflict", r"does not replay any more.*rollback\(0\)"):
            rig.curriculum("c", env="gym:maze:Maze-v0")
        curriculum = rig.curriculum("c", env="gym:maze:Maze-v0", accept_changes=True)
        with refused("stage_refused", r"call rollback\(0\)"), curriculum.make() as env:
            for seed in range(100):
                env.reset(seed=seed)
        curriculum.rollback(0)
        with curriculum.make() as env:
            assert [env.reset(seed=seed)[0] for seed in range(20)] == [0] * 20


QUEUE = """
import gymnasium as gym

GOALS = list(range(50))

class Queue(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        GOALS.append(len(GOALS))
        return GOALS[0], {}
    def step(self, action):
        return 0, 0.0, True, False, {}
"""


def test_a_worker_that_has_played_still_knows_a_modules_first_values(project):
    (project / "goals.py").write_text(QUEUE)
    with rigline.serve() as rig:
        with rig.curriculum("c", env="py:goals:Queue").make() as env:
            env.reset(seed=0)
        rig.curriculum("c", env="py:goals:Queue")
        (project / "goals.py").write_text(QUEUE.replace("50", "7"))
        with refused("conflict", r"What differs: the first value of goals\.GOALS\."):
            rig.curriculum("c", env="py:goals:Queue")


def test_a_callable_that_the_client_has_played_is_the_same(rig, name):
    def queue(length):
        names = {"__name__": "__main__"}
        exec(QUEUE.replace("50", length), names)
        return names["Queue"]

    first = queue("50")
    rig.curriculum(name, env=first)
    first().reset()
    rig.curriculum(name, env=first)
    with refused("conflict", "What differs: the first value of GOALS"):
        rig.curriculum(name, env=queue("7"))


def test_play_does_not_record_over_a_file_that_the_environment_reads(project):
    (project / "maze.py").write_text(
        MODULE.replace("maze_rules.LENGTH", "int(open('n.json').read())")
    )
    (project / "n.json").write_text("6")
    command = [sys.executable, "-m", "rigline", "play", "py:maze:Maze", "--record", "n.json"]
    variables = {**os.environ, "PYTHONPATH": str(project)}
    done = subprocess.run(
        command, cwd=project, env=variables, input="", capture_output=True, text=True, check=False
    )
    assert "an input of this command" in done.stderr
    assert (project / "n.json").read_text() == "6"


SCRIPT = """
import os, sys
import gymnasium as gym, numpy as np, rigline

LOG = f"{sys.argv[1]}-{os.getpid()}.log"
RESETS, NAMES, UPDATES = [], {"left", "right", "up"}, []

class Coin(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        RESETS.append(seed)
        open(LOG, "a").close()
        return 0, {"names": sorted(NAMES)}
    def step(self, action):
        return 0, float(action), True, False, {"is_success": bool(action)}

class Learner:
    def __init__(self):
        self.odds, self.random = np.array([0.5]), np.random.default_rng()
    def __call__(self, seen):
        return (self.random.random(len(seen)) < self.odds).astype(int)

def agent(state):
    return lambda seen: seen + int(state["move"])

def updater(request):
    UPDATES.append(request.index)
    return {"move": "1"}

for seed in range(len(sys.argv[0])):
    Coin().reset(seed=seed)
with rigline.serve(data=sys.argv[1]) as rig:
    curriculum = rig.curriculum("c", env=Coin, tasks_per_round=1)
    curriculum.end_epoch(Learner(), key="update-0", max_steps=200)
    splits = {"train": range(2), "test": range(1_000_000, 1_000_002)}
    rig.experiment(Coin, name="x", agent=agent, updater=updater, state={"move": "0"}, splits=splits)
    print(curriculum.epoch, len(UPDATES))
"""


def test_a_moved_script_with_new_comments_goes_on_in_another_process(tmp_path):
    printed = []
    for seed, folder in enumerate(["here", "somewhere-else"]):
        script = tmp_path / folder / "train.py"
        script.parent.mkdir()
        script.write_text("# A comment.\n" * seed + SCRIPT)
        command = [sys.executable, script, tmp_path / "data"]
        variables = {**os.environ, "PYTHONHASHSEED": str(seed)}
        printed.append(subprocess.check_output(command, env=variables, text=True).split())
    assert printed == [["1", "1"], ["1", "0"]]


class Leaner:
    def __init__(self, lean):
        self.weights = np.array([lean])

    def __call__(self, seen):
        return (self.weights * seen[:, 2] > 0).astype(int)


@pytest.fixture
def poles(rig, name):
    return rig.curriculum(name, "cartpole", success={"return_at_least": 20}, tasks_per_round=1)


def test_a_key_repeats_only_the_same_round(poles):
    policy = Leaner(1.0)
    first = poles.end_epoch(policy, key="k", max_steps=2000)
    assert first.held_out.success_rate == 1
    assert poles.end_epoch(Leaner(1.0), key="k", max_steps=2000) == first
    assert poles.end_epoch(policy, key="k", max_steps=2000, wait=False).result() == first
    policy.weights *= -1
    worse = poles.end_epoch(policy, key="k", max_steps=2000)
    assert (worse.epoch, worse.held_out.success_rate) == (2, 0)
    assert poles.end_epoch(policy, key="k", max_steps=1000).epoch == 3
    assert poles.end_epoch(policy, key="k", max_steps=1000, baseline="random").epoch == 4
    assert [poles.end_epoch("random", key="k", max_steps=500).epoch for _ in "ab"] == [5, 5]


@pytest.mark.parametrize(("factor", "epoch"), [(1, 1), (-1, 2)])
def test_after_a_lost_answer_only_the_same_policy_gets_it(poles, monkeypatch, factor, epoch):
    roll_out, policy = _curriculum.roll_out, Leaner(1.0)

    def lose_the_answer(*arguments):
        roll_out(*arguments)
        raise TimeoutError

    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(_curriculum, "roll_out", lose_the_answer)
        poles.end_epoch(policy, max_steps=500)
    policy.weights *= factor
    assert poles.end_epoch(policy, max_steps=500).epoch == poles.epoch == epoch


def test_a_key_repeats_only_the_same_lessons_or_rollback(rig, poles):
    def call(method, request):
        return rig._transport.call(request, getattr(pb, f"{method}Response")).epoch.number

    named = {"curriculum": poles.name, "key": "k"}
    sets = [pb.SetLessonsRequest(**named, lessons=[{"weight": weight}]) for weight in (1, 1, 2)]
    assert [call("SetLessons", request) for request in sets] == [1, 1, 2]
    rollbacks = [pb.RollbackRequest(**named, number=number) for number in (0, 0, 1)]
    assert [call("Rollback", request) for request in rollbacks] == [3, 3, 4]


def test_a_model_at_a_url_is_asked_again_unless_it_is_said_to_be_fixed(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer,split\n2+2?,4,train\n1+3?,4,test\n")
    env = f"qa:{tmp_path}/q.csv"
    with mock_model(lambda _: "Answer: 5") as model, rigline.serve(tmp_path / "data") as rig:
        trained, fixed = (rigline.LLMAgent("openai/m", model.url, cache=c) for c in (None, True))
        curriculum = rig.curriculum("c", env)

        def scores(agent):
            report = curriculum.end_epoch(agent, key="k", max_steps=100)
            return rig.evaluate(env, agent).success_rate, report.held_out.success_rate

        assert [scores(trained), scores(fixed)] == [(0, 0), (0, 0)]
        model.say = lambda _: "Answer: 4"
        assert [scores(trained), scores(fixed)] == [(1, 1), (0, 0)]


def leaning(sign):
    return lambda state: Leaner(sign * float(state["lean"]))


def setting(lean):
    return lambda request: {"lean": lean}


def runner(reward):
    class Runner:
        def run(self, state, trials):
            return [{"rewards": {"reward": reward}} for _ in trials]

    return Runner()


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    with rigline.serve(tmp_path_factory.mktemp("data")) as client:
        yield client


def experiment(rig, name, env="cartpole", **changes):
    config = {"agent": leaning(1), "updater": setting("1"), "state": {"lean": "-1"}, **changes}
    splits = {"train": range(2), "test": range(1_000_000, 1_000_004)}
    return rig.experiment(env, name=name, success={"return_at_least": 20}, splits=splits, **config)


def limited(steps):
    return lambda: gym.make("CartPole-v1", max_episode_steps=steps)


@pytest.mark.parametrize(
    ("key", "make", "before", "after", "part"),
    [
        ("updater", setting, "1", "-1", "the updater"),
        ("agent", leaning, 1, -1, "the agent"),
        ("agent", runner, 0, 1, r"Runner\.run \(in the agent\)"),
        ("env", limited, 50, 10, r"the factory \(in the environment\)"),
    ],
)
def test_an_experiment_resumes_only_over_the_same_code(kept, name, key, make, before, after, part):
    first = experiment(kept, name, **{key: make(before)}).runs["main"].records
    assert experiment(kept, name, **{key: make(before)}).runs["main"].records == first
    with refused("conflict", f"What differs: .*{part}. Undo the change"):
        experiment(kept, name, **{key: make(after)})
    accepted = experiment(kept, name, **{key: make(after)}, accept_changes=True)
    assert accepted.runs["main"].records == first


class Decaying:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, request):
        self.rate *= 0.9
        return {"lean": str(self.rate)}


def test_an_updater_that_changes_itself_counts_as_it_began(kept, name):
    updater = Decaying(1)
    first = experiment(kept, name, updater=updater).runs["main"].records
    assert updater.rate < 1
    for same in (updater, Decaying(1)):
        assert experiment(kept, name, updater=same).runs["main"].records == first
    with refused("conflict", r"What differs: the first value of .*Decaying\.rate"):
        experiment(kept, name, updater=Decaying(-1))


def test_a_new_method_shares_no_episode_with_other_code_of_the_same_name(kept, name):
    def final_score(method, sign):
        run = experiment(kept, name, methods={method: {"agent": leaning(sign)}}).runs[method]
        return [row["score"] for row in run.records if row["baseline_role"] == "A_T"]

    assert (final_score("first", 1), final_score("second", -1)) == ([1] * 4, [0] * 4)


def test_asyncio_notices_a_changed_environment_and_another_policy():
    def moving(action):
        async def policy(seen):
            return np.full(len(seen), action)

        return policy

    async def main():
        async with await rigline.aio.serve() as rig:
            curriculum = await rig.curriculum("c", env=lake("SG"), tasks_per_round=1)
            rounds = [curriculum.end_epoch(moving(a), key="k", max_steps=300) for a in (2, 2, 0)]
            assert [(await each).epoch for each in rounds] == [1, 1, 2]
            with refused("conflict", "the factory"):
                await rig.curriculum("c", env=lake("GS"))

    asyncio.run(main())
