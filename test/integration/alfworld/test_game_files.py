"""Broken games, `rigline check`, and what many resets leave behind."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from kitchen import write_game

import rigline

CLI = Path(__file__).parents[3] / "bin" / "rigline.js"


def edit(file, **changes):
    data = json.loads(file.read_text())
    for name, change in changes.items():
        data[name] = change(data[name]) if callable(change) else change
    file.write_text(json.dumps({key: value for key, value in data.items() if value is not None}))


def test_a_broken_game_names_its_file_and_field_and_the_rest_load(rig, tmp_path):
    names = ["good", "unsolvable", "cut", "bare", "open", "unmarked", "untyped", "alone"]
    folders = {name: write_game(tmp_path, "train", trial=name) for name in names}
    game = {name: folder / "game.tw-pddl" for name, folder in folders.items()}
    game["good"].write_text(game["good"].read_text(), encoding="utf-8-sig", newline="\r\n")
    edit(game["unsolvable"], solvable=False)
    game["cut"].write_text(game["cut"].read_text()[:500])
    edit(game["bare"], grammar=None)
    edit(game["open"], pddl_problem=lambda code: code[:-1])
    edit(game["unmarked"], solvable="yes")
    edit(folders["untyped"] / "traj_data.json", task_type=None)
    (folders["alone"] / "traj_data.json").unlink()

    with pytest.warns(RuntimeWarning, match="bare/game.tw-pddl: grammar: it is missing"):
        assert [Path(task.id).name for task in rig.tasks(f"alfworld:{tmp_path}")] == ["good"]
    command = ["node", CLI, "check", f"alfworld:{tmp_path}", "--episodes", "1"]
    command += ["--max-episode-steps", "50"]
    checked = subprocess.run([*command, "--python", sys.executable], capture_output=True, text=True)
    assert "All checks passed" in checked.stdout, checked.stdout + checked.stderr
    for expected in [
        "cut/game.tw-pddl: it is not JSON",
        "open/game.tw-pddl: pddl_problem: its parentheses do not balance",
        'unmarked/game.tw-pddl: solvable: expected true or false, got "yes"',
        "untyped/traj_data.json: task_type: it is missing",
        "alone/traj_data.json: it cannot be read",
    ]:
        assert expected in checked.stdout
    assert "unsolvable" not in checked.stdout


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pddl_domain", ":precondition", ":precaution"),
        ("pddl_problem", ":init", ":start"),
        ("grammar", "template ::", "template"),
        ("grammar", "#task#", "#chore#"),
    ],
)
def test_what_only_the_engine_notices_is_a_fault_of_that_game_alone(rig, tmp_path, name, old, new):
    good, bad = (write_game(tmp_path, "train", trial=trial) for trial in ("good", "bad"))
    edit(bad / "game.tw-pddl", **{name: lambda text: text.replace(old, new)})
    with rig.make(f"alfworld:{good.parent}") as env:
        with pytest.raises(rigline.RiglineError, match=f"bad/game.tw-pddl: {name}: TextWorld"):
            env.reset(options={"task": "bad"})
        assert "Your task is to:" in env.reset(options={"task": "good"})[0]["text"]


def test_a_bad_folder_or_argument_is_refused(rig, own_games, tmp_path):
    for env, kwargs, message in [
        (tmp_path, {}, "holds no playable game"),
        (tmp_path / "absent", {}, "There is no .*absent"),
        (own_games, {"steps": 3}, "It takes: max_steps"),
        (own_games, {"max_steps": 0}, "max_steps: expected a whole number"),
    ]:
        with pytest.raises(rigline.RiglineError, match=message):
            rig.make(f"alfworld:{env}", env_kwargs=kwargs)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize("count", [100, pytest.param(3000, marks=pytest.mark.slow)])
def test_many_games_and_copies_leave_no_files_or_memory_behind(tmp_path, monkeypatch, count):
    from rigline._adapters.games.alfworld import AlfWorld

    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    trials = [write_game(tmp_path, "train", trial=str(number)) for number in range(2)]

    def play(episodes):
        for episode in range(episodes):
            env = AlfWorld(str(trials[0].parent))
            env.step(env.reset(None, str(episode % 2), {}).data["admissible_commands"][0])
            env.close()
        planners = Path("/proc/self/maps").read_text().count("libdownward")
        return planners, int(Path("/proc/self/statm").read_text().split()[1]) * 4 // 1024

    planners, megabytes = play(100)
    after = play(count)
    assert after[0] == planners and after[1] - megabytes < 5
    assert not list(scratch.iterdir())


def test_the_docs_examples_run(run_page, tmp_path):
    write_game(tmp_path / "data" / "alfworld", "valid_seen")
    run_page("docs/benchmarks.md")
