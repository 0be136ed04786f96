"""ONNX models with memory."""

import gymnasium as gym
import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from support import onnx_model, refused, stage


class RunningSum(gym.Env):
    """Each action must be three times the sum of all observations so far, modulo 7.

    Episodes differ in length, so lanes restart at different times. Action 7 skips an observation.
    """

    observation_space = gym.spaces.Box(0, 6, (1,))
    action_space = gym.spaces.Discrete(8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.total = self.np_random.integers(3, 12), 0
        return self.observe(), {}

    def observe(self):
        value = self.np_random.integers(7)
        self.total += value
        return np.float32([value])

    def step(self, action):
        if action == 7:
            self.total = 0
            return self.observe(), 0.0, False, False, {}
        self.left -= 1
        is_right = bool(action == 3 * self.total % 7)
        won = is_right and self.left == 0
        return self.observe(), float(won), won or not is_right, False, {"won": bool(won)}


def summer(names=("h_in", "h_out"), batch="N", shape=(2, "N", 1), padding=1):
    """Its state is the sum and twice the sum, along the axis of length 2."""
    state_in, state_out = names
    has_layers = len(shape) == 3
    nodes = [
        make_node("Mul", ["obs", "factors"], ["added"]),
        make_node("Add", [state_in, "added"], [state_out]),
        make_node("ReduceSum", [state_out, "axes"], ["total"], keepdims=0),
        make_node("Cast", ["total"], ["whole"], to=TensorProto.INT64),
        make_node("Mod", ["whole", "seven"], ["index"]),
        make_node("Gather", ["table", "index"], ["actions"]),
    ]
    return onnx_model(
        nodes,
        {state_in: shape, "obs": [batch, 1]},
        {state_out: shape, "actions": [batch]},
        factors=np.float32([1, 2]).reshape((2, 1, 1) if has_layers else (1, 2)),
        axes=[0, 2] if has_layers else [1],
        seven=7,
        table=np.arange(7 * padding),
    )


MODELS = {
    "layers first": summer(),
    "batch first": summer(("state_in", "state_out"), shape=("N", 2)),
    "numbered": summer(("state_in_0", "state_out_0")),
    "next": summer(("memory", "next_memory")),
    "a batch of 1": summer(batch=1, shape=(2, 1, 1)),
    "only the state fixed": summer(shape=(2, 1, 1)),
    # A model of over 4 MB runs in a process of its own.
    "large": summer(padding=80_000),
}


@pytest.mark.parametrize("kind", MODELS)
def test_each_episode_starts_from_zeros_and_keeps_its_own_state(rig, kind):
    result = rig.evaluate(RunningSum, MODELS[kind], seeds=range(100))
    assert result.success_rate == 1


def test_the_state_is_zeros_after_a_stage(rig):
    result = rig.evaluate(RunningSum, summer(), seeds=range(20), wrappers=[stage(7, 7)])
    assert result.success_rate == 1


def test_rounds_carry_the_state_of_the_policy_and_of_the_baseline(rig, name):
    curriculum = rig.curriculum(name, RunningSum, tasks_per_round=4)
    report = curriculum.end_epoch(summer(), baseline=summer(), max_steps=3000)
    assert report.held_out.success_rate == report.diagnosis.baseline.success_rate == 1


class Gate(RunningSum):
    """Action 7, which the model never takes, leads to 8 sums. Only the end shows a mistake."""

    def reset(self, *, seed=None, options=None):
        self.steps, self.total, self.is_right = 0, 0, True
        return np.float32([0]), {}

    def step(self, action):
        self.is_right &= bool(action == (3 * self.total % 7 if self.steps else 7))
        self.steps += 1
        ended = self.steps == 9 or (self.steps == 1 and not self.is_right)
        value, won = 1 + self.steps % 2, ended and self.is_right
        self.total += value
        return np.float32([value]), float(won), ended, False, {"won": won}


def test_search_plays_the_model_from_zeros_at_a_state_that_it_returns_to(rig, name):
    curriculum = rig.curriculum(name, Gate, tasks=[0])
    curriculum.end_epoch(summer(), max_steps=5000)
    [win] = curriculum.demonstrations()
    assert win.actions.tolist() == [7, 6, 2, 1, 4, 3, 6, 5, 1]


def test_an_lstm_plays_as_it_does_when_stepped_by_hand(rig):
    random, hidden = np.random.default_rng(0), 3
    w, r = (random.normal(size=(1, 4 * hidden, n)).astype(np.float32) for n in (4, hidden))
    head = random.normal(size=(hidden, 2)).astype(np.float32)
    nodes = [
        make_node("Unsqueeze", ["obs", "first"], ["steps"]),
        make_node(
            "LSTM",
            ["steps", "w", "r", "", "", "h_in", "c_in"],
            ["", "h_out", "c_out"],
            hidden_size=hidden,
        ),
        make_node("Squeeze", ["h_out", "first"], ["last"]),
        make_node("MatMul", ["last", "head"], ["logits"]),
    ]
    state = [1, "N", hidden]
    inputs = {"obs": ["N", 4], "h_in": state, "c_in": state}
    outputs = {"logits": ["N", 2], "h_out": state, "c_out": state}
    model = onnx_model(nodes, inputs, outputs, w=w, r=r, head=head, first=[0])

    env, steps = gym.make("CartPole-v1"), 0
    for seed in range(40):
        observation, _ = env.reset(seed=seed)
        h, c, ended = np.zeros(hidden), np.zeros(hidden), False
        while not ended:
            *gates, cell = np.split(w[0] @ observation + r[0] @ h, 4)
            entering, leaving, keeping = 1 / (1 + np.exp(-np.array(gates)))
            c = keeping * c + entering * np.tanh(cell)
            h = leaving * np.tanh(c)
            observation, _, terminated, truncated, _ = env.step(int(np.argmax(h @ head)))
            steps, ended = steps + 1, terminated or truncated
    result = rig.evaluate("gym:CartPole-v1", model, seeds=range(40), deterministic=True)
    assert result.steps == steps


def test_an_input_that_is_part_of_the_observation_is_not_state(rig):
    nodes = [
        make_node("Add", ["state", "goal"], ["action"]),
        make_node("Identity", ["action"], ["next_state"]),
    ]
    inputs, outputs = (
        dict.fromkeys(names, ("N", 1)) for names in (["state", "goal"], ["action", "next_state"])
    )
    model = rig.policy(onnx_model(nodes, inputs, outputs))
    assert model.act({"state": np.float32([[1]]), "goal": np.float32([[2]])}).tolist() == [[3]]


def test_state_that_cannot_be_carried_is_refused(rig):
    with refused("invalid_policy", '"h_in" is recurrent state.*evaluate or end_epoch'):
        rig.policy(summer()).act(np.zeros((2, 1), np.float32))
    with refused("invalid_policy", '"h_in" has shape.*only its batch axis dynamic'):
        rig.evaluate(RunningSum, summer(shape=("layers", "N", 1)))
    with refused("invalid_policy", '"hx" has shape.*needs a matching output'):
        rig.policy(summer(("hx", "hy")))
    nodes = [
        make_node("Concat", ["h_in", "obs"], ["h_out"], axis=1),
        make_node("Identity", ["obs"], ["action"]),
    ]
    inputs, outputs = {"obs": ["N", 1], "h_in": ["N", 1]}, {"action": ["N", 1], "h_out": ["N", 2]}
    with refused("invalid_policy", r'"h_out" is float32 of shape \(2, 2\).*"h_in".*\(2, 1\)'):
        rig.evaluate(RunningSum, onnx_model(nodes, inputs, outputs))
