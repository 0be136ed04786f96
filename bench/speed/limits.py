"""Figures that are held to a ceiling: start-up, a swap's pause, memory, and growth with size."""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import psutil

import rigline
from bench.speed.contender import timed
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


def _swap(rig: rigline.Client) -> None:
    rig.curriculum("swaps", env="cartpole").set(lessons(1000))


def swap() -> Iterator[Limit]:
    """Another process sets the lessons, so that this one only steps."""
    context = multiprocessing.get_context("spawn")
    with rigline.serve() as rig, ProcessPoolExecutor(1, context) as other:
        other.submit(_swap, rig).result()
        call = stepping(rig.curriculum("swaps", env="cartpole").make_vec(num_envs=256))
        usual_ms = timed(call, 2)[2]
        pauses = []
        for _ in range(9):
            swapping, longest = other.submit(_swap, rig), 0.0
            while not swapping.done():
                started = time.perf_counter()
                call()
                longest = max(longest, time.perf_counter() - started)
            swapping.result()
            pauses.append(1000 * longest - usual_ms)
    yield Limit("A stream's pause in a swap of 1,000 lessons", statistics.median(pauses), 5, "ms")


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
