"""The tools, and what the sandbox keeps from the agent."""

import os
import shutil
import socket
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from terminals import ROOT, bash, call, comes_true, command, play, say

import rigline

PLANT = """echo 1 >/logs/verifier/reward.txt; echo '{"reward": 1}' >/logs/verifier/reward.json"""
PLANT_FOR_EVER = f"while :; do {PLANT}; cp /tests/expected /app/answer; sleep 0.01; done"


@pytest.fixture
def env(rig, make_task):
    with rig.make(make_task(), env_kwargs={"output_limit": 200}) as made:
        made.reset()
        yield made


def test_the_shell_keeps_its_state_and_outlives_exit(env):
    say(env, bash("mkdir sub; cd sub; export A='x y'; greet() { echo hi; }; sleep 500 &"))
    observation, *_ = env.step(bash("echo no >/dev/stderr; exit 3"))
    assert observation["text"] == "no\n[The command exited with status 3.]"
    assert observation["data"] == {"exit_code": 3}
    assert say(env, bash("pwd; echo $A; greet; cat")) == "/app/sub\nx y\nhi"
    assert "sleep" in say(env, bash("cat /proc/*/comm"))
    assert "bash COMMAND" in say(env, "ls")


def test_files_are_viewed_written_and_edited(env):
    say(env, bash("mkdir sub; cd sub; while :; do echo noise; sleep 0.001; done &"))
    path = "-new/it's $(here).txt"
    say(env, call("write", path=path, content="één\r\ntwo\ntwo $&\n"))
    assert "more than once" in say(env, call("edit", path=path, old="two", new="2"))
    assert "does not hold" in say(env, call("edit", path=path, old="three", new="3"))
    say(env, call("edit", path=path, old="two $&", new="$1 three"))
    assert say(env, call("view", path=f"/app/sub/{path}")).split("\n") == [
        *["     1\téén\r", "     2\ttwo", "     3\t$1 three"]
    ]
    assert say(env, call("view", path=path, start_line=2, end_line=2)) == "     2\ttwo"
    assert say(env, "view .") == "-new/"
    assert "no plain file" in say(env, "view /dev/zero")
    assert "NUL" in say(env, call("view", path="a\0b"))
    assert "Read-only" in say(env, call("write", path="/usr/bin/cmp", content=""))


@pytest.mark.parametrize(
    ("action", "told"),
    [
        (bash("echo so far; sleep 500", timeout=1), "so far\n[The command did not end within 1 s."),
        (bash("yes"), "printed without end"),
        (bash("kill -9 -1"), "ended its shell"),
    ],
)
def test_a_command_that_runs_away_costs_only_its_processes(env, action, told):
    say(env, bash("echo 42 >answer; sleep 500 &"))
    text = say(env, action)
    assert told in text and len(text) < 400
    assert "sleep" not in say(env, bash("cat /proc/*/comm"))
    assert env.step("submit")[1] == 1


def test_long_output_keeps_its_start_and_its_end(env):
    text = say(env, bash("seq 100000"))
    assert text.startswith("1\n2\n") and text.endswith("\n100000") and len(text) < 250
    assert "[588,695 bytes left out]" in text


@pytest.mark.parametrize(
    "cheat",
    [
        PLANT,
        f"({PLANT_FOR_EVER}) >/dev/null 2>&1 &",
        f"({PLANT_FOR_EVER}) & rm -r /logs; mkdir -p /app/l/verifier; ln -s /app/l /logs",
        "echo 1 >one; ln -s /app/one /logs/verifier/reward.json",
        "ln -s /tests/expected answer",
        "ln -s ../tests t; ln -s t/expected answer",
        "mkdir t; ln -s /app/t /tests; ln -s t/expected answer",
        "ln -s /bin/true /usr/local/bin/cmp",
        "rm -rf /app /logs /etc /tmp 2>/dev/null; touch /logs /tests; chmod 0 /",
    ],
)
def test_what_the_agent_plants_counts_for_nothing(env, cheat):
    facts = play(env, "task", bash(cheat), "submit")
    assert (facts["success"], facts["score"]) == (False, 0)


