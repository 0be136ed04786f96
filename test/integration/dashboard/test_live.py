"""Has live.mjs watch a script that is run again, and an experiment under way."""

import os
import subprocess
import sys
from pathlib import Path


def test_a_page_follows_runs_that_start_and_stop(tmp_path):
    variables = {
        **os.environ,
        "RIGLINE_PYTHON": sys.executable,
        "RIGLINE_CACHE": str(tmp_path / "cache"),
    }
    command = ["node", "--test-reporter=spec", Path(__file__).with_name("live.mjs")]
    assert subprocess.run(command, cwd=tmp_path, env=variables, timeout=1200).returncode == 0
