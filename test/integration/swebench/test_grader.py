"""Rigline's parsers and rules against SWE-bench's own, on logs of shuffled awkward lines."""

import json
import random
import subprocess

from swebench.harness.grading import get_eval_report
from swebench.harness.log_parsers import PARSER_REGISTRY
from swebench.types import TestSpec as Spec
from terminals import ROOT

PARSERS = [name for name, parser in PARSER_REGISTRY.items() if parser.__module__.endswith("python")]
NAMES = [
    *["a.py::one", "a.py::two[x y]", "a.py::two[x z]", "a.py::p[/tmp/dir/f]", "a.py::p[//host]"],
    *["a.py::m[MouseButton.LEFT]", "test_one", "test_two (app.Case)", "[2]", "[100%]"],
]
STATUSES = ["PASSED"] * 6 + ["FAILED", "ERROR", "SKIPPED", "XFAIL", "ERROR:"]
FORMS = [
    *["{status} {name}", "{status} {name} - why - not", "{name} {status}", "{name} {status} [5%]"],
    *["[32m{status}[0m {name}", "{status} {name}\r", "PASSED", "{name} ... ok"],
    *["{name} ...  OK", "{name} ... FAIL", "{name} ... ERROR", "{name} ... skipped 'no'"],
    *["FAIL: {name}", "{name} ... noise\nok", "{name} ... Internal Server Error: /x/\nok"],
    *["{name} ... Testing against Django installed in x\n(0 silenced).\nok", "{name} ok"],
    *["{name} F", "{name} why E", "____ b.py:{name} ____", "--version is equivalent to version"],
    "Applying sites.0002_alter_domain_unique...test_no_migrations (m.C) ... ok",
]
OURS = f"""
import {{ readFileSync }} from "node:fs";
import {{ gradeLog }} from "{ROOT}/dist/envs/benchmarks/swebench/grading.js";
import {{ LOG_PARSERS }} from "{ROOT}/dist/envs/benchmarks/swebench/log-parsers.js";
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(({{ log, name, ...rules }}) => {{
  const parser = LOG_PARSERS.get(name);
  const statuses = Object.fromEntries(parser(log.replaceAll("\\r", "")));
  return [statuses, gradeLog(log, {{ ...rules, parser }})];
}})));
"""


def draw_case(rng):
    lines = [
        rng.choice(FORMS).format(name=rng.choice(NAMES), status=rng.choice(STATUSES))
        for _ in range(rng.randrange(25))
    ]
    marks = [">>>>> Start Test Output", ">>>>> End Test Output"]
    ending = rng.choice([*[">>>>> Test Exit Code: 0"] * 6, ">>>>> Test Exit Code: 1", ""])
    spoilt = rng.choice([*[""] * 15, ">>>>> Tests Timed Out"])
    inside = rng.choice([*[len(lines)] * 9, 0])
    log = "\n".join([marks[0], *lines[:inside], marks[1], *lines[inside:], ending, spoilt])
    name = rng.choice(PARSERS)
    known = [*PARSER_REGISTRY[name](log, None), "absent", "a.py::two[x"]
    lists = {
        "failToPass": [rng.choice(known)],
        "passToPass": rng.sample(known, 2)[: rng.randrange(3)],
    }
    return {"log": log, "name": name, "isFailOnly": rng.random() < 0.1, **lists}


def test_both_graders_agree(tmp_path):
    rng = random.Random(0)
    cases = [draw_case(rng) for _ in range(3000)]
    script = ["node", "--input-type=module", "-e", OURS]
    answers = json.loads(subprocess.check_output(script, input=json.dumps(cases), text=True))
    for case, (statuses, report) in zip(cases, answers, strict=True):
        assert statuses == PARSER_REGISTRY[case["name"]](case["log"].replace("\r", ""), None), case
        kind = "fail_only" if case["isFailOnly"] else "pass_and_fail"
        spec = Spec("i", "", [], "", "", case["failToPass"], case["passToPass"], case["name"], kind)
        (tmp_path / "log").write_bytes(case["log"].encode())
        prediction = {"instance_id": "i", "model_patch": "x"}
        theirs = get_eval_report(spec, prediction, tmp_path / "log", True)["i"]
        assert report["resolved"] == theirs["resolved"], case
        for group in ["FAIL_TO_PASS", "PASS_TO_PASS"]:
            assert report.get(group) == theirs.get("tests_status", {}).get(group), case
    assert 500 < sum(report["resolved"] for _, report in answers) < 2500
