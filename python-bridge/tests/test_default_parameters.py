"""The parameters that an environment declares for a curriculum that is given none."""

import pytest

import rigline
from rigline.environment import AgentEnvironment, Reset, Step


def make_counting(unit=None):
    class Counting(AgentEnvironment):
        def __init__(self, unit):
            self.unit = unit
            self.default_parameters = {
                "count": rigline.Range(1, 3),
                "unit": rigline.Levels([1.0, 2.0], via="kwargs"),
            }

        def reset(self, seed, task, options):
            return Reset(f"{options.get('count')} of {self.unit}")

        def step(self, action):
            return Step("Done.", terminated=True)

    return Counting(unit)


@pytest.mark.parametrize(
    ("parameters", "text"),
    [(None, "3 of 2.0"), ({}, "None of None"), ({"count": rigline.Range(1, 5)}, "5 of None")],
)
def test_they_apply_unless_others_are_given(rig, name, parameters, text):
    rig.curriculum(name, make_counting, parameters=parameters)
    with rig.curriculum(name, make_counting).make() as env:
        assert env.reset()[0]["text"] == text
