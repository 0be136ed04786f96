"""`rigline rig` with an ONNX policy, and its results in a trainer's hands."""

import json
import subprocess

import numpy as np
from support import ROOT, linear_model

RIG_FILE = """
name: poles
env: cartpole
success: {return_at_least: 30}
max_episode_steps: 30
tasks: 0-1
policy: policy.onnx
designer: {use: search, held_out_episodes: 2}
epochs: %d
budget: {steps: 12000}
"""


def test_a_run_goes_on_where_it_ended_and_its_lessons_can_be_set(rig, name, tmp_path):
    def run(epochs, *flags):
        (tmp_path / "rig.yaml").write_text(RIG_FILE % epochs)
        command = ["node", ROOT / "bin/rigline.js", "rig", tmp_path / "rig.yaml", "--json", *flags]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    (tmp_path / "policy.onnx").write_bytes(linear_model(np.zeros((4, 2)), [0, 0]))
    first, second = run(1), run(2, "--export", tmp_path / "out")
    assert (second["status"], second["epoch"]) == ("done", 2)
    assert second["reports"][0] == first["reports"][0]
    assert second["spent"]["steps"] == sum(each["steps"] for each in second["reports"]) <= 12000

    judged = {"success": {"return_at_least": 30}, "max_episode_steps": 30}
    curriculum = rig.curriculum(name, "cartpole", **judged)
    curriculum.set(tmp_path / "out/lessons.json")
    assert len(curriculum.lessons) == second["exported"]["lessons"] > 1

    wins = [json.loads(line) for line in (tmp_path / "out/trajectories.jsonl").open()]
    assert {win["seed"] for win in wins} == {0, 1}
    for win in wins[:3]:
        with rig.make("cartpole", wrappers=win["wrappers"], **judged) as env:
            assert env.reset(seed=win["seed"])[0].tolist() == win["observations"][0]
            infos = [env.step(action)[4] for action in win["actions"]]
        assert infos[-1]["rigline"]["success"]
