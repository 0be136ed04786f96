"""Plain PyTorch modules as policies."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Text, Tuple

import rigline
from rigline.torch import export_onnx

VECTOR, FORCE = Box(-1, 1, (3,), np.float64), Box(0, 4, (3,))
BATCH = np.random.default_rng(0).normal(size=(1000, 3))


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, batch):
        return self.function(batch)


def test_a_module_is_exported_in_evaluation_mode_and_left_as_it_was(rig):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout(0.5))
    generator = torch.get_rng_state()
    policy = rig.policy(export_onnx(module, VECTOR, Discrete(4, start=2)))
    assert module.training and torch.equal(generator, torch.get_rng_state())
    expected = module.eval()(torch.tensor(BATCH).float()).argmax(1) + 2
    assert policy.act(BATCH, deterministic=True).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("function", "space", "squash", "expected"),
    [
        (lambda x: (x, torch.zeros(3)), FORCE, False, BATCH.clip(0, 4)),
        (lambda x: (x, x), FORCE, True, 2 + 2 * np.tanh(BATCH)),
        (lambda x: x, FORCE, False, BATCH.clip(0, 4)),
        (lambda x: x.argmin(1), Discrete(3), False, BATCH.argmin(1)),
    ],
)
def test_a_module_gives_a_distribution_or_actions(rig, function, space, squash, expected):
    policy = rig.policy(export_onnx(Function(function), VECTOR, space, squash=squash))
    np.testing.assert_allclose(policy.act(BATCH, deterministic=True), expected, atol=1e-5)
    assert all(action in space for action in policy.act(BATCH, seed=0))


def test_nested_parts_arrive_by_their_path_and_need_not_all_be_used(rig):
    space = Dict(arm=Tuple([VECTOR, VECTOR]), mission=Text(4), unused=Discrete(2))
    module = Function(lambda parts: parts["arm.1"] - parts["arm.0"])
    policy = rig.policy(export_onnx(module, space, Discrete(3)))
    observations = {"arm": (BATCH, 2 * BATCH), "unused": np.zeros(len(BATCH), int)}
    assert policy.act(observations, deterministic=True).tolist() == BATCH.argmax(1).tolist()


@pytest.mark.parametrize(
    ("module", "observations", "actions", "cause"),
    [
        (torch.nn.Linear(3, 5), VECTOR, Discrete(4), r"\['N', 5\], but Discrete\(4\)"),
        (torch.nn.Linear(2, 4), VECTOR, Discrete(4), "Cannot export Linear"),
        (Function(lambda x: (x, x)), VECTOR, Discrete(3), "must return a tensor of logits"),
        (Function(lambda x: x["logits"]), Dict(logits=VECTOR), Discrete(3), "name of an output"),
        (torch.nn.Linear(3, 3), Text(4), Discrete(3), "holds no tensor"),
        (torch.nn.Linear(3, 3), VECTOR, Dict(a=FORCE), "are one tensor"),
        (np.argmax, VECTOR, Discrete(3), "Expected a torch.nn.Module"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(module, observations, actions, cause):
    with pytest.raises(rigline.RiglineError, match=cause):
        export_onnx(module, observations, actions)
