"""What every suite may use. scripts/test-integration.mjs says what a suite is."""

import subprocess
import sys
from pathlib import Path

import pytest

RECIPES = Path(__file__).parents[2] / "examples" / "trainers"


@pytest.fixture
def run_recipe(tmp_path):
    """Runs a script of examples/trainers in `tmp_path`, and returns what it printed."""

    def run(name, *arguments, timeout=1800):
        command = [sys.executable, RECIPES / name, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=timeout
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
