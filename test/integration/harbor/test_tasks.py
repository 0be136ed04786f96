"""Tasks that are odd or broken."""

import json
import subprocess
import warnings

import pytest
from harbor_tasks import TWO_STEPS, scoring
from model_mock import mock_model
from terminals import MODEL, ROOT, bash, call, command, play, say

import rigline

SOLVE = "bash echo 42 >answer"


@pytest.mark.parametrize(
    ("work", "problem"),
    [
        ("exit 3", "status 3, and wrote neither reward.txt nor reward.json"),
        ("echo nan >/logs/verifier/reward.txt", "not one finite number"),
        ("echo 1 >/logs/verifier/reward.txt; sleep 500", "did not end within 5 s"),
        ("yes", "printed without end"),
        ("kill -9 $$", "status 137"),
        ("kill -9 -1", "ended its shell"),
    ],
)
def test_work_that_leaves_the_tests_no_reward_is_a_loss(rig, make_task, work, problem):
    tests = "[ -f work ] && . ./work || echo 0 >/logs/verifier/reward.txt"
    seconds = 5 if "sleep" in work else 600
    env_id = make_task({"tests/test.sh": tests, "task.toml": f"verifier.timeout_sec = {seconds}"})
    with rig.make(env_id, record=True) as env:
        facts = play(env, "task", call("write", path="work", content=work), "submit")
    assert (facts["success"], facts["score"]) == (False, 0)
    assert problem in rig.trace(facts["trace"])["result"]["info"]["problem"]


def test_a_step_that_the_agent_made_impossible_is_a_loss(rig, make_task):
    steps = {**TWO_STEPS, "steps/second/workdir/setup.sh": "mkdir next"}
    with rig.make(make_task(steps)) as env:
        facts = play(env, "task", f"{SOLVE}; touch next", "submit")
    assert [leg["success"] for leg in facts["legs"]] == [True, False] and facts["score"] == 0.5


def test_a_disk_that_the_agent_filled_is_a_loss(make_task, open_folder):
    """The server's temporary folder is a small file system in memory."""
    disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(2**23), "--tmpfs", open_folder]
    server = ["--setenv", "TMPDIR", open_folder, "node", ROOT / "bin" / "rigline.js"]
    played = subprocess.run(
        [*disk, *server, "play", make_task()],
        input="bash head -c 9M /dev/zero >big\nsubmit\n",
        capture_output=True,
        text=True,
    )
    assert played.returncode == 0, played.stderr
    assert "No space left" in played.stdout and "the task is lost" in played.stdout


def test_files_that_a_harborignore_lists_are_left_out(rig, make_task):
    files = {f"tests/{name}": "" for name in ["a.tmp", "old/b", "in/c.tmp", "in/kept.tmp"]}
    files |= {"tests/.harborignore": "*.tmp\r\nold/\r\n", "tests/in/.harborignore": "!kept.tmp"}
    listing = "$(cd /tests; find . -type f | sort | xargs)"
    files["tests/test.sh"] = scoring(f'[ "{listing}" = "./expected ./in/kept.tmp ./test.sh" ]')
    with rig.make(make_task(files)) as env:
        assert play(env, "task", "submit")["score"] == 1


def test_rewards_with_no_key_to_score_by_are_an_error(rig, make_task):
    env_id = make_task({"tests/test.sh": """echo '{"a": 1, "b": 0}' >/logs/verifier/reward.json"""})
    with rig.make(env_id) as env, pytest.raises(rigline.RiglineError, match="reward_key"):
        play(env, "task", "submit")


def test_the_output_of_tests_that_give_no_reward_is_kept_from_the_designer(rig, make_task):
    test = "if [ -e jam ]; then echo Expected SECRET; else echo 0 >/logs/verifier/reward.txt; fi"
    prompts = []

    def answer(request):
        prompts.append(json.dumps(request))
        diagnosis = {"diagnosis": "It gives up.", "citations": [{"episode": 1, "step": 1}]}
        jam = {"stage": {"actions": ["bash touch jam"]}}
        return json.dumps({**diagnosis, "wrappers": [jam], "witness": []})

    with mock_model(answer) as model:
        rig.curriculum(
            "jammed",
            make_task({"tests/test.sh": test}),
            env_kwargs={"step_limit": 2},
            held_out_episodes=0,
            baseline_rollouts=2,
            designer=rigline.LLMDesigner(MODEL, model.url),
        ).end_epoch(lambda observations: ["submit"] * len(observations["text"]))
    assert "touch jam" in prompts[-1] and "SECRET" not in "".join(prompts)


