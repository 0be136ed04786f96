"""What is compared with what, and the ratio that Rigline aims for."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from bench.speed import ours, peers, training
from bench.speed.contender import Call, Contender
from bench.speed.workloads import (
    CARTPOLE,
    CODE,
    HALF_CHEETAH,
    IMAGES,
    MINIGRID,
    POINT_MAZE,
    PONG,
    three_hooks,
)

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

RIGLINE, STAGES, OVER_GRPC = "Rigline", "Rigline-100-Stages", "Rigline-gRPC"
SYNC, ASYNC, PUFFER, FREE = "SyncVectorEnv", "AsyncVectorEnv", "PufferLib", "Free-running"
OPEN_ENV, IDEAL = "OpenEnv", "Ideal"


class Comparison(NamedTuple):
    contender: str
    against: str
    target: float | None = None


@dataclass(frozen=True)
class Work:
    title: str
    contenders: list[Contender]
    comparisons: list[Comparison]
    # Steps a second, where the best possible can be computed.
    ideal: float | None = None
    # Each turn is repeated beside a busy process, and the shares of speed kept are compared.
    beside_busy: bool = False
    max_rounds: int | None = None


class _Gym(NamedTuple):
    name: str
    env: str
    lanes: int
    # Against SyncVectorEnv, on two cores.
    target: float


_GYMS = {
    "cartpole": _Gym("CartPole", CARTPOLE, 64, 1.1),
    "minigrid": _Gym("MiniGrid DoorKey-8x8", MINIGRID, 32, 1.6),
    "cheetah": _Gym("HalfCheetah", HALF_CHEETAH, 16, 1.5),
    "pong": _Gym("Pong", PONG, 8, 1.65),
}


def _entry(name: str, setup: Callable[..., Call], settings: str = "", **given: Any) -> Contender:
    return Contender(name, partial(setup, **given), settings)


def _both_ways(setup: Callable[..., Call], **given: Any) -> list[Contender]:
    return [_entry(RIGLINE, setup, **given), _entry(OVER_GRPC, setup, grpc=True, **given)]


def _equal_parts(lanes: int, at_most: int) -> int:
    return max(parts for parts in range(1, max(at_most, 1) + 1) if lanes % parts == 0)


def _python(gym: _Gym) -> Work:
    given: dict[str, Any] = {"env": gym.env, "lanes": gym.lanes}
    parts = _equal_parts(gym.lanes, CORES)
    # PufferLib's trainer spins too, so it may be fastest with a core left over.
    workers = sorted({_equal_parts(gym.lanes, n) for n in (CORES - 1, CORES, 2 * CORES)})
    return Work(
        f"{gym.name}, {gym.lanes} lanes",
        [
            *_both_ways(ours.vector, env=f"gym:{gym.env}", lanes=gym.lanes),
            _entry(STAGES, ours.staged, size=100, **given),
            _entry(SYNC, peers.sync_vector, **given),
            _entry(ASYNC, peers.async_vector, **given),
            *[_entry(PUFFER, peers.puffer, f"workers: {n}", workers=n, **given) for n in workers],
            _entry(FREE, peers.free_running, f"parts: {parts}", parts=parts, **given),
        ],
        [
            Comparison(RIGLINE, SYNC, gym.target),
            Comparison(STAGES, SYNC, 0.9 * gym.target),
            Comparison(RIGLINE, ASYNC, 1),
            Comparison(RIGLINE, PUFFER, 0.85),
            *[Comparison(each, SYNC) for each in (OVER_GRPC, ASYNC, PUFFER, FREE)],
        ],
    )


def _beside_busy(gym: _Gym) -> Work:
    return Work(
        f"{gym.name}, {gym.lanes} lanes: speed kept beside a busy process",
        [each for each in _python(gym).contenders if each.name in (RIGLINE, ASYNC)],
        [Comparison(RIGLINE, ASYNC, 1)],
        beside_busy=True,
    )


def _rounds(name: str, env: str) -> Work:
    return Work(
        f"The rigger's search and validation, on {name}",
        [
            Contender(RIGLINE, partial(ours.rounds, env=f"gym:{env}"), settle=0),
            _entry(SYNC, peers.sync_vector, env=env, lanes=32),
        ],
        [Comparison(RIGLINE, SYNC, 1)],
    )


_VEC_ENVS = {
    RIGLINE: training.on_rigline,
    "DummyVecEnv": training.on_dummy,
    "SubprocVecEnv": training.on_subprocesses,
}
_ENV_POOL = [
    _entry("EnvPool", peers.env_pool, f"threads {n}, batches {k}", lanes=4096, threads=n, parts=k)
    for n in sorted({1, CORES})
    for k in (1, 2)
]

WORKS = {
    **{key: _python(gym) for key, gym in _GYMS.items()},
    **{f"busy-{key}": _beside_busy(gym) for key, gym in _GYMS.items()},
    "sb3": Work(
        f"A whole run of SB3's PPO: HalfCheetah, {training.LANES} lanes, {training.STEPS:,} steps",
        [
            Contender(name, partial(training.ppo, open_envs=open_envs), settle=0)
            for name, open_envs in _VEC_ENVS.items()
        ],
        [Comparison(RIGLINE, "DummyVecEnv"), Comparison(RIGLINE, "SubprocVecEnv")],
        max_rounds=3,
    ),
    "images": Work(
        "84x84x4 byte images, 64 lanes",
        [
            *_both_ways(ours.vector, env=f"gym:{IMAGES}", lanes=64),
            _entry(ASYNC, peers.async_vector, env=IMAGES, lanes=64),
        ],
        [Comparison(RIGLINE, ASYNC, 1), Comparison(OVER_GRPC, ASYNC, 1)],
    ),
    "one": Work(
        "One lane of built-in cartpole",
        [
            *_both_ways(ours.single, env="cartpole"),
            _entry("Rigline-gRPC-Python", ours.single, CARTPOLE, env=f"gym:{CARTPOLE}", grpc=True),
            _entry("dm_env_rpc", peers.dm_env_rpc),
            _entry(OPEN_ENV, peers.open_env, "16 steps a call"),
        ],
        [
            Comparison(RIGLINE, OPEN_ENV, 1.1),
            Comparison(OVER_GRPC, OPEN_ENV, 1),
            Comparison("Rigline-gRPC-Python", OPEN_ENV),
            Comparison(OVER_GRPC, "dm_env_rpc"),
        ],
    ),
    "hooks": Work(
        "Built-in cartpole, 256 lanes, three stock hooks",
        [
            *_both_ways(ours.vector, env="cartpole", lanes=256, wrappers=three_hooks()),
            _entry(
                "Rigline-code",
                ours.vector,
                "Contract code in place of the hooks",
                env="cartpole",
                lanes=256,
                wrappers=[{"contract": {"code": CODE}}],
            ),
            _entry(SYNC, peers.sync_vector, env=CARTPOLE, lanes=256),
        ],
        [
            Comparison(RIGLINE, SYNC, 8),
            Comparison(OVER_GRPC, SYNC),
            Comparison("Rigline-code", SYNC),
        ],
    ),
    "wide": Work(
        "Built-in cartpole, 4096 lanes",
        [*_both_ways(ours.vector, env="cartpole", lanes=4096), *_ENV_POOL],
        [Comparison(RIGLINE, "EnvPool", 1), Comparison(OVER_GRPC, "EnvPool")],
    ),
    "onnx": Work(
        "ONNX rollouts inside the server",
        [
            _entry(RIGLINE, ours.rollouts, in_python=False),
            _entry("Python-policy", ours.rollouts, "through evaluate", in_python=True),
            _entry("Python-loop", ours.policy_loop, "over make_vec, 256 lanes", lanes=256),
        ],
        [Comparison(RIGLINE, "Python-policy", 2), Comparison(RIGLINE, "Python-loop", 2)],
    ),
    "text": Work(
        "256 text lanes, 50 to 500 ms a step",
        [Contender(RIGLINE, partial(ours.slow_text, lanes=256), settle=1.5)],
        [Comparison(RIGLINE, IDEAL, 0.9)],
        ideal=256 / 0.275,
    ),
    "lessons": Work(
        "A curriculum of 1,000 lessons, 256 lanes",
        [
            _entry(RIGLINE, ours.curriculum, lanes=256, size=1000),
            _entry("One-lesson", ours.curriculum, lanes=256, size=1),
        ],
        [Comparison(RIGLINE, "One-lesson", 0.9)],
    ),
    "rigger-minigrid": _rounds("MiniGrid DoorKey-8x8", MINIGRID),
    "rigger-maze": _rounds("PointMaze_Medium", POINT_MAZE),
}

GROUPS = {
    "python": list(_GYMS),
    "busy": [f"busy-{key}" for key in _GYMS],
    "grpc": ["images", "one"],
    "rigger": ["rigger-minigrid", "rigger-maze"],
}
