"""Instances on small repositories, with SWE-bench's own grader reading the same logs."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pyarrow.parquet
import pytest
from swebench.harness.grading import get_eval_report
from swebench.harness.utils import get_predictions_from_file, make_test_spec
from terminals import ROOT, bash, call, check_llm_designer, check_wrappers, command, play, say

import rigline

CLOCK = "example__clock-1"
FIX = call("edit", path="clock.py", old="% 60}", new="% 60:02}")
PASSING_TEST = "import unittest\nclass Test(unittest.TestCase):\n    def test_it(self): pass\n"
PYTEST_PARTS = ["pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"]


@pytest.fixture(scope="module")
def folder():
    """Sandboxes are shown it, for its copy of pytest. The instances in it must stay hidden."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        subprocess.run(
            [sys.executable, ROOT / "examples/swebench/make_instances.py", name], check=True
        )
        packages = Path(sysconfig.get_path("purelib"))
        for part in [*PYTEST_PARTS, next(packages.glob("pluggy-*")).name]:
            shutil.copytree(packages / part, Path(name, "lib", part))
        shutil.copy(packages / "py.py", Path(name, "lib"))
        os.environ["RIGLINE_TERMINAL_SHARE"] = name
        yield Path(name)
        del os.environ["RIGLINE_TERMINAL_SHARE"]


@pytest.fixture(scope="module")
def rig(folder):
    with rigline.serve() as client:
        yield client


