"""The llm designer, with a scripted model behind a real HTTP server."""

import base64
import io
import json
import os
import re

import gymnasium
import numpy as np
import pytest
from model_mock import mock_model
from PIL import Image
from support import hook, linear_model, public_server, refused, stage

import rigline
from rigline._worker.action_names import action_names

MODEL = "openai/mock"


@pytest.fixture
def model():
    with mock_model(input_tokens=1000) as mock:
        yield mock


def proposal(*wrappers):
    citations = [{"episode": 1, "step": 1}]
    return json.dumps({"diagnosis": "It wobbles.", "citations": citations, "wrappers": wrappers})


def test_an_onnx_policy_that_has_mastered_its_task_gets_a_harder_lesson(rig, name, model):
    balancer = linear_model([[0, 1], [0, 5], [0, 60], [0, 15]], [0, 0])
    slip = hook("sticky_actions", probability=0.27)
    model.say = lambda _: proposal(slip if len(model.requests) > 1 else hook("sticky"))
    designer = rigline.LLMDesigner(
        MODEL,
        model.url,
        objective="reacts late",
        instructions="Never add noise.",
        band=(0.1, 0.9),
        effort="high",
        extra_body={"top_k": 20},
    )
    curriculum = rig.curriculum(
        name, "cartpole", tasks=[0], designer=designer, validation_rollouts=20, held_out_episodes=1
    )
    report = curriculum.end_epoch(balancer)

    assert (model.requests[0]["reasoning_effort"], model.requests[0]["top_k"]) == ("high", 20)
    assert report.diagnosis.kinds == ["mastered"]
    [lesson], [rejected], [flaw] = report.accepted, report.rejected, report.diagnosis.flaws
    assert (lesson.wrappers, lesson.assisted) == ([slip], True)
    assert "from 0.1 to 0.9" in lesson.reason
    assert (rejected.wrappers, rejected.wrapper_set) == ([hook("sticky")], "")
    assert (flaw.text, flaw.seed, flaw.citations[0].step) == ("It wobbles.", 0, 1)
    assert flaw.citations[0].action in (0, 1)
    assert (report.tokens, report.usage.calls) == (2020, 2)
    assert "2,020 tokens" in str(report)
    assert "reacts late" in model.requests[0]["messages"][0]["content"]
    assert "Never add noise." in model.requests[0]["messages"][0]["content"]
    assert curriculum.report() == report
    with rig.make("cartpole", wrappers=lesson.wrappers) as env:
        env.reset(seed=lesson.seed)
        assert [env.step(action) for action in lesson.witness][-1][4]["rigline"]["success"]


@pytest.mark.parametrize("designer", ["llm", "search"])
def test_max_tokens_bounds_the_designer_and_an_llm_policy_together(rig, name, model, designer):
    lesson = proposal(stage("combine 1 * 2"))
    model.say = lambda request: lesson if "response_format" in request else "done"
    settings = {"tasks": ["1-2-3-4"], "validation_rollouts": 100}
    rig.curriculum(name, "game24", designer=rigline.LLMDesigner(MODEL, model.url), **settings)
    curriculum = rig.curriculum(name, designer=designer)
    agent = rigline.LLMAgent(MODEL, model.url, tools=False)
    report = curriculum.end_epoch(agent, max_tokens=30_000)

    assert 20_000 < report.tokens == 1010 * len(model.requests) <= 30_000
    assert any("response_format" in request for request in model.requests) == (designer == "llm")
    assert {each.reason for each in report.rejected} == {
        "Not validated: the model's budget ran out."
    }
    assert "The cap of 30,000 tokens is spent" in report.diagnosis
    assert "step budget" not in report.diagnosis


def test_bad_designers_are_refused(rig, name):
    with refused("invalid_argument", "not to both"):
        rig.curriculum(name, "game24", designer=rigline.LLMDesigner(band=(0.1, 1)), band=(0.2, 1))
    with refused("invalid_argument", "objective"):
        rig.curriculum(name, "game24", designer=rigline.LLMDesigner(objective=" "))
    for instructions in (" ", ["Be brief."], "x" * 20_001):
        with refused("invalid_argument", "instructions"):
            rig.curriculum(name, "game24", designer=rigline.LLMDesigner(instructions=instructions))
    with refused("invalid_argument", "model"):
        rig.curriculum(name, "game24", designer=rigline.LLMDesigner(model=3))


