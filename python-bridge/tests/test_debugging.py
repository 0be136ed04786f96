"""Stopping at a breakpoint in one's own environment, and environments with several agents."""

import subprocess
import sys
import time

import pytest
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec
from support import refused

SCRIPT = """
import gymnasium, rigline

class Stops(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(100)

    def reset(self, *, seed=None, options=None):
        self.position = 41
        return self.position, {}

    def step(self, action):
        breakpoint()
        return self.position, 0.0, False, False, {}

with rigline.serve() as rig, rig.make(Stops, step_timeout=2, on_fault="raise") as env:
    env.reset()
    print("observed", env.step(7)[0])
"""


def start(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, script], text=True, **pipes)


def test_a_breakpoint_prompts_in_the_callers_process_and_stops_the_deadline(tmp_path):
    with start(tmp_path) as process:
        assert "step()" in process.stdout.readline()
        time.sleep(3)
        commands = "p self.position + int(action)\n!self.position = 5\nnext\ncontinue\n"
        output, errors = process.communicate(commands, timeout=120)
    assert "48\n" in output and "observed 5\n" in output, errors


def test_a_breakpoint_with_no_input_is_a_fault_and_not_a_hang(tmp_path):
    with start(tmp_path) as process:
        _, errors = process.communicate("", timeout=120)
    assert "The episode faulted" in errors and "BdbQuit" in errors


@pytest.mark.parametrize("convert", [lambda env: env, parallel_to_aec])
def test_a_pettingzoo_environment_is_refused_plainly(rig, convert):
    class Duel(ParallelEnv):
        metadata = {}  # noqa: RUF012
        possible_agents = ("left", "right")
        render_mode = None

    with refused("invalid_argument", "several agents, which Rigline does not support"):
        rig.make(lambda: convert(Duel()))
