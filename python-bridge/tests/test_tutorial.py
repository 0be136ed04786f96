"""The tutorial, followed in an empty folder. The packages suite tries its way to install."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

from doc_examples import TUTORIAL

BLOCK = re.compile(r'^```(python|sh)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


def start(line, folder):
    program, *arguments = shlex.split(line)
    assert program == "python"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True)


def run(line, folder):
    with start(line, folder) as process:
        printed, _ = process.communicate()
    assert process.returncode == 0, printed
    return printed


def curricula_on_the_dashboard(line, folder):
    """On free ports, in place of the page's."""
    with start(line.replace(":8080", ":0") + " --listen 127.0.0.1:0", folder) as server:
        try:
            url = server.stdout.readline().removeprefix("dashboard on ").strip().rstrip("/")
            with build_opener(ProxyHandler({})).open(f"{url}/api/index", timeout=60) as answer:
                return [each["name"] for each in json.load(answer)["curricula"]]
        finally:
            server.send_signal(signal.SIGINT)


def test_the_tutorial_leads_to_held_out_wins_a_dashboard_and_a_report(tmp_path):
    printed, shown = "", None
    for language, title, text in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        if language == "python":
            (tmp_path / title).write_text(text, encoding="utf-8")
        elif "--dashboard" in text:
            shown = curricula_on_the_dashboard(text.strip(), tmp_path)
        elif title != "install":
            printed += "".join(run(line, tmp_path) for line in text.splitlines())

    won, episodes = map(int, re.findall(r"Held out: won (\d+) of (\d+)\.", printed)[-1])
    assert episodes == 100 and won >= 80
    assert shown == ["first"]
    assert "py:my_env:make" in (tmp_path / "runs/first/report.html").read_text(encoding="utf-8")
    assert len((tmp_path / "metrics.csv").read_text(encoding="utf-8").splitlines()) == 1 + 8
