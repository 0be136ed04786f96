import zlib

import pytest
import torch
from toys import Slide, Walk

import rigline

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture
def name(request):
    """A curriculum's name that no other test uses."""
    return f"c{zlib.crc32(request.node.nodeid.encode())}"


@pytest.fixture
def walk(rig, name):
    """Random play seldom wins it, and the user gave wins."""
    return rig.curriculum(
        name,
        env=Walk,
        env_kwargs={"length": 8, "choices": 2},
        max_episode_steps=10,
        tasks=range(2),
        held_out_episodes=4,
        witnesses={0: [1] * 8, 1: [1] * 8},
    )


@pytest.fixture
def slide(rig, name):
    def open_curriculum(**env_kwargs):
        witnesses = {seed: [[3.0]] * (5 + seed) for seed in range(2)}
        options = {"max_episode_steps": 10, "tasks": range(2), "held_out_episodes": 0}
        return rig.curriculum(name, Slide, env_kwargs=env_kwargs, witnesses=witnesses, **options)

    return open_curriculum
