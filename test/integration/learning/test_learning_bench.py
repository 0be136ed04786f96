"""The learning benchmark: its stand-ins, its learner, its controls and its accounts."""

import json
import os
import sys
from collections import deque
from copy import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rigline

sys.path.append(str(Path(__file__).parents[3]))

from bench.learning import kernels, schedule
from bench.learning.command import main
from bench.learning.fast_minigrid import (
    BOXES,
    DOORS,
    DROP,
    FORWARD,
    KEY_OF,
    PICK_UP,
    PORTABLE,
    TOGGLE,
)
from bench.learning.learner import LANES, Learner, Rollout, log_softmax, ppo_slope
from bench.learning.level_replay import FRESH_SEEDS, Levels
from bench.learning.levels import Draws
from bench.learning.methods import METHODS
from bench.learning.tasks import TASKS, Task
from bench.learning.training import Training

MINIGRID = [name for name, task in TASKS.items() if task.is_minigrid]
TABLES = [name for name in TASKS if name not in MINIGRID]


def plain(observation):
    return {**observation, "image": observation["image"].tolist()}


def play_both(real, fast, seed, actions):
    """Asserts that both give the same, and returns the last reward and flags."""
    assert plain(fast.reset(seed=seed)[0]) == plain(real.reset(seed=seed)[0])
    outcome = None
    for action in actions:
        (expected, *outcome, _), (got, *same, _) = real.step(action), fast.step(action)
        assert (plain(got), same) == (plain(expected), outcome)
        if any(outcome[1:]):
            break
    return outcome


def after(env, action):
    twin = copy(env)
    twin._cells, twin._boxed = bytearray(env._cells), dict(env._boxed)
    return twin, twin.step(action)[2]


def winning_actions(env, seed):
    """Walks to the nearest thing that makes progress, again and again."""
    env.reset(seed=seed)
    actions, used_keys, won = [], set(), False
    while not won:
        queue, seen = deque([(env, [])]), set()
        while True:
            here, path = queue.popleft()
            thing = here._cells[here._place + here._ahead[here._direction]]
            if here._held in used_keys:
                action = DROP
            elif thing in BOXES or (thing in DOORS and thing % 3):
                action = TOGGLE
            else:
                action = PICK_UP if thing in PORTABLE - used_keys else FORWARD
            env, won = after(here, action)
            if won or env._cells != here._cells:
                break
            for move in range(3):
                moved, _ = after(here, move)
                if (moved._place, moved._direction) not in seen:
                    seen.add((moved._place, moved._direction))
                    queue.append((moved, [*path, move]))
        if thing in KEY_OF and action == TOGGLE:
            used_keys.add(KEY_OF[thing])
        actions += [*path, action]
    return actions


@pytest.mark.parametrize("task", MINIGRID)
def test_the_minigrid_stand_in_equals_the_real_one(task):
    real, fast = gymnasium.make(TASKS[task].gym_id), TASKS[task].stand_in()
    random = np.random.default_rng(0)
    win = winning_actions(fast, seed=1)
    reward, terminated, _ = play_both(real, fast, 1, win)
    assert reward > 0 and terminated
    # Random play beside each door, key and box on the way.
    for index in np.flatnonzero(np.array(win[:-1]) > FORWARD)[:4]:
        play_both(real, fast, 1, [*win[:index], *random.choice([0, 1, 2, 3, 3, 4, 5, 5], 20)])
    limit = real.unwrapped.max_steps
    assert play_both(real, fast, 2, random.integers(7, size=limit)) == [0, False, True]
    for seed in None, None, 3, None, 2**63, *range(4, 10):
        play_both(real, fast, seed, [0, 0])


def test_a_box_keeps_its_key_when_it_is_carried():
    task = TASKS["ObstructedMaze-1Dlh"]
    real, fast = gymnasium.make(task.gym_id), task.stand_in()
    win = winning_actions(fast, seed=0)
    carry = [PICK_UP, TOGGLE, DROP, TOGGLE, PICK_UP]
    play_both(real, fast, 0, win[: win.index(TOGGLE)] + carry)
    assert real.unwrapped.carrying.type == "key"


def test_draws_equal_numpys_even_where_some_are_rejected():
    draws, generator = Draws(5), np.random.default_rng(5)
    for span in [1, 2, 7, 2**31 + 1] * 50:
        assert draws.integers(-3, span - 3) == generator.integers(-3, span - 3)


@pytest.mark.parametrize("task", TABLES)
def test_the_table_stand_in_equals_the_real_one(task):
    real = gymnasium.make(TASKS[task].gym_id, **TASKS[task].env_kwargs)
    fast, random = TASKS[task].stand_in(), np.random.default_rng(0)
    for seed in 0, None, None, 1, 2:
        assert fast.reset(seed=seed)[0] == real.reset(seed=seed)[0]
        ended = False
        while not ended:
            action = 3 if seed == 2 else random.integers(real.action_space.n)
            expected = real.step(action)[:4]
            assert fast.step(action)[:4] == expected
            ended = any(expected[2:])


def maze_learner():
    env = TASKS["KeyCorridor"].stand_in()
    learner = Learner(env.observation_space, 7, discount=0.9, seed=0)
    images = np.stack([env.reset(seed=seed)[0]["image"] for seed in range(16)])
    return learner, images