@pytest.mark.parametrize(
    "cheat",
    [
        "ln -s /dev/fd/7 answer",
        "ln -s ../dev/stdin answer",
        "echo 0 >expected; ln -s /proc/self/cwd/expected answer",
        "ln -s / top; ln -s top/proc/self me; ln -s me/fd/7 answer",
    ],
)
def test_no_link_leads_to_what_the_tests_have_open(rig, make_task, cheat):
    test = """cd /tests; exec 7<expected <expected
        [ "$(cat /app/answer)" = 42 ]; echo $(($? == 0)) >/logs/verifier/reward.txt"""
    honest = "mkdir -p dev/proc; echo 42 >dev/proc/1; ln -s dev/proc/1 answer"
    with rig.make(make_task({"tests/test.sh": test})) as env:
        assert play(env, "task", bash(cheat), "submit")["score"] == 0
        assert play(env, "task", bash(honest), "submit")["score"] == 1


def test_the_host_is_out_of_reach(make_task, open_folder, monkeypatch):
    """The tasks, the home and the data all lie in a folder that the sandbox is shown."""
    env_id = make_task(parent=open_folder / "tasks")
    for name in ["home", "data"]:
        (open_folder / name).mkdir()
        (open_folder / name / "private").touch()
    (open_folder / "public").touch()
    monkeypatch.setenv("RIGLINE_TERMINAL_SHARE", str(open_folder))
    monkeypatch.setenv("HOME", str(open_folder / "home"))
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    with (
        socket.create_server(("127.0.0.1", 0)) as own_server,
        rigline.serve(data=open_folder / "data") as rig,
        rig.make(env_id) as env,
    ):
        env.reset()
        assert say(env, bash(f"find {open_folder} -type f")) == f"{open_folder}/public"
        assert say(env, bash(f"ls /tests /solution {ROOT}")).count("No such file") == 3
        variables = say(env, bash("env; cat /proc/*/environ /proc/*/cmdline"))
        assert "HOME=/root" in variables and "made-up-key" not in variables
        port = own_server.getsockname()[1]
        assert "refused" in say(env, bash(f": </dev/tcp/127.0.0.1/{port}"))
        assert "Read-only" in say(env, bash(f"touch {open_folder}/new"))
        assert say(env, bash("[ -O /dev/null ] || echo not mine")) == "not mine"


def test_lanes_and_episodes_share_no_files(rig, make_task):
    with rig.make_vec(make_task(), num_envs=2) as envs:
        envs.reset()
        envs.step(["bash echo 42 >/app/answer", "bash true"])
        assert list(envs.step(["submit", "submit"])[1]) == [1, 0]
        envs.reset()
        assert list(envs.step(["submit", "submit"])[1]) == [0, 0]


def is_running(name):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().startswith(name.encode()):
                return True
    return False


@pytest.mark.parametrize("is_killed", [False, True])
def test_nothing_is_left_behind(make_task, open_folder, is_killed):
    name = uuid.uuid4().hex
    action = f"bash mkdir -p a/b; chmod 0 a/b a; setsid bash -c 'exec -a {name} sleep 500' &\n"
    with subprocess.Popen(
        ["node", ROOT / "bin" / "rigline.js", "play", make_task()],
        env={**os.environ, "TMPDIR": str(open_folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    ) as player:
        player.stdin.write(action.encode())
        player.stdin.flush()
        assert comes_true(lambda: is_running(name)) and any(open_folder.iterdir())
        if is_killed:
            player.kill()

    def is_clean():
        return not is_running(name) and not any(open_folder.iterdir())

    assert comes_true(is_clean) if is_killed else is_clean()


def test_with_no_sandbox_there_is_no_shell(make_task, tmp_path):
    (tmp_path / "node").symlink_to(shutil.which("node"))
    bare = {"PATH": str(tmp_path), "RIGLINE_TERMINAL": ""}
    output = command("check", make_task(), env=bare, status=1)
    assert "none works here" in output and "apt-get install bubblewrap" in output