def test_a_shared_server_calls_no_model_that_its_operator_did_not_allow(name, model):
    with public_server() as address, rigline.connect(address) as rig:
        curriculum = rig.curriculum(name, "game24", designer=rigline.LLMDesigner(MODEL, model.url))
        with refused("not_allowed"):
            curriculum.end_epoch("random")
        assert (curriculum.epoch, model.requests) == (0, [])


def first_request(rig, name, model, env, **options):
    model.say = lambda _: json.dumps({"intent": "skip", "diagnosis": "No need."})
    designer = rigline.LLMDesigner(MODEL, model.url)
    settings = {"tasks": [0], "held_out_episodes": 0, "baseline_rollouts": 1, **options}
    rig.curriculum(name, env, designer=designer, **settings).end_epoch("random")
    return [message["content"] for message in model.requests[0]["messages"]]


def test_the_model_sees_minigrids_action_names_its_grid_and_the_users_step_limit(rig, name, model):
    env = "gym:minigrid:MiniGrid-Empty-5x5-v0"
    system, task = first_request(rig, name, model, env, max_episode_steps=7)
    assert '{"0":"left","1":"right","2":"forward",' in system
    assert "Step limit: 7\n" in system
    assert '"legend":".=[1,0,0] a=[2,5,0] b=[8,1,0]"' in task[0]["text"]
    assert "[[" not in task[0]["text"]
    caption, image = images_in(task)[0]
    assert "step 0 (the start)" in caption and "The environment's drawing" in caption
    with gymnasium.make("minigrid:MiniGrid-Empty-5x5-v0", render_mode="rgb_array") as plain:
        plain.reset(seed=0)
        np.testing.assert_array_equal(image[::2, ::2], plain.render())


def images_in(parts):
    """Each image of a message, with the caption before it."""
    urls = [part["image_url"]["url"] for part in parts[2::2]]
    files = [base64.b64decode(url.removeprefix("data:image/png;base64,")) for url in urls]
    pixels = [np.asarray(Image.open(io.BytesIO(file))) for file in files]
    return list(zip([part["text"] for part in parts[1::2]], pixels, strict=True))


def test_the_model_sees_the_pixels_that_the_policy_saw(rig, name, model):
    def make():
        from minigrid.wrappers import RGBImgObsWrapper

        env = gymnasium.make("minigrid:MiniGrid-DoorKey-8x8-v0", max_steps=6)
        return gymnasium.wrappers.FilterObservation(RGBImgObsWrapper(env), ["image", "direction"])

    _, task = first_request(rig, name, model, make)
    first_episode = task[0]["text"].split("## Episode")[1]
    actions = [int(action) for action in re.findall(r"Step \d: <data>(\d)", first_episode)]
    with make() as env:
        seen = [env.reset(seed=0)[0]["image"], *(env.step(each)[0]["image"] for each in actions)]
    steps = []
    for caption, image in images_in(task):
        assert caption.endswith("""The observation's <data>"image"</data>:""")
        for step in map(int, re.findall(r"Episode 1, step (\d)", caption)):
            np.testing.assert_array_equal(image, seen[step].repeat(4, axis=0).repeat(4, axis=1))
            steps.append(step)
    assert sorted(steps) == [0, 3, 6]


@pytest.mark.parametrize("kills", [True, False])
def test_a_drawing_that_kills_or_changes_an_episode_is_left_out(rig, name, model, tmp_path, kills):
    class Clumsy(gymnasium.Wrapper):
        def render(self):
            (tmp_path / "drawn").touch()
            if kills:
                os._exit(1)
            self.unwrapped.state[0] += 0.1
            return np.zeros((40, 40, 3), np.uint8)

    def make(render_mode=None):
        return Clumsy(gymnasium.make("CartPole-v1", render_mode=render_mode))

    _, task = first_request(rig, name, model, make)
    assert (tmp_path / "drawn").exists()
    assert "## Episode 1" in task


def test_the_model_sees_an_environments_own_drawing(rig, name, model):
    system, task = first_request(rig, name, model, "gym:FrozenLake-v1")
    assert "names" not in system.split("# Environment")[1].split("# Reply")[0]
    assert "Drawn: " in task and "FHFH" in task


def test_actions_are_named_only_where_the_names_fit():
    class Named(gymnasium.Env):
        action_space = gymnasium.spaces.Discrete(2)

        def get_action_meanings(self):
            return ["NOOP", "FIRE"]

    assert action_names(gymnasium.Wrapper(Named())) == ["NOOP", "FIRE"]
    assert action_names(gymnasium.ActionWrapper(Named())) == []
