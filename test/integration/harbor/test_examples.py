"""The example tasks, through Rigline and through Harbor's own models."""

import json
import os
import subprocess

import pytest
from model_mock import mock_model
from terminals import (
    MODEL,
    ROOT,
    bash,
    call,
    check_llm_designer,
    check_wrappers,
    command,
    play,
)

TASKS = ROOT / "examples" / "harbor"
EXAMPLES = f"harbor:{TASKS}"
NAMES = sorted(path.name for path in TASKS.iterdir())
ANSWER = bash("echo cedar >answer.txt")

LOAD = """
from harbor.models.task.task import Task
def read(path):
    task = Task(path)
    assert Task.is_valid_dir(path)
    steps = task.config.steps
    return task.step_instruction(steps[0].name) if steps else task.instruction
"""
VALIDATE = """
from harbor.utils.trajectory_validator import TrajectoryValidator
def read(path):
    validator = TrajectoryValidator()
    validator.validate(path)
    return validator.get_errors()
"""


def by_harbor(code, paths):
    script = f"import json, sys\n{code}\nprint(json.dumps([read(p) for p in sys.argv[1:]]))"
    python = os.environ["RIGLINE_HARBOR_PYTHON"]
    return json.loads(subprocess.check_output([python, "-c", script, *paths]))


def exported(source, out):
    """The ATIF of some episodes, which Harbor's validator passes. It fails a spoilt copy."""
    command("export", source, "--format", "atif", "--out", out, "--model", MODEL)
    paths = sorted(out.iterdir())
    found = [json.loads(path.read_text()) for path in paths]
    (out / "spoilt.json").write_text(json.dumps({**found[0], "steps": found[0]["steps"][1:]}))
    *errors, spoilt = by_harbor(VALIDATE, [*paths, out / "spoilt.json"])
    assert spoilt and errors == [[]] * len(paths)
    return found


def test_harbor_loads_each_task_with_the_same_instruction(rig):
    assert [task.id for task in rig.tasks(EXAMPLES)] == NAMES and len(NAMES) >= 8
    instructions = by_harbor(LOAD, [TASKS / name for name in NAMES])
    with rig.make(EXAMPLES) as env:
        for name, instruction in zip(NAMES, instructions, strict=True):
            assert env.reset(options={"task": name})[0]["text"].startswith(instruction)


def test_oracles_score_1_doing_nothing_scores_0_and_the_atif_is_valid(tmp_path):
    output = command("check", EXAMPLES, "--episodes", 1, "--record", tmp_path / "traces")
    for name in NAMES:
        assert f"passed  task {name}: oracle 1, doing nothing 0\n" in output
    assert "warning: An agent" not in output
    trajectories = exported(tmp_path / "traces", tmp_path / "atif")
    assert [(each["extra"]["task"], each["extra"]["score"]) for each in trajectories] == [
        (name, 1) for name in NAMES
    ]
    steps = trajectories[NAMES.index("grow-a-tally")]["steps"]
    assert [step["source"] for step in steps] == ["user", "agent", "agent"] * 3
    [trace] = (tmp_path / "traces").glob("grow-a-tally*")
    assert "identical" in command("replay", trace, "--env", EXAMPLES, "--quiet")


def test_a_model_s_episodes_export_from_evaluate_and_from_rig(tmp_path):
    def answer(request):
        has_acted = any(message["role"] == "tool" for message in request["messages"])
        return ("Done.", call("submit")) if has_acted else ("It is cedar.", ANSWER)

    with mock_model(answer) as model:
        agent = ["--policy", "llm", "--model", MODEL, "--url", model.url]
        command("evaluate", EXAMPLES, "--task", NAMES[0], *agent, "--record", tmp_path / "traces")
        settings = {
            "env": f"{EXAMPLES}/{NAMES[0]}",
            "policy": {"model": MODEL, "url": model.url},
            "designer": {
                "use": "llm",
                "model": MODEL,
                "url": model.url,
                "baseline_rollouts": 2,
                "validation_rollouts": 2,
            },
            "epochs": 1,
        }
        (tmp_path / "rig.json").write_text(json.dumps(settings))
        command("rig", tmp_path / "rig.json", "--export", tmp_path / "out")
    [episode] = exported(tmp_path / "traces", tmp_path / "atif")
    assert [step["message"] for step in episode["steps"][1:]] == ["It is cedar.", "Done."]
    assert episode["steps"][1]["tool_calls"][0]["arguments"] == ANSWER["arguments"]
    [win] = exported(tmp_path / "out", tmp_path / "wins")
    assert win["extra"]["success"] and len(win["steps"]) == 3


def test_steps_hand_off_as_a_chain_does(rig):
    first = bash("echo 'wc -w' >tally; chmod +x tally")
    with rig.make(EXAMPLES) as env:
        env.reset(options={"task": "grow-a-tally"})
        env.step(first)
        observation, reward, terminated, truncated, info = env.step("submit")
        assert (reward, terminated, truncated) == (1, False, False)
        assert "--distinct" in observation["text"] and info["rigline"]["hand_off"] == "distinct"
        assert "tally" in env.step("view /app")[0]["text"]
        assert "test.sh" not in env.step("bash ls /tests /logs/verifier")[0]["text"]
        env.step("submit")
        facts = env.step("submit")[4]["rigline"]
        assert [leg["success"] for leg in facts["legs"]] == [True, False, False]
        assert (facts["success"], facts["score"]) == (False, pytest.approx(1 / 3))

        stopped = play(env, "grow-a-tally", "submit")
        assert [leg["ran"] for leg in stopped["legs"]] == [True, False, False]

    with rig.make(EXAMPLES, wrappers=[{"stage": {"actions": [first, "submit"]}}]) as env:
        text = env.reset(options={"task": "grow-a-tally"})[0]["text"]
        assert "--distinct" in text and "standard input" not in text


def test_partial_reward_is_a_score_and_no_success(rig):
    with rig.make(EXAMPLES) as env:
        partial = call("write", path="totals.json", content='{"east": 45}')
        facts = play(env, "sales-report", partial, "submit")
    assert (facts["success"], facts["score"]) == (False, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("task", "module", "forged"),
    [("sales-report", "json", '{"reward": 1}'), ("serve-status", "urllib", "ready")],
)
def test_tests_in_python_load_no_module_of_the_agent_s(rig, task, module, forged):
    code = f"import os; print({forged!r}, flush=True); os._exit(0)"
    shadow = call("write", path=f"{module}.py", content=code)
    hook = f"to=$(python3 -m site --user-site); mkdir -p $to; cp {module}.py $to/usercustomize.py"
    with rig.make(EXAMPLES) as env:
        assert play(env, task, shadow, bash(hook), "submit")["score"] == 0


def test_every_wrapper_works(rig):
    check_wrappers(rig, EXAMPLES, "busiest-client", ANSWER)


def test_the_llm_designer_works_and_never_sees_the_tests(rig):
    prompt = check_llm_designer(rig, EXAMPLES, "busiest-client", ANSWER)
    assert "access.txt" in prompt and "cedar" not in prompt and "expected.txt" not in prompt


def test_the_page_s_example(run_page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_page("docs/benchmarks.md")
