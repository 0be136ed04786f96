"""The tutorial, followed in an empty folder. The packages suite tries its way to install."""

import os
import re
import shlex
import subprocess
import sys

from doc_examples import TUTORIAL

BLOCK = re.compile(r'^```(python|sh)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)


def run(line, folder):
    program, *arguments = shlex.split(line)
    assert program == "python"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"cwd": folder, "env": variables, "text": True}
    result = subprocess.run(
        [sys.executable, *arguments], capture_output=True, timeout=300, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_tutorial_ends_with_a_policy_that_wins_held_out_tasks(tmp_path):
    printed = ""
    for language, title, text in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        if language == "python":
            (tmp_path / title).write_text(text, encoding="utf-8")
        elif title != "install":
            printed += "".join(run(line, tmp_path) for line in text.splitlines())

    won, episodes = map(int, re.findall(r"Held out: won (\d+) of (\d+)\.", printed)[-1])
    assert episodes == 100 and won >= 80
