"""Writes three small git repositories, and an instance in SWE-bench's format for each.

    python examples/swebench/make_instances.py runs/swe
    rigline check swebench:runs/swe/instances.jsonl

Each repository has a commit with a bug, and a later one with its fix and a test for it.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

# The module's name, the issue, its function, the bug's fix, and an old and a new assertion.
BUGS = [
    (
        "ranges",
        "`run(1, 3)` leaves 3 out, but both ends should be included.",
        "def run(first, last):\n    return list(range(first, last))\n",
        ("range(first, last)", "range(first, last + 1)"),
        ("run(3, 1) == []", "run(1, 3) == [1, 2, 3]"),
    ),
    (
        "initials",
        "`run('ada  king')` raises IndexError when names are two spaces apart.",
        "def run(name):\n    return ''.join(part[0].upper() for part in name.split(' '))\n",
        ("split(' ')", "split()"),
        ("run('ada king') == 'AK'", "run('ada  king') == 'AK'"),
    ),
    (
        "clock",
        "`run(65)` gives '1:5', and should give '1:05'.",
        "def run(seconds):\n    return f'{seconds // 60}:{seconds % 60}'\n",
        ("% 60}", "% 60:02}"),
        ("run(75) == '1:15'", "run(65) == '1:05'"),
    ),
]

TEST = """import unittest

from {module} import run


class Test(unittest.TestCase):
    def test_it(self):
        assert {claim}
"""

EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
cd /testbed
git checkout {base} test_new.py
git apply -v - <<'END_OF_PATCH'
{test_patch}END_OF_PATCH
: '>>>>> Start Test Output'
python3 -m unittest -v test_old test_new
: '>>>>> End Test Output'
"""

# Fixed, so that the commits' hashes are.
AUTHORSHIP = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {
        "NAME": "dev",
        "EMAIL": "dev@example.com",
        "DATE": "@1700000000 +0000",
    }.items()
}


def git(repository: Path, *arguments: str) -> str:
    variables = {**os.environ, **AUTHORSHIP, "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", "-C", repository, *arguments], env=variables, text=True)


def commit(repository: Path, files: dict[str, str], message: str) -> str:
    for name, text in files.items():
        (repository / name).write_text(text)
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", "--message", message)
    return git(repository, "rev-parse", "HEAD").strip()


def main(folder: Path) -> None:
    lines = []
    for module, issue, source, fix, claims in BUGS:
        repository = folder / "repos" / "example" / module
        repository.mkdir(parents=True)
        git(repository, "init", "--quiet", "--initial-branch", "main")
        old_test, new_test = (TEST.format(module=module, claim=claim) for claim in claims)
        base = commit(repository, {f"{module}.py": source, "test_old.py": old_test}, "Start")
        commit(repository, {f"{module}.py": source.replace(*fix), "test_new.py": new_test}, "Fix")
        test_patch = git(repository, "diff", base, "--", "test_new.py")
        instance = {
            "instance_id": f"example__{module}-1",
            "repo": f"example/{module}",
            "version": "1.0",
            "base_commit": base,
            "problem_statement": issue,
            "patch": git(repository, "diff", base, "--", f"{module}.py"),
            "test_patch": test_patch,
            "FAIL_TO_PASS": json.dumps(["test_it (test_new.Test.test_it)"]),
            "PASS_TO_PASS": json.dumps(["test_it (test_old.Test.test_it)"]),
            "image": "python:3.12",
            "eval_script": EVAL_SCRIPT.format(base=base, test_patch=test_patch),
            # It reads unittest's output too. These names are those of Python 3.11 and later.
            "log_parser": "parse_log_django",
            "eval_type": "pass_and_fail",
        }
        lines.append(json.dumps(instance) + "\n")
    (folder / "instances.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
