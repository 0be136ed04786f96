"""The learning benchmark: its stand-ins, its learner, its controls and its accounts."""

import json
import os
import sys
from collections import deque
from copy import copy
from dataclasses import asdict
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import rigline

sys.path.append(str(Path(__file__).parents[3]))

from bench.learning import kernels
from bench.learning.account import Account
from bench.learning.command import main
from bench.learning.curve import Curve
from bench.learning.distributions import log_softmax
from bench.learning.fast_minigrid import (
    BOXES,
    DOORS,
    DROP,
    FORWARD,
    KEY_OF,
    PICK_UP,
    PORTABLE,
    TOGGLE,
    FastMiniGrid,
)
from bench.learning.fast_table import FastTable
from bench.learning.learner import LANES, Learner, Rollout, ppo_slope
from bench.learning.level_replay import FRESH_SEEDS, Levels
from bench.learning.levels import Draws
from bench.learning.methods import METHODS
from bench.learning.runs import Run, Variant
from bench.learning.summary import summarise
from bench.learning.tasks import SB3_ARMS, TASKS, Task, lake
from bench.learning.uncopyable import Uncopyable

MINIGRID = [name for name, task in TASKS.items() if task.stand_in is FastMiniGrid]
TABLES = [name for name, task in TASKS.items() if task.stand_in is FastTable]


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


def blocks_a_door(env):
    others = PORTABLE - BOXES - {*KEY_OF.values(), env._level.prize}
    balls = [place for place, thing in enumerate(env._cells) if thing in others]
    return any(env._cells[ball + side] in DOORS for ball in balls for side in env._ahead)


def winning_actions(env, seed):
    """Walks to the nearest thing that makes progress, again and again."""
    env.reset(seed=seed)
    actions, keys, used_keys, won = [], set(KEY_OF.values()), set(), False
    while not won:
        queue, seen = deque([(env, [])]), set()
        while True:
            here, path = queue.popleft()
            front = here._place + here._ahead[here._direction]
            thing = here._cells[front]
            is_at_a_door = any(here._cells[front + side] in DOORS for side in here._ahead)
            if here._held in used_keys or here._held in PORTABLE - keys:
                action = FORWARD if is_at_a_door else DROP
            elif thing in BOXES or (thing in DOORS and thing % 3):
                action = TOGGLE
            elif thing in keys - used_keys:
                # Every ball that blocks a door is moved before a key is taken.
                action = FORWARD if blocks_a_door(here) else PICK_UP
            else:
                is_wanted = thing == here._level.prize or (
                    is_at_a_door and thing in PORTABLE - keys
                )
                action = PICK_UP if is_wanted else FORWARD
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
    real, fast = gymnasium.make(TASKS[task].gym_id), TASKS[task].make(real=False)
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
    real, fast = gymnasium.make(task.gym_id), task.make(real=False)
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
    real = gymnasium.make(TASKS[task].gym_id)
    fast, random = TASKS[task].make(real=False), np.random.default_rng(0)
    for seed in 0, None, None, 1, 2:
        assert fast.reset(seed=seed)[0] == real.reset(seed=seed)[0]
        ended = False
        while not ended:
            action = 3 if seed == 2 else random.integers(real.action_space.n)
            expected = real.step(action)[:4]
            assert fast.step(action)[:4] == expected
            ended = any(expected[2:])


def maze_learner():
    env = TASKS["KeyCorridor"].make(real=False)
    learner = Learner(env.observation_space, env.action_space, discount=0.9, seed=0)
    images = np.stack([env.reset(seed=seed)[0]["image"] for seed in range(16)])
    return learner, images


def categorical_terms(logits, actions):
    logs = log_softmax(logits)
    return logs[range(len(logs)), actions], -0.01 * (np.exp(logs) * logs).sum(axis=1)


def gaussian_terms(parameters, actions):
    mean, deviation = parameters[:, :2], np.exp(parameters[:, 2:])
    densities = np.exp(-((actions - mean) ** 2) / (2 * deviation**2)) / deviation
    return np.log(densities.prod(axis=1)), 0


