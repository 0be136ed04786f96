"""`npm start`, on too few steps to learn."""

import json
import re
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[3] / "examples/demo.py"


def test_the_demo_trains_both_learners_and_writes_its_files(tmp_path):
    subprocess.run([sys.executable, DEMO, "--steps", "4000", "--out", tmp_path], check=True)
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    assert summary["rigged"]["cost"]["rounds"] > summary["control"]["cost"]["rounds"] > 0
    assert summary["control"]["steps"] >= summary["rigged"]["steps"] >= 4000
    assert (tmp_path / "policy.onnx").exists()

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    kept = json.loads(re.findall(r'id="kept-views">(.*?)</script>', page)[0])
    methods = kept["views"][kept["opensOn"]]["methods"]
    assert [method["name"] for method in methods] == ["rigged", "control"]
    for method in methods:
        last, run = method["runs"][0]["scores"][-1], summary[method["name"]]
        assert (last["rate"], last["steps"]) == (run["success_rate"], run["steps"])
        assert last["episodes"] == summary["unseen_seeds"]
