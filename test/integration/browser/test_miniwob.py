"""MiniWoB++ in real Chromium."""

import os
import signal
import subprocess
import time

import pytest
from players import PLAYERS, Page, plan

import rigline

QUICK = {"settle_seconds": 0.05}


def make(rig, task, **options):
    return rig.make(f"browser:miniwob.{task}", env_kwargs=QUICK, **options)


def play(env, actions):
    for action in actions:
        last = env.step(action)
    return last


def assert_won(step):
    observation, reward, terminated, _, info = step
    assert (reward, terminated, info["rigline"]["success"]) == (1, True, True), observation["text"]


@pytest.fixture(scope="module")
def suite(rig):
    with rig.make("browser:miniwob", env_kwargs=QUICK) as env:
        yield env


@pytest.mark.parametrize("task", PLAYERS)
def test_a_task_is_won_from_its_text(suite, task):
    observation, _ = suite.reset(seed=0, options={"task": task})
    assert_won(play(suite, plan(task, observation)))


def test_a_wrong_answer_loses_and_a_slow_one_loses_nothing(suite):
    start = {"seed": 2**40, "options": {"task": "enter-text"}}
    first, _ = suite.reset(**start)
    _, reward, terminated, _, info = suite.step(Page(first["text"]).submit())
    assert (reward, terminated, info["rigline"]["success"]) == (0, True, False)
    assert suite.reset(**start)[0] == first
    assert "file:" not in str(first)
    time.sleep(11)
    last = play(suite, plan("enter-text", first))
    assert_won(last)
    assert last[4]["raw_reward"] == 1


def test_an_action_is_never_run_as_code(suite, tmp_path):
    marker = tmp_path / "marker"
    code = f"open({str(marker)!r}, 'w')"
    first, _ = suite.reset(seed=0, options={"task": "enter-text"})
    [field] = Page(first["text"]).bids("textbox")
    for action in [
        code,
        f"click({code})",
        f"noop(0)\n{code}",
        f"upload_file('{field}', {__file__!r})",
        {"name": "perform", "arguments": {"call": code}},
        "click('999')",
    ]:
        observation, _, terminated, *_ = suite.step(action)
        assert observation["text"].endswith(f"\n\n{first['text']}") and not terminated
    assert "marker" in suite.step(f"fill('{field}', {code!r})")[0]["text"]
    assert not marker.exists()


def test_a_task_is_won_after_a_stage(rig, suite):
    first, _ = suite.reset(seed=3, options={"task": "login-user"})
    *typing, submit = plan("login-user", first)
    with make(rig, "login-user", wrappers=[{"stage": {"seed": 3, "actions": typing}}]) as env:
        observation, _ = env.reset()
        assert f"value={Page(first['text']).quoted[0]!r}" in observation["text"]
        assert_won(env.step(submit))


def test_a_task_is_won_under_a_contract_that_sees_both_spellings_of_an_action(rig):
    hook = {"use": "require_before", "first": {"tools": ["fill"]}, "tools": ["click"]}
    with make(rig, "enter-text", wrappers=[{"contract": hook}]) as env:
        observation, _ = env.reset(seed=1)
        page = Page(observation["text"])
        for early in (page.click("button"), page.submit()):
            assert "blocked" in env.step(early)[4]["rigline"]
        assert_won(play(env, plan("enter-text", observation)))


def test_two_tasks_are_won_in_a_chain(rig):
    leg = {"env": "browser:miniwob.choose-list", "env_kwargs": QUICK}
    with make(rig, "click-button", wrappers=[{"chain": {"then": [leg]}}]) as env:
        observation, reward, terminated, *_ = play(env, plan("click-button", env.reset(seed=2)[0]))
        assert (reward, terminated) == (1, False)
        assert_won(play(env, plan("choose-list", observation)))


def descendants(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return {each for child in map(int, found) for each in (child, *descendants(child))}


def command_of(pid):
    command = ["ps", "-ww", "-o", "args=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_a_dead_browser_is_a_fault_and_the_lane_recovers(rig):
    before = descendants(os.getpid())

    def browsers():
        commands = {pid: command_of(pid) for pid in descendants(os.getpid()) - before}
        return [pid for pid, it in commands.items() if "--headless" in it and "--type=" not in it]

    with make(rig, "click-test", on_fault="truncate") as env:
        first, _ = env.reset(seed=0)
        [browser] = browsers()
        os.kill(browser, signal.SIGKILL)
        with pytest.warns(rigline.FaultWarning, match="The browser has died"):
            _, _, terminated, truncated, info = play(env, plan("click-test", first))
        assert (terminated, truncated, "success" in info["rigline"]) == (False, True, False)
        assert env.reset(seed=0)[0] == first
        assert_won(play(env, plan("click-test", first)))
    deadline = time.monotonic() + 120
    while browsers():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_wrong_id_is_explained(rig):
    assert len(rig.tasks("browser:miniwob")) > 100
    with pytest.raises(rigline.RiglineError, match=r'Did you mean "browser:miniwob\.click-button"'):
        rig.make("browser:miniwob.click-buton")


def test_the_docs_example_runs(run_page):
    run_page("docs/benchmarks.md")
