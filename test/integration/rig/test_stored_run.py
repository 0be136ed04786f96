"""A run that the first `rigline rig` stored and exported still opens whole.

The command at commit 81683df wrote `v1/data` and `v1/out` from `v1/rig.yaml`, with a scripted
model as its policy, and `v1/printed.json` is its summary less the paths. Never write them again.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from model_mock import mock_model

import rigline

STORED = Path(__file__).with_name("v1")
PRINTED = json.loads((STORED / "printed.json").read_bytes())
LESSONS = json.loads((STORED / "out/lessons.json").read_bytes())


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def known_part(found, stored):
    """`found` without the fields that `stored` lacks, since a version may gain fields."""
    if isinstance(found, dict) and isinstance(stored, dict):
        return {key: known_part(found[key], stored[key]) for key in stored if key in found}
    if isinstance(found, list) and isinstance(stored, list) and len(found) == len(stored):
        return list(map(known_part, found, stored))
    return found


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def run_again(folder, *flags, **replaced):
    file = folder / "rig.yaml"
    for key, value in replaced.items():
        file.write_text(re.sub(f"(?m)^{key}: .*", f"{key}: {value}", file.read_text()))
    command = [sys.executable, "-m", "rigline", "rig", file, "--json", *flags]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_it_reports_and_exports_what_it_did_then_and_asks_no_model(folder):
    with mock_model(lambda _: "Action: done") as model:
        policy = json.dumps({"model": "openai/agent", "url": model.url})
        printed = run_again(folder, "--export", folder / "again", policy=policy)
    assert model.requests == []
    assert known_part(printed, PRINTED) == PRINTED
    assert known_part(json.loads((folder / "again/lessons.json").read_bytes()), LESSONS) == LESSONS
    for name in ("trajectories.jsonl", "chat.jsonl"):
        stored = lines(STORED / "out" / name)
        assert known_part(lines(folder / "again" / name), stored) == stored


def test_it_goes_on_with_its_rounds_and_its_spending(folder):
    printed = run_again(folder, policy="random", epochs=3)
    assert (printed["status"], printed["epoch"], printed["rounds"]) == ("done", 3, 3)
    *earlier, last = printed["reports"]
    assert known_part(earlier, PRINTED["reports"]) == PRINTED["reports"]
    assert printed["spent"]["tokens"] == PRINTED["spent"]["tokens"]
    assert printed["spent"]["steps"] == PRINTED["spent"]["steps"] + last["steps"]


def test_a_stored_digest_of_the_policy_tells_it_from_another(folder):
    """`policy-v1.json` is what a run wrote for `policy: random`."""
    shutil.copy(STORED.with_name("policy-v1.json"), folder / "data/rig/cards/policy.json")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        run_again(folder)
    assert json.loads(refusal.value.stdout)["error"]["code"] == "conflict"
    assert run_again(folder, policy="random")["rounds"] == 2


def test_a_control_counts_its_rounds_and_makes_no_lessons(folder):
    printed = run_again(folder, policy="random", designer="none", epochs=3)
    assert (printed["status"], printed["rounds"]) == ("done", 3)
    last = printed["reports"][-1]
    assert last["accepted"] == last["rejected"] == 0
    assert last["held_out_success_rate"] is not None


def test_a_server_opens_its_store_takes_its_lessons_and_replays_its_wins(folder):
    with rigline.serve(data=folder / "data") as rig:
        stored = rig.curriculum("cards")
        assert stored.epoch == 2
        assert [len(stored.report(epoch).accepted) for epoch in (1, 2)] == [2, 2]

        fresh = rig.curriculum("fresh", "game24", tasks=["3-3-4-13", "3-3-8-8"])
        fresh.set(STORED / "out/lessons.json")
        expected = [lesson["wrappers"] for lesson in LESSONS["lessons"]]
        assert known_part([lesson.wrappers for lesson in fresh.lessons], expected) == expected

        for win in lines(STORED / "out/trajectories.jsonl"):
            with rig.make("game24", wrappers=win["wrappers"]) as env:
                start, _ = env.reset(seed=win["seed"], options={"task": win["task"]})
                steps = [env.step(action) for action in win["actions"]]
            seen = [start, *(step[0] for step in steps[:-1])]
            assert [each["text"] for each in seen] == [each["text"] for each in win["observations"]]
            assert [step[1] for step in steps] == win["rewards"]
            assert steps[-1][4]["rigline"]["success"]
