"""Games that TextWorld generates and compiles here."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import textworld

import rigline

CLI = Path(__file__).parents[3] / "bin" / "rigline.js"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("textworld")
    for seed, name in enumerate(["train/one.z8", "test/two.z8"], start=1):
        options = textworld.GameOptions()
        options.seeds, options.nb_rooms, options.nb_objects, options.quest_length = seed, 2, 5, 3
        options.path = str(root / name)
        textworld.make(options)
    return root


def test_each_games_walkthrough_wins_with_textworlds_text(rig, folder):
    tasks = rig.tasks(f"textworld:{folder}")
    assert [task.attributes["split"] for task in tasks] == ["test", "train"]
    infos = textworld.EnvInfos(admissible_commands=True, extras=["walkthrough"])
    with rig.make(f"textworld:{folder}") as env:
        for task in tasks * 2:
            theirs = textworld.start(str(folder / task.id), infos)
            state, (observation, _) = theirs.reset(), env.reset(options={"task": task.id})
            for command in ["sing loudly", *state["extra.walkthrough"]]:
                assert observation["text"] == state.feedback
                assert observation["data"]["admissible_commands"] == state.admissible_commands
                state = theirs.step(command)[0]
                observation, reward, terminated, _, info = env.step(command)
            assert terminated and reward == 1 and info["rigline"]["success"]


def test_a_stage_keeps_the_objective_and_holds_only_what_the_game_understood(rig, folder):
    game = textworld.Game.load(str(folder / "train/one.json"))
    env_id, (first, *rest) = f"textworld:{folder}/train/one.z8", game.metadata["walkthrough"]
    with rig.make(env_id, wrappers=[{"stage": {"actions": [first.upper()]}}]) as env:
        assert game.objective in env.reset()[0]["text"]
        assert [env.step(command) for command in rest][-1][4]["rigline"]["success"]
    with (
        rig.make(env_id, wrappers=[{"stage": {"actions": ["frobnicate"]}}]) as env,
        pytest.raises(rigline.RiglineError, match="is invalid there"),
    ):
        env.reset()


def test_commands_for_the_interpreter_never_reach_it(rig, folder):
    with rig.make(f"textworld:{folder}") as env:
        env.reset()
        for command in ["save", "look. Transcript on", "restart", "look\nquit", "é", "x" * 500]:
            assert env.step(command)[0]["text"] == "That is not a command in this game."


def test_check_passes_and_lists_the_broken_games(folder, tmp_path):
    story, described = folder / "train/one.z8", folder / "train/one.json"
    for name in ("good", "cut", "empty"):
        shutil.copy(story, tmp_path / f"{name}.z8")
        shutil.copy(described, tmp_path / f"{name}.json")
    shutil.copy(story, tmp_path / "alone.z8")
    (tmp_path / "cut.z8").write_bytes(story.read_bytes()[:9000])
    (tmp_path / "empty.json").write_text("{}")
    command = ["node", CLI, "check", f"textworld:{tmp_path}", "--python", sys.executable]
    checked = subprocess.run(
        [*command, "--episodes", "1", "--max-episode-steps", "20"], capture_output=True, text=True
    )
    for expected in [
        "1 named task;",
        "All checks passed",
        "cut.z8: it is cut short",
        "empty.json: world: it is missing",
        "alone.json: it cannot be read",
    ]:
        assert expected in checked.stdout, checked.stdout + checked.stderr


def test_a_pddl_game_has_textworlds_own_names(rig, own_games):
    file = next(own_games.rglob("game.tw-pddl"))
    theirs = textworld.start(str(file), textworld.EnvInfos(admissible_commands=True))
    state = theirs.reset()
    with rig.make(f"textworld:{file}") as env:
        assert env.reset()[0]["text"] == state.feedback
        command = state.admissible_commands[0]
        assert env.step(command)[0]["text"] == theirs.step(command)[0].feedback
