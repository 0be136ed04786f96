"""Curricula that release 0.2.0 stored on question files.

Each has a witness for question 2, three training episodes, a round, and then a set epoch with one
lesson on question 2. Questions 5 and 6 are held out.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rigline

#: The file, the env_kwargs that say how to read it, and the right answer to question 2.
STORED = {
    "clean": ("clean.jsonl", None, "4"),
    "worked": ("worked.jsonl", None, "4"),
    "operands": ("operands.csv", None, "8"),
    "numbers": ("numbers.jsonl", {"answers_are": "texts"}, "A"),
    "letters": ("letters.jsonl", {"answers_are": "texts"}, "B"),
    # The release took these keys for texts, and so paid for A.
    "counted": ("counted.jsonl", {"first_choice": 0}, "B"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = tmp_path_factory.mktemp("released") / "run"
    shutil.copytree(Path(__file__).with_name("released_questions"), copy)
    before = Path.cwd()
    os.chdir(copy)
    yield copy
    os.chdir(before)


@pytest.fixture(scope="module")
def rig(folder):
    with rigline.serve(data="data") as client:
        yield client


def pays(curriculum, reply):
    with curriculum.make() as env:
        env.reset(options={"task": "2"})
        return env.step(f"Answer: {reply}")[4]["rigline"]["success"]


def check_readable(curriculum):
    assert curriculum.epoch == 2
    assert [lesson.tasks for lesson in curriculum.lessons] == [["2"]]
    assert curriculum.report(1).held_out.episodes == 2
    exported = json.loads(curriculum.export("out.json").read_text())
    assert len(exported["epochs"]) == 2 and exported["witnesses"][0]["task"] == "2"


@pytest.mark.parametrize("name", STORED)
def test_it_is_read_whole_and_trains_on(rig, name):
    file, kwargs, right = STORED[name]
    env = f"qa:{file}"
    if kwargs:
        step = f"{next(iter(kwargs))}.*accept_changes=True"
        with pytest.warns(RuntimeWarning, match=step):
            unplayable = rig.curriculum(name)
        check_readable(unplayable)
        for attempt in (unplayable.make, lambda: rig.curriculum(name, env)):
            with pytest.raises(rigline.RiglineError, match=step):
                attempt()
        with pytest.raises(rigline.RiglineError, match="env_kwargs"):
            rig.curriculum(name, env, env_kwargs=kwargs)
        rig.curriculum(name, env, env_kwargs=kwargs, accept_changes=True)

    curriculum = rig.curriculum(name, env)
    check_readable(curriculum)
    assert pays(curriculum, right) and not pays(curriculum, "A" if right == "B" else "B")
    if name == "counted":
        with pytest.warns(RuntimeWarning, match="does not win on replay"):
            assert "2" not in [each.task for each in curriculum.demonstrations()]
    else:
        assert "2" in [each.task for each in curriculum.demonstrations()]
    assert curriculum.end_epoch(policy="random", max_steps=60).epoch == 3

    with pytest.raises(rigline.RiglineError, match="was made with"):
        rig.curriculum(name, env, env_kwargs={"instruction": ""}, accept_changes=True)


def test_an_exported_file_imports_once_it_has_the_arguments(rig):
    path = Path("curriculum-v1.json")
    with pytest.raises(rigline.RiglineError, match="answers_are"):
        rig.import_curriculum(path, name="copy")
    mended = {**json.loads(path.read_text()), "env_kwargs": '{"answers_are": "texts"}'}
    path.write_text(json.dumps(mended))
    assert pays(rig.import_curriculum(path, name="copy"), "A")


def test_the_new_arguments_are_stored_and_wins_export_as_whole_replies(rig):
    env = "qa:numbers.jsonl"
    rig.curriculum("numbers", env, env_kwargs=STORED["numbers"][1], accept_changes=True)
    export = ["export", "data", "--format", "trajectories", "--curriculum", "numbers"]
    command = [sys.executable, "-m", "rigline", *export, "--env", env, "--out", "wins"]
    subprocess.run(command, check=True)
    lines = [
        line for file in Path("wins").glob("*.jsonl") for line in file.read_text().splitlines()
    ]
    chats = [json.loads(line).get("messages") for line in lines]
    assert {"role": "assistant", "content": "A"} in [chat[-1] for chat in chats if chat]
