import base64
import io
import json
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import gymnasium
import minigrid  # noqa: F401
import numpy as np
import pygame
import pytest

import rigline

ROOM = "MiniGrid-Empty-5x5-v0"
FORWARD, RIGHT = 2, 1
WIN = [FORWARD, FORWARD, RIGHT, FORWARD, FORWARD]


@pytest.fixture(scope="module")
def watched():
    with rigline.serve(dashboard=True) as client:
        yield client


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
        return json.load(response)


def sample_of(rig, name):
    for _ in range(1200):
        if episodes := get(f"{rig.dashboard_url}api/episodes?curriculum={name}")["episodes"]:
            return episodes[0]["id"]
        time.sleep(0.1)
    raise AssertionError("no episode was kept")


def pixels_of(frame):
    png = base64.b64decode(frame["image"].removeprefix("data:image/png;base64,"))
    return pygame.surfarray.array3d(pygame.image.load(io.BytesIO(png))).swapaxes(0, 1)


def make_room(render_mode=None):
    return gymnasium.make("MiniGrid-Empty-5x5-v0", render_mode=render_mode)


def make_plain_room():
    return gymnasium.make("MiniGrid-Empty-5x5-v0")


@pytest.mark.parametrize(
    "source", [f"gym:{ROOM}", make_room, make_plain_room], ids=["id", "callable", "no arguments"]
)
def test_a_trainers_episode_is_drawn_as_gymnasium_draws_it_stage_and_all(watched, name, source):
    curriculum = watched.curriculum(name, env=source)
    curriculum.set([{"wrappers": [{"stage": {"actions": WIN[:3]}}], "seeds": [3]}])
    with curriculum.make() as env:
        env.reset()
        for action in WIN[3:]:
            env.step(action)
    sample = sample_of(watched, name)
    episode = get(f"{watched.dashboard_url}api/episode?id={sample}")
    kinds = [moment["kind"] for moment in episode["moments"]]
    assert kinds == ["reset", "stage", "stage", "stage", "start", "step", "step"]
    assert episode["outcome"] == "success"

    drawn = get(f"{watched.dashboard_url}api/frames?id={sample}")
    assert drawn["note"] is None
    with make_room("rgb_array") as local:
        local.reset(seed=3)
        expected = [local.render()]
        for action in WIN:
            local.step(action)
            expected.append(local.render())
    np.testing.assert_array_equal([pixels_of(frame) for frame in drawn["frames"]], expected)


def test_a_large_picture_shrinks_by_a_whole_factor(watched):
    with watched.make("gym:CartPole-v1", record=True) as env:
        env.reset(seed=0)
        while not env.step(0)[2]:
            pass
    [listed] = get(f"{watched.dashboard_url}api/episodes?source=recorded")["episodes"]
    frames = get(f"{watched.dashboard_url}api/frames?id={listed['id']}")["frames"]
    assert len(frames) == listed["steps"] + 1
    with gymnasium.make("CartPole-v1", render_mode="rgb_array") as local:
        local.reset(seed=0)
        whole = local.render().astype(int)
    np.testing.assert_array_equal(pixels_of(frames[0]), (whole[::2, ::2] + whole[1::2, 1::2]) // 2)


class Blind(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


class Smudged(Blind):
    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012

    def render(self):
        raise OSError("no font in /home/someone/fonts/mono.ttf")


@pytest.mark.parametrize(
    ("source", "note"),
    [
        (Blind, "To see frames, give the environment a render() method"),
        (Smudged, "The episode cannot be drawn. OSError: no font in mono.ttf"),
    ],
)
def test_one_line_with_no_path_says_why_there_are_no_frames(watched, name, source, note):
    with watched.curriculum(name, env=source, success="terminated").make() as env:
        env.reset()
        env.step(0)
    drawn = get(f"{watched.dashboard_url}api/frames?id={sample_of(watched, name)}")
    assert drawn["frames"] == []
    assert drawn["note"].startswith(note)
    assert "\n" not in drawn["note"]


def test_the_port_alone_opens_nothing(watched):
    origin = watched.dashboard_url.rsplit("/", 2)[0]
    with pytest.raises(HTTPError) as refusal:
        get(f"{origin}/api/index")
    with refusal.value as answer:
        assert (answer.code, json.load(answer)["code"]) == (401, "unauthenticated")


def test_there_is_none_unless_it_is_asked_for(rig):
    assert rig.dashboard_url is None
    with pytest.raises(rigline.RiglineError, match="dashboard must be True or an address"):
        rigline.serve(dashboard=8080)
    with pytest.raises(rigline.RiglineError, match="give HOST:PORT"):
        rigline.serve(dashboard="8080")
