"""ONNX policies that say what their actions' bounds are."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import linear_model, refused

ROWS = np.zeros((4000, 1), np.float32)
GAUSSIAN, SQUASHED = ("mean", "log_std"), ("mean_before_tanh", "log_std")


def bounded(values, outputs, low, high):
    """Every one of `outputs` is `values`, whatever the observation."""
    model = onnx.load_from_string(linear_model([[0] * len(values)], values, outputs=outputs))
    for name, bound in ("action_low", np.array(low)), ("action_high", np.array(high)):
        tensor = numpy_helper.from_array(bound)
        model.graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
        output = helper.make_tensor_value_info(name, tensor.data_type, bound.shape)
        model.graph.output.append(output)
    return model.SerializeToString()


def test_a_sample_is_clipped_to_the_bounds(rig):
    policy = rig.policy(bounded([0, 0], GAUSSIAN, [-1, 0.5], [np.inf, 2]))
    assert policy.act(ROWS[:1], deterministic=True).tolist() == [[0, 0.5]]
    first, second = policy.act(ROWS, seed=0).T
    assert (first == -1).mean() == pytest.approx(0.159, abs=0.02) and first.max() > 2
    assert (second.min(), second.max()) == (0.5, 2)


def test_a_squashed_sample_is_stretched_over_the_bounds(rig):
    policy = rig.policy(bounded([-1], SQUASHED, [2.0], [6.0]))
    assert policy.act(ROWS[:1], deterministic=True).item() == pytest.approx(4 + 2 * np.tanh(-1))
    before = np.arctanh((policy.act(ROWS, seed=0) - 4) / 2)
    assert (before.mean(), before.std()) == pytest.approx((-1, 1 / np.e), abs=0.02)
    unbounded = rig.policy(linear_model([[0]], [-1], outputs=SQUASHED))
    assert unbounded.act(ROWS[:1], deterministic=True).item() == pytest.approx(np.tanh(-1))


@pytest.mark.parametrize(
    ("logits", "low", "high", "action"),
    [
        ([0, 1, 0], -4, -2, -3),
        ([0, 1, 0, 0, 1], [5, 0], [6, 2], [6, 2]),
        ([1, -1, 1], [0, 0, 0], [1, 1, 1], [1, 0, 1]),
        ([1, 0, 0, 1], [0, 0], [1, 1], [0, 1]),
    ],
)
def test_bounds_say_how_to_read_logits_with_no_environment(rig, logits, low, high, action):
    policy = rig.policy(bounded(logits, ["logits"], low, high))
    assert policy.act(ROWS[:2], deterministic=True).tolist() == [action] * 2


@pytest.mark.parametrize(
    ("outputs", "low", "high", "cause"),
    [
        (GAUSSIAN, [0.0], [1.0], r'"action_low" has \(1,\)'),
        (GAUSSIAN, [0.0, 0], [1.0], r'"action_high" has \(1,\)'),
        (GAUSSIAN, [0.0, 2], [1.0, 1], "must not exceed the upper one"),
        (SQUASHED, [0.0, 0], [1, np.inf], "must be finite"),
        (["logits"], 0, 2, r"allow \[3\] choices"),
    ],
)
def test_bounds_that_do_not_fit_are_refused(rig, outputs, low, high, cause):
    with refused("invalid_policy", cause):
        rig.policy(bounded([0, 0], outputs, low, high)).act(ROWS[:1])
