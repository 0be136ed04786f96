"""Runs the Python examples of a released manual, unchanged, against this checkout.

Usage: npm run test:released -- COMMIT [PYTEST_ARGUMENT...]

It runs the release's own tests of its manual and its tutorial. Examples that need an integration
suite's packages are left out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = ["python-bridge/tests/test_docs.py", "*/test_tutorial.py"]
FILES = ["README.md", "docs", "python-bridge/tests/doc_examples.py", *TESTS]


def main(commit: str, *arguments: str) -> int:
    archive = subprocess.check_output(["git", "archive", commit, *FILES], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        chosen = "(examples_run or tutorial) and not chromium"
        pytest = [sys.executable, "-m", "pytest", "-k", chosen]
        return subprocess.run([*pytest, *arguments], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