def test_the_gradient_is_that_of_ppos_loss():
    learner, images = maze_learner()
    network, random = learner.network, np.random.default_rng(0)
    network.flat += 0.05 * random.standard_normal(network.flat.size)
    codes, actions = network.codes({"image": images}), random.integers(7, size=16)
    taken, advantages, returns = random.normal([[-2], [0], [0]], 0.3, (3, 16))
    scaled = (advantages - advantages.mean()) / advantages.std()

    def loss(flat):
        network.flat[:] = flat
        outputs = network.outputs(codes).astype(float)
        logs = log_softmax(outputs[:, :-1])
        ratio = np.exp(logs[range(16), actions] - taken)
        surrogate = np.minimum(ratio * scaled, ratio.clip(0.8, 1.2) * scaled)
        entropy = -(np.exp(logs) * logs).sum(axis=1)
        return np.mean((outputs[:, -1] - returns) ** 2 / 2 - surrogate - 0.01 * entropy)

    network.backpropagate(codes, lambda out: ppo_slope(actions, taken, advantages, returns, out))
    start = network.flat.copy()
    for direction in 1e-4 * random.standard_normal((3, start.size)):
        change = (loss(start + direction) - loss(start - direction)) / 2
        assert network.gradient @ direction == pytest.approx(change, rel=0.02)


def test_the_compiled_kernels_equal_the_plain_ones():
    pytest.importorskip("numba")
    from bench.learning import compiled

    learner, images = maze_learner()
    codes, first_input = images.reshape(16, -1), learner.network._first_input
    results = []
    for module in kernels, compiled:
        weights, gradient, mean, square = np.random.default_rng(0).random((4, 980, 64), np.float32)
        sums = module.first_layer(codes, first_input, weights)
        module.first_gradient(codes, first_input, weights[:16], gradient)
        flat = [each.ravel() for each in (weights, gradient, mean, square)]
        module.adam(*flat, np.float32(0.5), np.float32(0.1))
        results.append(np.concatenate([sums.ravel(), *flat]))
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-4)


def test_only_an_episode_that_ran_out_of_time_keeps_its_last_value():
    learner = Learner(gymnasium.spaces.Discrete(3), 2, discount=0.5, seed=0)
    learner.network.flat[:], learner.network.flat[-1] = 0, 8  # Every value is 8.
    ended, cut = np.zeros((2, 1, LANES), bool)
    ended[0, :2], cut[0, 0] = True, True
    codes, actions = np.zeros((2, LANES, 1), int), np.zeros((1, LANES), int)
    rollout = Rollout(codes, actions, np.ones((1, LANES)), ended, cut, [np.array([1])])
    assert learner.update(rollout)[0, :3].tolist() == [1 + 4 - 8, 1 - 8, 1 + 4 - 8]


def test_level_replay_prefers_high_loss_and_still_revisits_stale_levels():
    levels = Levels(np.random.default_rng(0))
    for seed in range(10):
        levels.score(seed, 5 if seed == 3 else 1)
    drawn = np.array([levels.draw() for _ in range(2000)])
    replayed = drawn[drawn < FRESH_SEEDS[0]]
    assert len(replayed) == pytest.approx(1000, abs=80)
    assert np.mean(replayed == 3) == pytest.approx(0.7, abs=0.05)
    assert set(replayed) == set(range(10))


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.mark.parametrize("method", METHODS)
def test_every_step_of_every_method_is_charged(rig, tmp_path, monkeypatch, method):
    log = tmp_path / "steps"

    class Logged(gymnasium.Wrapper):
        def step(self, action):
            os.write(self.log, b".")
            return super().step(action)

        def close(self):
            os.close(self.log)

    def lake():
        env = Logged(gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=12))
        env.log = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        return env

    monkeypatch.setattr(Task, "source", lambda *_: {"env": lake, "env_kwargs": {}})
    monkeypatch.setattr(
        schedule, "round_budget", lambda budget, spent, _: max(0, budget - spent) // 2
    )
    monkeypatch.setattr(schedule, "STEPS_AN_EPOCH", 600)
    monkeypatch.setattr("bench.learning.methods.SMALLEST_SEARCH", 1)
    monkeypatch.setattr("bench.learning.learner.CLONING_UPDATES", 50)
    task = Task("FrozenLake-v1", 0, env_kwargs={"is_slippery": False})
    training = Training(rig, method.replace("+", "-"), task, seed=0, budget=3000, real=True)
    METHODS[method](training)
    assert training.steps == log.stat().st_size
    assert 3000 <= training.steps < 3000 + 12 * LANES
    assert (training.cost["search"] > 0) == (method not in ("plain", "plr"))
    if method.startswith("cloning"):
        assert training.curve.points[-1][1] > 0.2


def test_a_run_is_saved_summarised_and_not_repeated(tmp_path, capsys):
    words = ["--tasks", "FrozenLake-slippery", "--methods", "plain", "--seeds", "1", "--tuning"]
    words += ["--budget-scale", "0.001", "--out", str(tmp_path)]
    saved = tmp_path / "FrozenLake-slippery_plain_seed1_600_tuning.json"
    saved.write_text('{"cut off')
    assert main(words) == 0
    result = json.loads(saved.read_text())
    assert result["cost"] == {"training": 640} and result["curve"] and result["cpu_seconds"] > 0

    saved.write_text(json.dumps(result | {"success_rate": 0.125}))
    capsys.readouterr()
    assert main(words) == 0
    assert "| FrozenLake-slippery | 600 | plain | 1: 12.5 | 12.5 | 0 |" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary_x0.001_tuning.json").read_text())
    assert summary[0]["success"] == {"1": 0.125}


@pytest.mark.parametrize("words", ["--jobs 0", "--budget-scale nan", "--seeds -1", "--tasks Pong"])
def test_a_bad_option_is_named(words, capsys):
    with pytest.raises(SystemExit):
        main(words.split())
    assert words.split()[0] in capsys.readouterr().err.splitlines()[-1]
