"""Curricula moved between real servers, and exports from a folder whose server is running."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from envs import Corridor
from support import CORRIDOR, ROOT, eventually, hook, public_server, refused, stage

import rigline


def command(*arguments, status=0):
    words = ["node", ROOT / "bin/rigline.js", *arguments]
    ran = subprocess.run(words, capture_output=True, text=True, cwd=Path(__file__).parent)
    assert ran.returncode == status, ran.stderr
    return ran.stderr if status else ran.stdout


def starts_of(curriculum):
    with curriculum.make_vec(32) as envs:
        observations, info = envs.reset(seed=1)
    facts = info["rigline"]
    return observations.tolist(), facts["seed"].tolist(), facts["wrapper_set"].tolist()


def test_a_rigged_curriculum_plays_the_same_on_another_server(tmp_path):
    file, token = tmp_path / "c.json", tmp_path / "token.txt"
    token.write_text("secret")
    with (
        rigline.serve(data=tmp_path / "a") as here,
        public_server("--env", CORRIDOR, "--token-file", token) as address,
        rigline.connect(address, token="secret") as there,
    ):
        original = here.curriculum(
            "c",
            CORRIDOR,
            env_kwargs={"length": 8},
            wrappers=[hook("max_steps", steps=12)],
            tasks=[1, 2, 2**63],
            held_out=[7],
            witnesses={1: [1] * 8},
        )
        assert original.end_epoch("random", max_steps=20_000).accepted
        rigged = original.lessons
        original.set([{"wrappers": [stage(1)], "seeds": [2**63], "weight": 2}, {"wrappers": []}])

        command("export", tmp_path / "a", "--format", "curriculum", "--out", file)
        assert original.export(tmp_path / "new/d.json").read_bytes() == file.read_bytes()
        assert "token" in command("import", file, "--server", address, status=1)
        said = command("import", file, "--server", address, "--token-file", token, "--json")
        assert (json.loads(said)["name"], json.loads(said)["epoch"]) == ("c", 2)

        for copy in there.curriculum("c"), there.import_curriculum(file, name="d"):
            assert (copy.epoch, copy.lessons) == (2, original.lessons)
            assert starts_of(copy) == starts_of(original)
            with refused("invalid_argument", "held out"):
                copy.set([{"seeds": [7]}])
        assert (copy.rollback(1), copy.lessons) == (3, rigged)
        assert copy.end_epoch("random", max_steps=2000).epoch == 4
        assert "--server" in command("import", file, "--data", tmp_path / "a", status=1)

    into = ["import", file, "--data", tmp_path / "b", "--python", sys.executable]
    assert "--env" in command(*into, status=1)


def test_a_callable_is_passed_again(rig, name, tmp_path):
    def make():
        return Corridor(3)

    file = rig.curriculum(name, make).export(tmp_path / "c.json")
    with refused("unknown_environment", "Pass it again as env="):
        rig.import_curriculum(file, name=f"{name}-2")
    assert rig.import_curriculum(file, name=f"{name}-2", env=make).epoch == 0
    with refused("not_found", "none.json"):
        rig.import_curriculum(tmp_path / "none.json")
    with refused("invalid_argument", "Cannot write"):
        rig.curriculum(name).export(tmp_path)


WIN = ["combine 8 / 3", "combine 3 - 8/3", "combine 8 / 1/3"]


@pytest.fixture
def played(tmp_path):
    """A running server whose trainer has won plainly and with a hint, and has lost."""
    with rigline.serve(data=tmp_path / "data") as rig:
        curriculum = rig.curriculum("c", "game24", tasks=["3-3-8-8"], held_out=["1-3-6-7"])
        with curriculum.make(record=True) as env:
            for lesson, actions in [
                ([], WIN),
                ([], ["done"]),
                ([hook("add_hint", text="8/3")], WIN),
            ]:
                curriculum.set([{"wrappers": lesson}])
                env.reset(seed=0)
                for action in actions:
                    env.step(action)
        with rig.make("game24", record=True) as env:
            env.reset(seed=0, options={"task": "1-3-6-7"})
            for action in ["combine 7 - 1", "combine 6 * 3", "combine 18 + 6"]:
                *_, info = env.step(action)
            assert info["rigline"]["success"]
        yield rig


def test_a_running_servers_episodes_metrics_and_wins_are_exported(played, tmp_path):
    def export(kind, *more):
        return command("export", tmp_path / "data", "--format", kind, *more)

    episodes = [json.loads(line) for line in export("episodes", "--traces").splitlines()]
    recorded = [each for each in episodes if each["source"] == "recorded"]
    assert [each["success"] for each in recorded] == [True, False, True, True]
    assert played.replay(recorded[0]["trace"]).identical

    def rates():
        rows = csv.DictReader(io.StringIO(export("metrics", "--as", "csv")))
        return [row["training_success_rate"] for row in rows]

    assert eventually(lambda: rates() == ["", "1", "0", "1"])

    for more, expected in [([], [False]), (["--assisted"], [False, True])]:
        export("trajectories", "--out", tmp_path / "wins", *more)
        lines = (tmp_path / "wins/trajectories.jsonl").read_text().splitlines()
        wins = [
            (each["task"], each["actions"], each["assisted"]) for each in map(json.loads, lines)
        ]
        assert wins == [("3-3-8-8", WIN, assisted) for assisted in expected]
        assert len((tmp_path / "wins/chat.jsonl").read_text().splitlines()) == len(expected)
