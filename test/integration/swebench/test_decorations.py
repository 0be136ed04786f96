"""The output of real runs of pytest, in the forms that its options give it."""

import json
import os
import subprocess
import sys

import pytest
from terminals import ROOT

TESTS = """import pytest
def test_good(): pass
@pytest.mark.parametrize("value", ["a-b"])
def test_case(value): pass
@pytest.mark.xfail
def test_known(): assert False
def test_bad(): assert False
"""
GOOD = [f"test_it.py::{name}" for name in ["test_good", "test_case[a-b]", "test_known"]]
BAD = "test_it.py::test_bad"
GRADE = f"""
import {{ readFileSync }} from "node:fs";
import {{ END_MARK, gradeLog, START_MARK }} from "{ROOT}/dist/envs/benchmarks/swebench/grading.js";
import {{ LOG_PARSERS }} from "{ROOT}/dist/envs/benchmarks/swebench/log-parsers.js";
const {{ output, failToPass }} = JSON.parse(readFileSync(0, "utf8"));
const log = [START_MARK, output, END_MARK].join("\\n");
console.log(JSON.stringify(["pytest", "pytest_options", "pytest_v2", "matplotlib"].map((name) => {{
  const parser = LOG_PARSERS.get(`parse_log_${{name}}`);
  return gradeLog(log, {{ failToPass, passToPass: [], parser }}).FAIL_TO_PASS;
}})));
"""


@pytest.mark.parametrize(
    "options",
    [
        "-rA --color=yes",
        "-rA -v --color=yes",
        "-v",
        "-vv --color=yes -o console_output_style=count",
        "-v -o console_output_style=times",
    ],
)
def test_each_outcome_is_read(tmp_path, options):
    (tmp_path / "test_it.py").write_text(TESTS)
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *options.split()],
        cwd=tmp_path,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    ).stdout
    case = json.dumps({"output": output.replace("\n", "\r\n"), "failToPass": [*GOOD, BAD]})
    graded = subprocess.check_output(
        ["node", "--input-type=module", "-e", GRADE], input=case.encode()
    )
    assert json.loads(graded) == [{"success": GOOD, "failure": [BAD]}] * 4, output