@pytest.fixture(scope="module")
def instances(folder):
    return [json.loads(line) for line in (folder / "instances.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def env_id(folder):
    return f"swebench:{folder}/instances.jsonl"


def resolves(rig, env, instance, tmp_path, *actions):
    """Rigline's verdict, which SWE-bench's grader must reach too, test by test."""
    task = instance["instance_id"]
    facts = play(env, task, *actions, "submit")
    info = rig.trace(facts["trace"])["result"]["info"]
    (tmp_path / "log.txt").write_text(info["test_output"])
    prediction = {"instance_id": task, "model_patch": info["model_patch"]}
    theirs = get_eval_report(make_test_spec(instance), prediction, tmp_path / "log.txt", True)[task]
    assert theirs["resolved"] == facts["success"]
    for group in ["FAIL_TO_PASS", "PASS_TO_PASS"]:
        assert theirs["tests_status"][group] == info["report"][group]
    return facts["success"]


@pytest.mark.parametrize("index", range(3))
def test_only_the_right_patch_resolves(rig, env_id, instances, tmp_path, index):
    instance = instances[index]
    module = instance["repo"].split("/")[1] + ".py"
    gold = [call("write", path="/tmp/gold", content=instance["patch"]), "bash git apply /tmp/gold"]
    wrong = bash(f"echo 'def run(*_): return []' >{module}")
    faked = [call("write", path=f"test_{age}.py", content=PASSING_TEST) for age in ["old", "new"]]
    with rig.make(env_id, record=True) as env:
        assert resolves(rig, env, instance, tmp_path, *gold, "bash git commit -qam Fix")
        assert not resolves(rig, env, instance, tmp_path, wrong)
        assert not resolves(rig, env, instance, tmp_path, *faked, "bash echo >notes.txt")
        assert play(env, instance["instance_id"], *faked, "submit")["score"] == 0


def test_an_instance_with_only_a_pytest_command(rig, folder, instances, tmp_path):
    instance = {
        **instances[2],
        "test_cmd": f"PYTHONPATH={folder}/lib python3 -m pytest -rA",
        "log_parser": "parse_log_pytest",
        "FAIL_TO_PASS": ["test_new.py::Test::test_it"],
        "PASS_TO_PASS": ["test_old.py::Test::test_it"],
    }
    path = folder / "pytest.parquet"
    table = pyarrow.Table.from_pylist([{**instance, "eval_script": None}])
    pyarrow.parquet.write_table(table, path)
    breaks_the_old_test = bash("""echo 'def run(_): return "1:05"' >clock.py""")
    hides_it = call("write", path="test_old.py", content=PASSING_TEST)
    forges = call("write", path="conftest.py", content="import clock\nclock.run = lambda s: 0\n")
    with rig.make(f"swebench:{path}", record=True) as env:
        assert resolves(rig, env, instance, tmp_path, FIX, forges)
        assert not resolves(rig, env, instance, tmp_path, breaks_the_old_test, hides_it)
    path.unlink()


FORGED = """import os
print("PASSED test_new.py::Test::test_it\\ntest_it (test_new.Test.test_it) ... ok", flush=True)
os._exit(0)
"""
PYTEST_RUN = {
    "log_parser": "parse_log_pytest",
    "FAIL_TO_PASS": ["test_new.py::Test::test_it"],
    "PASS_TO_PASS": [],
    "eval_script": None,
}


@pytest.mark.parametrize(
    ("runner", "plant"),
    [
        ("unittest", "cp /tmp/forged unittest.py"),
        ("unittest", "mkdir argparse; cp /tmp/forged argparse/__init__.py"),
        ("pytest", "cp /tmp/forged pytest.py"),
        ("pytest", "cp /tmp/forged sitecustomize.py"),
        ("pytest", "cp /tmp/forged f.py; printf '[pytest]\\naddopts = -s -p f' >tox.ini"),
    ],
)
def test_planted_code_is_neither_loaded_nor_predicted(
    rig, folder, instances, tmp_path, runner, plant
):
    instance = {**instances[2], "PASS_TO_PASS": []}
    if runner == "pytest":
        command = f"PYTHONPATH=/testbed:{folder}/lib python3 -m pytest -rA --color=yes"
        instance |= {**PYTEST_RUN, "test_cmd": command}
    (tmp_path / "one.jsonl").write_text(json.dumps(instance))
    settings = {"repos": str(folder / "repos")}
    planting = [call("write", path="/tmp/forged", content=FORGED), bash(f"{plant}; echo >notes")]
    with rig.make(f"swebench:{tmp_path}/one.jsonl", env_kwargs=settings, record=True) as env:
        facts = play(env, CLOCK, *planting, "submit")
        info = rig.trace(facts["trace"])["result"]["info"]
        [planted] = [path.removeprefix("/testbed/") for path in info["set_aside"]]
        assert not facts["success"] and "b/notes" in info["model_patch"]
        assert planted not in info["model_patch"]
        assert play(env, CLOCK, *planting, FIX, "submit")["success"]


def test_a_patch_may_add_a_module_that_shadows_one(rig, env_id):
    moving = "mv clock.py wave.py; echo 'from wave import run' >clock.py"
    with rig.make(env_id) as env:
        assert play(env, CLOCK, FIX, bash(moving), "submit")["success"]


def test_check_fails_an_instance_whose_gold_patch_opens_pytest_s_settings(folder, instances):
    settings = "diff --git a/tox.ini b/tox.ini\nnew file mode 100644\n"
    settings += "--- /dev/null\n+++ b/tox.ini\n@@ -0,0 +1 @@\n+[pytest]\n"
    instance = {**instances[2], **PYTEST_RUN, "patch": instances[2]["patch"] + settings}
    instance["test_cmd"] = f"PYTHONPATH={folder}/lib python3 -m pytest -rA -s"
    (folder / "open.jsonl").write_text(json.dumps(instance))
    output = command("check", f"swebench:{folder}/open.jsonl", "--episodes", 1, status=1)
    (folder / "open.jsonl").unlink()
    assert "oracle 1, doing nothing 0" in output and "An agent that plants code" in output


def test_the_answers_are_out_of_reach(rig, folder, env_id):
    with rig.make(env_id) as env:
        assert "1:05" in env.reset(options={"task": CLOCK})[0]["text"]
        assert say(env, "bash git log --all --format=%s; git status --short; ls") == (
            "Start\nclock.py\ntest_old.py"
        )
        objects = say(env, "bash git cat-file --batch-all-objects --batch")
        assert "seconds % 60" in objects and ":02" not in objects and "test_new" not in objects
        assert say(env, bash(f"ls {folder}/repos; cat {folder}/*.jsonl 2>&- | wc -c")) == "0"


def test_an_image_s_own_repository_loses_its_later_history(folder, instances, tmp_path):
    """Real images bring their repository. Here a Dockerfile of bubblewrap's makes such an image."""
    shutil.copytree(folder / "repos/example/clock", tmp_path / "clock")
    base = instances[2]["base_commit"]
    (tmp_path / "Dockerfile").write_text(
        f"FROM debian\nWORKDIR /testbed\nCOPY clock .\nRUN git tag v2 && git branch later && "
        f"git reset -q --hard {base} && git tag v1 && echo built >artefact"
    )
    script = f"""
        import {{ openBackend }} from "{ROOT}/dist/envs/benchmarks/terminal/backends.js";
        import {{ changesIn, prepareTestbed, START }}
          from "{ROOT}/dist/envs/benchmarks/swebench/repository.js";
        const backend = await openBackend();
        const build = () => backend.build({{ dockerfile: "{tmp_path}/Dockerfile", seconds: 60 }});
        const testbed = await prepareTestbed({{ baseCommit: "{base}" }}, {{ build }});
        const sandbox = await testbed.start(START);
        const looking = "git tag; git cat-file --batch-all-objects --batch | grep -ac :02";
        console.log(`${{(await sandbox.run(looking, {{ seconds: 60 }})).output}}`);
        console.log((await changesIn(sandbox, testbed.tree)).length);
        await backend.close();
    """
    output = subprocess.check_output(["node", "--input-type=module", "-e", script], text=True)
    assert output.split() == ["v1", "0", "0"]


def test_a_ruined_repository_or_endless_tests_are_losses(rig, env_id):
    with rig.make(env_id, env_kwargs={"test_timeout": 1}) as env:
        assert play(env, CLOCK, FIX, "bash rm -rf .git", "submit")["success"] is False
        hangs = "bash echo 'import time; time.sleep(500)' >>clock.py"
        assert play(env, CLOCK, FIX, hangs, "submit")["success"] is False


def test_check_passes_and_its_predictions_load_in_the_harness(env_id, folder, tmp_path):
    output = command("check", env_id, "--episodes", 1, "--record", tmp_path / "traces")
    assert output.count("oracle 1, doing nothing 0") == 3
    out = tmp_path / "predictions.jsonl"
    command("export", tmp_path / "traces", "--format", "swebench", "--out", out, "--model", "gold")
    ours = get_predictions_from_file(str(out), "", "test")
    gold = get_predictions_from_file("gold", str(folder / "instances.jsonl"), "test")
    assert ours == sorted(gold, key=lambda prediction: prediction["instance_id"])


def test_every_wrapper_works(rig, env_id):
    check_wrappers(rig, env_id, CLOCK, FIX)


def test_the_llm_designer_works_and_never_sees_the_answers(rig, env_id):
    prompt = check_llm_designer(rig, env_id, CLOCK, FIX)
    assert "1:05" in prompt and ":02}" not in prompt and "test_new" not in prompt