@pytest.mark.parametrize(
    ("task", "terms"), [("KeyCorridor", categorical_terms), ("PuckMaze", gaussian_terms)]
)
def test_the_gradient_is_that_of_ppos_loss(task, terms):
    env, random = TASKS[task].make(real=False), np.random.default_rng(0)
    network = Learner(env.observation_space, env.action_space, discount=0.9, seed=0).network
    network.flat += 0.05 * random.standard_normal(network.flat.size)
    codes = np.array([network.code(env.reset(seed=seed)[0]) for seed in range(16)])
    actions = network.sample(codes, random)
    change, advantages, returns = random.normal(0, 0.3, (3, 16))
    taken = terms(network.outputs(codes)[:, :-1], actions)[0] + change
    scaled = (advantages - advantages.mean()) / advantages.std()

    def loss(flat):
        network.flat[:] = flat
        outputs = network.outputs(codes).astype(float)
        logs, bonus = terms(outputs[:, :-1], actions)
        ratio = np.exp(logs - taken)
        surrogate = np.minimum(ratio * scaled, ratio.clip(0.8, 1.2) * scaled)
        return np.mean((outputs[:, -1] - returns) ** 2 / 2 - surrogate - bonus)

    slope = partial(ppo_slope, network.distribution, actions, taken, advantages, returns)
    network.backpropagate(codes, slope)
    start = network.flat.copy()
    for direction in 1e-4 * random.standard_normal((3, start.size)):
        # The standard deviations have no weights to learn.
        network._split(direction)[4][:, network.distribution.constant] = 0
        change = (loss(start + direction) - loss(start - direction)) / 2
        assert network.gradient @ direction == pytest.approx(change, rel=0.02)


def test_the_compiled_kernels_equal_the_plain_ones():
    pytest.importorskip("numba")
    from bench.learning import compiled

    learner, images = maze_learner()
    codes, first_input = images.reshape(16, -1), learner.network.inputs.first_input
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
    learner = Learner(Discrete(3), Discrete(2), discount=0.5, seed=0)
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


@pytest.mark.parametrize("observations", [Box(-1, 1, (3,)), Dict(b=Box(0, 1), a=Box(0, 1, (2,)))])
def test_the_server_plays_a_gaussian_policy_as_the_learner_does(rig, observations):
    learner, random = Learner(observations, Box(-1, 2, (2,)), 0.9, seed=0), np.random.default_rng(0)
    learner.network.flat[-5:-1] = 0.5, -0.8, -1, 0.5  # The biases of two means and two log_stds.
    observations.seed(0)
    seen = [observations.sample()] * 4000
    batched = gymnasium.vector.utils.create_empty_array(observations, len(seen))
    gymnasium.vector.utils.concatenate(observations, seen, batched)
    served = rig.policy(learner.network.to_onnx()).act(batched, seed=0)
    shares = [0.05, 0.3, 0.6, 0.99]
    own = np.quantile(learner.act(seen, random), shares, axis=0)
    np.testing.assert_allclose(np.quantile(served, shares, axis=0), own, atol=0.15)
    assert (own[0, 1], own[-1, 1]) == (-1, 2)


@pytest.mark.parametrize(
    "task",
    [
        lake("FrozenLake-v1", 0),
        Task("FrozenLake-v1", 0, success={"return_at_least": 1}),
        Task("FrozenLake-v1", 0, success="terminated"),
        Task("FrozenLake-v1", 0, success="truncated"),
    ],
)
def test_the_curve_and_the_server_give_the_same_verdicts(rig, task):
    def act(states, _=None):
        return np.array([0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])[states]

    served = rig.evaluate(**task.source(real=True), policy=act, seeds=range(50))
    assert 0 < sum(Curve(task).play(range(50), act)) == served.successes < 50


@pytest.mark.parametrize(
    ("method", "snapshots"),
    [*((method, True) for method in METHODS if method not in SB3_ARMS), ("rigged", False)],
)
def test_every_simulated_step_is_charged(tmp_path, monkeypatch, method, snapshots):
    # The count is a file's size, which no snapshot can copy or restore.
    log = str(tmp_path / "steps")

    class Counted(gymnasium.Env):
        """Twelve moves, which go round the three actions. A wrong one ends the episode."""

        observation_space, action_space = Discrete(13), Discrete(3)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.place = 0
            return 0, {}

        def step(self, action):
            file = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(file, b".")
            os.close(file)
            is_right = bool(action == self.place % 3)
            self.place += is_right
            won = self.place == 12
            return self.place, float(won), won or not is_right, False, {"is_success": won}

    class Uncounted(Counted):
        """For the curve, which is not charged."""

        def step(self, action):
            return 0, 0.0, True, False, {}

    monkeypatch.setattr(Task, "make", lambda *_, real: Uncounted())
    monkeypatch.setattr("bench.learning.training.STEPS_AN_EPOCH", 4096)
    monkeypatch.setattr("bench.learning.methods.SMALLEST_SEARCH", 1)
    monkeypatch.setattr("bench.learning.learner.CLONING_UPDATES", 50)
    source = {"env": Counted if snapshots else lambda: Uncopyable(Counted())}
    with rigline.serve() as rig:
        # A step that a rail blocks is charged too, though the environment never sees it.
        settings = {"tasks": range(2), "scheduler": {"rail_steps": 0}}
        account = Account(rig, Task("", 0), source, 0, 16_000, settings)
        METHODS[method](account)
    assert account.steps == Path(log).stat().st_size >= 16_000
    assert account.cost["training"] > 0
    assert (account.cost["search"] > 0) == (method not in ("plain", "plr"))


