"""What is compared with what, and the ratio that Rigline aims for."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench.speed import ours, peers
from bench.speed.contender import Call, Contender
from bench.speed.workloads import CODE, IMAGES, MINIGRID, three_hooks

RIGLINE = "Rigline"
OVER_GRPC = "Rigline, over gRPC"
IDEAL = "Ideal, computed"
SYNC, ASYNC, OPEN_ENV, ECHO = "SyncVectorEnv", "AsyncVectorEnv", "OpenEnv", "Empty gRPC echo"
LOOP = "A Python loop over make_vec"
CARTPOLE = "CartPole-v1"


@dataclass(frozen=True)
class Work:
    title: str
    contenders: list[Contender]
    # By peer. The echo has no steps, so round trips are compared with it.
    targets: dict[str, float]
    ideal: float | None = None


def _entry(name: str, setup: Callable[..., Call], settings: str = "", **given: Any) -> Contender:
    return Contender(name, partial(setup, **given), settings)


def _both_ways(setup: Callable[..., Call], **given: Any) -> list[Contender]:
    return [_entry(RIGLINE, setup, **given), _entry(OVER_GRPC, setup, grpc=True, **given)]


def _served(env: str, lanes: int) -> list[Contender]:
    """Only `step` is held to the targets, since most peers have nothing like `send`."""
    return [
        *_both_ways(ours.vector, env=env, lanes=lanes),
        _entry("Rigline, send and recv", ours.overlapped, "two halves", env=env, lanes=lanes),
    ]


_OPEN_ENV = [
    _entry(OPEN_ENV, peers.open_env, "1 session, 16 steps a call", sessions=1),
    *[_entry(OPEN_ENV, peers.open_env, f"{n} sessions", sessions=n) for n in (16, 64)],
]
_ENV_POOL = [
    _entry("EnvPool", peers.env_pool, f"threads {n}, batches {k}", lanes=4096, threads=n, parts=k)
    for n in sorted({1, os.cpu_count() or 1})
    for k in (1, 2)
]

WORKS = {
    "hooks": Work(
        "Built-in cartpole, 256 lanes, three stock hooks",
        [
            *_both_ways(ours.vector, env="cartpole", lanes=256, wrappers=three_hooks()),
            *_OPEN_ENV,
            _entry(SYNC, peers.sync_vector, env=CARTPOLE, lanes=256),
            _entry(ECHO, peers.echo),
        ],
        {OPEN_ENV: 150, SYNC: 8, ECHO: 0.6},
    ),
    "wide": Work(
        "Built-in cartpole, 4096 lanes", [*_served("cartpole", 4096), *_ENV_POOL], {"EnvPool": 1}
    ),
    "one": Work(
        "One lane of cartpole",
        [
            *_both_ways(ours.single, env="cartpole"),
            _entry("Rigline, gym:CartPole-v1", ours.single, env=f"gym:{CARTPOLE}"),
            _entry("dm_env_rpc", peers.dm_env_rpc),
            _OPEN_ENV[0],
        ],
        {"dm_env_rpc": 2, OPEN_ENV: 1.1},
    ),
    "gym": Work(
        "gym:CartPole-v1, 64 lanes",
        [
            *_served(f"gym:{CARTPOLE}", 64),
            *_OPEN_ENV,
            _entry(ASYNC, peers.async_vector, env=CARTPOLE, lanes=64),
            _entry(SYNC, peers.sync_vector, env=CARTPOLE, lanes=64),
        ],
        {OPEN_ENV: 12, ASYNC: 4, SYNC: 0.7},
    ),
    "minigrid": Work(
        "MiniGrid, 32 lanes",
        [
            *_served(f"gym:{MINIGRID}", 32),
            _entry(SYNC, peers.sync_vector, env=f"minigrid:{MINIGRID}", lanes=32),
        ],
        {SYNC: 1.4},
    ),
    "images": Work(
        "84x84x4 byte images, 64 lanes",
        [*_served(f"gym:{IMAGES}", 64), _entry(ASYNC, peers.async_vector, env=IMAGES, lanes=64)],
        {ASYNC: 1},
    ),
    "code": Work(
        "Contract code, 256 lanes",
        [
            *_both_ways(
                ours.vector, env="cartpole", lanes=256, wrappers=[{"contract": {"code": CODE}}]
            ),
            *_OPEN_ENV,
        ],
        {OPEN_ENV: 10},
    ),
    "onnx": Work(
        "ONNX rollouts inside the server",
        [
            _entry(RIGLINE, ours.rollouts, in_python=False),
            _entry("The policy in Python", ours.rollouts, in_python=True),
            _entry(LOOP, ours.policy_loop, "256 lanes", lanes=256),
        ],
        {"The policy in Python": 2, LOOP: 2},
    ),
    "text": Work(
        "256 text lanes, 50 to 500 ms a step",
        [Contender(RIGLINE, partial(ours.slow_text, lanes=256), settle=1.5)],
        {IDEAL: 0.9},
        ideal=256 / 0.275,
    ),
    "lessons": Work(
        "A curriculum of 1,000 lessons, 256 lanes",
        [
            _entry(RIGLINE, ours.curriculum, lanes=256, size=1000),
            _entry("One lesson", ours.curriculum, lanes=256, size=1),
        ],
        {"One lesson": 0.9},
    ),
    "rigger": Work(
        "The rigger's search and validation, on MiniGrid",
        [
            Contender(RIGLINE, partial(ours.rounds, env=f"gym:{MINIGRID}"), settle=0),
            _entry("Served plain", ours.vector, env=f"gym:{MINIGRID}", lanes=32),
        ],
        {"Served plain": 0.8},
    ),
}
