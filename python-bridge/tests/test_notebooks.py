"""What a user sees in a notebook: results, and tracebacks from code in cells and scripts."""

import linecache
import subprocess
import sys
from dataclasses import replace
from html import escape

import pytest
from support import CORRIDOR, go_right, refused, stage

HOSTILE = "<script>alert('x')</script>"
BROKEN = """
import gymnasium as gym

class Broken(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return (lambda: 1 / 0)()  # the line at fault
"""


def test_a_traceback_from_a_cell_shows_its_lines(rig, monkeypatch):
    # IPython keeps each cell's text in linecache, under the name of a file that does not exist.
    file, names = "/no/such/ipykernel_1/42.py", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, file, (len(BROKEN), None, BROKEN.splitlines(True), file))
    exec(compile(BROKEN, file, "exec"), names)
    with rig.make(names["Broken"]) as env, refused("fault") as caught:
        env.reset()
        env.step(0)
    assert caught.value.message.count("# the line at fault") == 2


def test_a_traceback_from_a_script_shows_its_file_and_lines(tmp_path):
    script = tmp_path / "train.py"
    play = "import rigline; env = rigline.serve().make(Broken); env.reset(); env.step(0)"
    script.write_text(BROKEN + play)
    shown = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
    assert f'File "{script}", line 11, in step\n    return (lambda: 1 / 0)()' in shown


@pytest.fixture
def curriculum(rig, name):
    curriculum = rig.curriculum(name, CORRIDOR, seed=0, tasks=range(2), held_out_episodes=2)
    curriculum.set([{"wrappers": [stage(1)]}])
    return curriculum


def test_an_evaluation_shows_its_rate_with_its_faults_and_escapes_text(curriculum):
    whole = curriculum.evaluate(go_right, episodes=2)
    assert "1 lessons. Held out: success rate 100% (95% interval" in repr(whole)
    assert "episodes 2, faults 0" in repr(whole.lessons[0])
    one = replace(whole.held_out, fault_causes=[HOSTILE], success_rate=None, interval=None)
    assert repr(one).startswith("<rigline.Evaluation: success rate no verdict, episodes")
    for page in (one._repr_html_(), replace(whole, held_out=one)._repr_html_()):
        assert escape(HOSTILE) in page and "<script" not in page
    assert whole.lessons[0].wrapper_set in whole._repr_html_()


def test_a_report_shows_its_first_candidates_and_escapes_text(curriculum):
    report = curriculum.end_epoch("random", max_steps=5000)
    assert repr(report) == f"<rigline.Report {str(report).splitlines()[0]}>"
    candidate = replace([*report.accepted, *report.rejected][0], task=HOSTILE, reason=HOSTILE)
    page = replace(report, rejected=[candidate] * 30, diagnosis=HOSTILE)._repr_html_()
    assert "Rejected (the first 20 of 30)" in page
    assert page.count(escape(HOSTILE)) == 41 and "<script" not in page