@pytest.mark.parametrize("snapshots", [True, False])
@pytest.mark.parametrize("task", ["Errands", "KeyCorridor", "Taxi"])
def test_starts_are_restored_except_in_the_ablation(rig, task, snapshots):
    stage = [{"stage": {"actions": [0, 1] * 10}}]
    with rig.make(**TASKS[task].source(False, snapshots), wrappers=stage) as env:
        for _ in range(6):
            env.reset(seed=0)
        assert (env.skipped_steps > 0) == snapshots


def test_a_run_is_saved_summarised_and_not_repeated(tmp_path, capsys):
    words = ["--tasks", "FrozenLake-slippery", "--methods", "plain", "--seeds", "1", "--tuning"]
    words += ["--budget-scale", "0.001", "--out", str(tmp_path)]
    saved = tmp_path / "FrozenLake-slippery_plain_seed1_600_tuning.json"
    saved.write_text('{"cut off')
    assert main(words) == 0
    result = json.loads(saved.read_text())
    assert result["cost"] == {"training": 608} and result["curve"] and result["cpu_seconds"] > 0

    saved.write_text(json.dumps(result | {"success_rate": 0.125}))
    capsys.readouterr()
    assert main(words) == 0
    assert "| FrozenLake-slippery | 600 | plain | 1: 12.5 | 12.5 |" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary_x0.001_tuning.json").read_text())
    assert summary[0]["success"] == {"1": 0.125}


def test_an_ablation_reaches_the_rigger_and_has_a_file_of_its_own(tmp_path, capsys):
    words = "--tasks GustyBridge --methods rigged --seeds 0 --budget 1 --tuning --verbose"
    words += " --no-snapshots --set held_out_episodes=0 --set tasks=[7]"
    assert main([*words.split(), "--out", str(tmp_path)]) == 0
    name = "GustyBridge_rigged_seed0_1_tuning_no-snapshots_held_out_episodes=0_tasks=%5B7%5D.json"
    result = json.loads((tmp_path / name).read_text())
    assert len(result["rounds"]) == 1 and result["steps"] and "held_out" not in result["cost"]
    assert " lessons " in capsys.readouterr().out


def test_a_run_can_stop_at_its_first_checkpoint_of_90_percent(tmp_path):
    words = "--tasks BallOnBeam --methods plain --seeds 0 --tuning --stop"
    assert main([*words.split(), "--out", str(tmp_path)]) == 0
    result = json.loads(next(tmp_path.glob("BallOnBeam_*")).read_text())
    assert result["steps"] == result["steps_to_target"] < result["budget"]
    assert result["success_rate"] > 0.8


@pytest.mark.parametrize(
    ("plain", "rigged", "steps"),
    [(0.8, 0.85, [20, 30]), (0.8, 0.95, [None, 40]), (0.01, 0.85, [None, 40])],
)
def test_the_aim_is_near_plain_where_no_method_ends_at_90_percent(tmp_path, plain, rigged, steps):
    arms = {
        "plain": (plain, [(10, plain - 0.04), (20, plain - 0.03), (30, plain)]),
        "rigged": (rigged, [(20, 0.5), (30, 0.78), (40, 0.9)]),
    }
    runs = [Run("Taxi", method, 0, 40, Variant()) for method in arms]
    for run, (rate, curve) in zip(runs, arms.values(), strict=True):
        result = {"success_rate": rate, "curve": curve, "cost": {"training": 40}}
        result |= asdict(run) | {"cpu_seconds": 1, "commit": None}
        run.path(tmp_path).write_text(json.dumps(result))
    summarise(runs, tmp_path, "summary")
    rows = json.loads((tmp_path / "summary.json").read_text())
    assert [row["mean_steps_to_aim"] for row in rows] == steps


@pytest.mark.parametrize(
    "words",
    [
        "--jobs 0",
        "--budget 0",
        "--budget-scale nan",
        "--seeds -1",
        "--tasks Pong",
        "--set speed=1",
        "--set band",
        "--tuning --tasks Cave",
    ],
)
def test_a_bad_option_is_named(words, capsys):
    with pytest.raises(SystemExit):
        main(words.split())
    assert words.split()[0] in capsys.readouterr().err.splitlines()[-1]
