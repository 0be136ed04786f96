"""The protocol's side of reconnecting. test/faults cuts real connections."""

from contextlib import closing

import numpy as np
import pytest
from support import refused

from rigline._connection.stream import Stream
from rigline._stepping.lane_stream import unless_error
from rigline._wire.messages import pb
from rigline._wire.tensors import read_column, write_column


def batch(values):
    message = pb.Batch()
    write_column(message.columns.add(), values)
    return message


OBSERVATIONS = np.arange(8, dtype=np.float32).reshape(2, 4)
SEEN = {"observations": batch(OBSERVATIONS), "terminated": b"\0\1", "truncated": b"\0\0"}


@pytest.fixture
def ask(rig):
    with closing(Stream(rig._transport, pb.LanesRequest, pb.LanesResponse)) as stream:

        def ask(**request):
            stream.send(pb.LanesRequest(**request))
            return unless_error(stream.receive())

        yield ask


def opening(cause="cut off", step_timeout=None, **seen):
    resume = {"cause": cause, "seen": [SEEN | seen]}
    fields = {"environment": {"id": "cartpole"}, "lanes": 2, "resume": resume}
    return pb.Open(**fields, step_timeout=step_timeout)


def test_a_resumed_lane_faults_if_it_was_running_and_starts_anew_if_it_had_ended(ask):
    ask(open=opening())
    steps = ask(step={"actions": batch(np.zeros(2, int))}).steps
    assert (steps.faults.rows, steps.faults.causes) == ([0], ["cut off"])
    assert (steps.ends.rows, steps.ends.outcomes) == ([0], b"\3")
    assert (steps.truncated, steps.rewards) == (b"\1\0", bytes(16))
    lost, fresh = read_column(steps.observations.columns[0], 2)
    assert (lost == OBSERVATIONS[0]).all() and abs(fresh).max() <= 0.05


@pytest.mark.parametrize(
    ("change", "code", "problem"),
    [
        ({"cause": ""}, "invalid_argument", "cause"),
        ({"lanes": [0, 2]}, "invalid_argument", "no lane 2"),
        ({"truncated": b"\0"}, "invalid_argument", "both flags"),
        ({"observations": batch(OBSERVATIONS[:1])}, "conflict", "do not fit"),
        ({"observations": batch(OBSERVATIONS.astype(float))}, "conflict", "do not fit"),
        ({"observations": None}, "conflict", "do not fit"),
        ({"step_timeout": float("nan")}, "invalid_argument", "step_timeout"),
    ],
)
def test_a_bad_opening_is_refused_and_leaves_the_stream_unopened(ask, change, code, problem):
    with refused(code, problem):
        ask(open=opening(**change))
    assert ask(open=opening()).opened.step_limit == 500
