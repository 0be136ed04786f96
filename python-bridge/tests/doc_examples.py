"""Runs a page's Python examples. A block marked `suite=NAME` is left to that integration suite."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = sorted({ROOT / "README.md", *ROOT.glob("docs/**/*.md")} - {TUTORIAL})
BLOCK = re.compile(r"^( *)```python\b(?: suite=(\S+))?[^\n]*\n(.*?)^\1```", re.M | re.S)


def suites_of(page):
    """None stands for the blocks that need no heavy package."""
    return {block[2] for block in BLOCK.finditer(page.read_text(encoding="utf-8"))}


def run_examples(page, folder, suite=None):
    """The blocks run in order, each on its own lines, so that tracebacks point into the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        if block[2] == suite:
            script += "\n" * (text.count("\n", 0, block.start(3)) - script.count("\n"))
            script += textwrap.dedent(block[3])
    assert script, f"{page.name} has no example for the suite {suite}."
    file = folder / f"{page.stem}_md.py"
    file.write_text(script, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, file], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
