"""The tutorial, followed in an empty folder. The packages suite tries its way to install."""

import csv
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

import rigline

HERE = Path(__file__).parent
TUTORIAL = HERE.parents[2] / "docs/tutorial.md"
BLOCK = re.compile(r'^```(python|sh)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


def start(line, folder):
    program, *arguments = shlex.split(line)
    assert program == "python"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["RIGLINE_CACHE"] = str(folder / "cache")
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True)


def run(line, folder):
    with start(line, folder) as process:
        printed, _ = process.communicate()
    assert process.returncode == 0, printed
    return printed


def curricula_on_the_dashboard(line, folder):
    with start(line, folder) as server:
        try:
            url = server.stdout.readline().removeprefix("dashboard on ").strip().rstrip("/")
            with build_opener(ProxyHandler({})).open(f"{url}/api/index", timeout=60) as answer:
                return [each["name"] for each in json.load(answer)["curricula"]]
        finally:
            server.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder, what the commands printed, and the curricula that the dashboard listed."""
    folder, printed, shown = tmp_path_factory.mktemp("tutorial"), "", None
    for language, title, text in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        if language == "python":
            (folder / title).write_text(text, encoding="utf-8")
        elif "rigline dashboard" in text:
            shown = curricula_on_the_dashboard(text.strip(), folder)
        elif title != "install":
            printed += "".join(run(line, folder) for line in text.splitlines())
    return folder, printed, shown


ROUND = re.compile(
    r"^Epoch (?P<epoch>\d+): (?P<accepted>\d+) accepted, (?:(?P<on_trial>\d+) on trial, )?"
    r"(?P<rejected>\d+) rejected, (?P<steps>[\d,]+) steps\.\n(?P<summary>.*)\n"
    r"Held out: won (?P<percent>\d+)% of (?P<episodes>\d+) episodes\.\n"
    r"(?P<reasons>(?:Rejected .*\n)*)",
    re.M,
)


def figures_in(printed):
    rounds = [match.groupdict("0") for match in ROUND.finditer(printed)]
    assert [each["epoch"] for each in rounds] == list("1234567")
    won, episodes = map(int, re.findall(r"Held out: won (\d+) of (\d+)\.", printed)[-1])
    return {"rounds": rounds, "won": won, "episodes": episodes}


def test_the_tutorial_leads_to_held_out_wins_a_dashboard_a_report_and_exports(followed):
    folder, printed, shown = followed
    figures = figures_in(printed)
    assert figures["episodes"] == 100 and figures["won"] >= 80
    assert shown == ["first"]
    assert "py:my_env:make" in (folder / "runs/first/report.html").read_text(encoding="utf-8")
    rows = list(csv.DictReader((folder / "metrics.csv").read_text(encoding="utf-8").splitlines()))
    for each, row in zip(figures["rounds"], rows[1:], strict=True):
        assert (row["epoch"], f"{int(row['rigger_steps']):,}") == (each["epoch"], each["steps"])
        assert f"{float(row['held_out_success_rate']):.0%}" == f"{each['percent']}%"
    assert float(rows[-1]["evaluated_success_rate"]) == figures["won"] / 100


def drive(script, folder, facts):
    (folder / "facts.json").write_text(json.dumps(facts))
    command = ["node", "--test-reporter=spec", HERE / script, folder / "facts.json"]
    variables = {**os.environ, "RIGLINE_PYTHON": sys.executable}
    assert subprocess.run(command, env=variables, timeout=1200).returncode == 0


def test_chromium_finds_each_printed_figure_under_its_epoch(followed):
    folder, printed, _ = followed
    drive("tutorial.mjs", folder, figures_in(printed))


def train_a_table(curriculum, seed, budget):
    """Remembers the key that opened each door in a win. It counts every step by itself."""
    random, keys, steps = np.random.default_rng(seed), np.full(36, -1), 0

    def policy(seen):
        return np.where(keys[seen] >= 0, keys[seen], random.integers(3, size=len(seen)))

    with curriculum.make_vec(32, autoreset_mode="SameStep") as envs:
        seen, _ = envs.reset(seed=seed)
        paths = [{} for _ in seen]
        while steps + envs.replayed_steps < budget:
            steps += curriculum.end_epoch(policy).steps
            for _ in range(30):
                before, actions = seen, policy(seen)
                seen, rewards, terminated, _, _ = envs.step(actions)
                steps += 32
                for lane, path in enumerate(paths):
                    path[before[lane]] = actions[lane]
                    if rewards[lane]:
                        keys[list(path)] = list(path.values())
                    if terminated[lane]:
                        path.clear()
        won = curriculum.evaluate(policy, episodes=20).held_out.successes
        return {"won": won, "steps": steps + envs.replayed_steps}


def test_chromium_compares_seeds_of_a_rigged_run_and_its_control(followed, monkeypatch):
    folder, runs = followed[0], {}
    monkeypatch.chdir(folder)
    for seed in 0, 1:
        with rigline.serve(data=f"runs/{seed}") as rig:
            for name, designer in ("rigged", "search"), ("control", "none"):
                curriculum = rig.curriculum(
                    name, "py:my_env:make", seed=seed, designer=designer, tasks_per_round=4
                )
                runs[f"{seed}/{name}"] = train_a_table(curriculum, seed, 8000)
    drive("comparison.mjs", folder, runs)