def test_an_evaluation_opens_few_sandboxes_at_once(rig, make_task):
    def most_at_once(**env_kwargs):
        sizes = []

        def policy(observations):
            sizes.append(len(observations["text"]))
            return ["submit"] * sizes[-1]

        rig.evaluate(make_task(), policy, seeds=range(6), env_kwargs=env_kwargs)
        return max(sizes)

    assert most_at_once() <= 4 and most_at_once(rollout_lanes=1) == 1


def test_when_the_agent_s_time_is_up_its_work_is_graded(rig, make_task):
    with rig.make(make_task({"task.toml": "agent.timeout_sec = 2"})) as env:
        env.reset()
        observation, reward, terminated, truncated, _ = env.step(f"{SOLVE}; sleep 60")
    assert "time for this task is up" in observation["text"]
    assert (reward, terminated, truncated) == (1, False, True)


def test_a_task_saved_on_windows_is_the_same_task(make_task, tmp_path):
    env_id = make_task({"environment/Dockerfile": "FROM debian\nWORKDIR \\\n /app\nRUN touch x\n"})
    for path in tmp_path.rglob("*"):
        if path.is_file() and path.name != "expected":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert "oracle 1, doing nothing 0" in command("check", env_id, "--episodes", 1)


def test_a_dockerfile_is_carried_out(rig, make_task):
    dockerfile = """FROM debian
        ARG WHERE=/usr/src
        ENV GREETING="hello there" PATH=/opt/bin:$PATH
        WORKDIR $WHERE/app
        COPY . .
        COPY *.txt /srv/
        COPY --chmod=755 a.txt /opt/bin/renamed
        RUN ["touch", "made here"]
    """
    files = {"a.txt": "echo $GREETING", "b.txt": "", "key.pem": "", "deep/c": ""}
    files |= {"Dockerfile": dockerfile, ".dockerignore": "*.pem\n.docker*\nDockerfile"}
    with rig.make(make_task({f"environment/{name}": text for name, text in files.items()})) as env:
        env.reset()
        assert say(env, bash("renamed; pwd; find . /srv -type f | sort")).splitlines() == [
            *["hello there", "/usr/src/app", "./a.txt", "./b.txt", "./deep/c", "./made here"],
            *["/srv/a.txt", "/srv/b.txt"],
        ]


def test_check_names_what_is_wrong_with_each_task(make_task):
    make_task(name="a-sound")
    make_task({"environment/Dockerfile": "FROM debian\nRUN apt-get install -y jq"}, "b-docker")
    make_task({"environment/Dockerfile": "FROM debian\n\nRUN exit 7"}, "c-build")
    make_task({"solution/solve.sh": "echo I forgot"}, "d-oracle")
    make_task({"task.toml": '[environment.healthcheck]\ncommand = "false"\nretries = 1'}, "e-ill")
    make_task({"tests/test.sh": "echo 1 >/logs/verifier/reward.txt"}, "f-free")
    make_task({"tests/test.sh": "pytset"}, "g-broken")
    env_id = make_task({"tests/test.sh": "pytset", "solution/solve.sh": None}, "h-unsolved")
    output = command("check", env_id, "--episodes", 1, status=1)
    assert "passed  task a-sound" in output
    assert 'b-docker/environment/Dockerfile, line 2: "RUN apt-get install -y jq" needs' in output
    assert 'c-build/environment/Dockerfile, line 3: "RUN exit 7" exited with status 7' in output
    assert "FAILED  task d-oracle: oracle 0" in output and "I forgot" in output
    assert 'The health check of e-ill, "false", exited with status 1' in output
    assert "FAILED  task f-free: oracle 1, doing nothing 1" in output
    assert "FAILED  task g-broken: oracle 0" in output and "wrote neither" in output
    assert "FAILED  task h-unsolved: oracle absent" in output and "pytset: command not" in output


def test_training_on_a_canary_warns(rig, make_task):
    make_task(name="plain")
    env_id = make_task({"instruction.md": "<!-- a canary GUID 1234 -->\n\nAnswer."}, "marked")
    with pytest.warns(RuntimeWarning, match='1 task of .*"marked", whose authors ask'):
        rig.curriculum("careless", env_id)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        rig.curriculum("careful", env_id, held_out={"canary": True})
