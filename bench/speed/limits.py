"""Figures that are held to a ceiling: start-up, a swap's pause, memory, and growth with size."""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import psutil

import rigline
from bench.speed.contender import Call, timed
from bench.speed.workloads import lessons, stepping, three_hooks


@dataclass(frozen=True)
class Limit:
    title: str
    value: float
    most: float
    unit: str


def _server_mb() -> float:
    children = psutil.Process().children()
    (server,) = [child for child in children if "serve" in child.cmdline()]
    return float(server.memory_info().rss / 2**20)


def start() -> Iterator[Limit]:
    seconds, idle = [], []
    for _ in range(5):
        started = time.perf_counter()
        with rigline.serve() as rig:
            env = rig.make("cartpole")
            env.reset()
            env.step(0)
            seconds.append(time.perf_counter() - started)
            idle.append(_server_mb())
    yield Limit("From serve() to the first step", statistics.median(seconds), 1, "s")
    yield Limit("An idle server", max(idle), 150, "MB")


def _set(rig: rigline.Client, turn: int) -> None:
    """No wrapper set has been seen before, so each is checked, hashed and stored."""
    rig.curriculum("swaps", env="cartpole").set(lessons(1000, first=1000 * turn))


def _roll_back(rig: rigline.Client, turn: int) -> None:
    rig.curriculum("swaps", env="cartpole").rollback(turn)


def _end_epoch(rig: rigline.Client, turn: int) -> None:
    rig.curriculum("swaps", env="cartpole").end_epoch("random", max_steps=20_000)


def _longest_ms(call: Call, goes_on: Callable[[], bool]) -> float:
    longest = 0.0
    while goes_on():
        started = time.perf_counter()
        call()
        longest = max(longest, time.perf_counter() - started)
    return 1000 * longest


def _pause_ms(call: Call, swapping: Future[None]) -> float:
    """The longest step beside a swap, less the median step after it."""
    longest = _longest_ms(call, lambda: not swapping.done())
    swapping.result()
    return longest - timed(call, 0.1)[2]


def swap() -> Iterator[Limit]:
    """Another process starts the epochs, so that this one only steps. They are stored on disk."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as data,
        rigline.serve(data) as rig,
        ProcessPoolExecutor(1, context) as other,
    ):
        other.submit(_set, rig, 0).result()
        call = stepping(rig.curriculum("swaps", env="cartpole").make_vec(num_envs=256))
        timed(call, 2)
        for what, work in [
            ("a set of 1,000 lessons", _set),
            ("a rollback to 1,000 lessons", _roll_back),
            ("a whole round of the rigger", _end_epoch),
        ]:
            pauses = [_pause_ms(call, other.submit(work, rig, turn)) for turn in range(1, 10)]
            yield Limit(f"A stream's longest pause in {what}", statistics.median(pauses), 5, "ms")
        calm = [_pause_ms(call, other.submit(time.sleep, 0.5)) for _ in range(9)]
        title = "The same in half a second with no swap, as a control"
        yield Limit(title, statistics.median(calm), 5, "ms")


def _step_lanes(rig: rigline.Client, lanes: int) -> Any:
    call = stepping(rig.make_vec("cartpole", lanes, wrappers=three_hooks()))
    for _ in range(300):
        call()
    return call


def _set_lessons(rig: rigline.Client, size: int) -> Any:
    return rig.curriculum("sized", env="cartpole").set(lessons(size))


def _store_episodes(rig: rigline.Client, episodes: int) -> Any:
    envs = rig.make_vec("cartpole", 64, record=True)
    envs.reset(seed=0)
    while episodes > 0:
        _, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        episodes -= int((terminated | truncated).sum())
    return envs


def _cost(work: Callable[[rigline.Client, int], Any], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as data, rigline.serve(data) as rig:
        started = time.perf_counter()
        _kept_open = work(rig, size)
        return time.perf_counter() - started, _server_mb()


def growth() -> Iterator[Limit]:
    for what, work, size in [
        ("lanes", _step_lanes, 1000),
        ("lessons", _set_lessons, 2000),
        ("stored episodes", _store_episodes, 2000),
    ]:
        small, large = _cost(work, size), _cost(work, 10 * size)
        title = f"{10 * size:,} {what} against {size:,}"
        yield Limit(f"{title}: time", large[0] / small[0], 10, "x")
        yield Limit(f"{title}: the server's memory", large[1] / small[1], 10, "x")


def long_run() -> Iterator[Limit]:
    with rigline.serve() as rig:
        call, sizes = stepping(rig.make_vec("cartpole", 1000, wrappers=three_hooks())), []
        for _ in range(50):
            for _ in range(1000):
                call()
            sizes.append(_server_mb())
    early, late = statistics.median(sizes[10:20]), statistics.median(sizes[40:])
    yield Limit("Memory after 50 million steps against 15 million", late / early, 1.05, "x")


LIMITS = {"start": start, "swap": swap, "growth": growth, "long-run": long_run}
