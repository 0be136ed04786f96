"""Figures that are held to a ceiling: start-up, a swap's pause, memory, and growth with size."""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import psutil

import rigline
from bench.speed.contender import Call, timed
from bench.speed.workloads import lessons, random_actions, stepping, three_hooks

_SPAWN = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Limit:
    title: str
    value: float
    most: float | None
    unit: str


def _server_mb() -> float:
    children = psutil.Process().children()
    (server,) = [child for child in children if "serve" in child.cmdline()]
    return float(server.memory_info().rss / 2**20)


def _first_step() -> tuple[float, float]:
    started = time.perf_counter()
    with rigline.serve() as rig:
        env = rig.make("cartpole")
        env.reset()
        env.step(0)
        return time.perf_counter() - started, _server_mb()


def start() -> Iterator[Limit]:
    """Each try has a new process, since a second call would skip what the first one imports."""
    tries = []
    for _ in range(5):
        with ProcessPoolExecutor(1, _SPAWN) as fresh:
            tries.append(fresh.submit(_first_step).result())
    seconds, idle = zip(*tries, strict=True)
    yield Limit("From serve() to the first step", statistics.median(seconds), 1, "s")
    yield Limit("An idle server", max(idle), 150, "MB")


def _swapped(rig: rigline.Client) -> rigline.Curriculum:
    """Search can find these wins, so a round has candidates to validate and to store."""
    return rig.curriculum("swaps", env="cartpole", success={"return_at_least": 60})


def _set(rig: rigline.Client, turn: int) -> None:
    """No wrapper set has been seen before, so each is checked, hashed and stored."""
    _swapped(rig).set(lessons(1000, first=1000 * turn))


def _roll_back(rig: rigline.Client, turn: int) -> None:
    _swapped(rig).rollback(turn)


def _end_epoch(rig: rigline.Client, turn: int) -> None:
    _swapped(rig).rollback(0)
    report = _swapped(rig).end_epoch("random", max_steps=20_000)
    if not (report.accepted or report.on_trial):
        raise RuntimeError("The round made no lesson, so it was not a whole one.")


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
    return longest - timed(call, 0.1).p50_ms


def swap() -> Iterator[Limit]:
    """Another process starts the epochs, so that this one only steps. They are stored on disk."""
    with (
        tempfile.TemporaryDirectory() as data,
        rigline.serve(data) as rig,
        ProcessPoolExecutor(1, _SPAWN) as other,
    ):
        other.submit(_set, rig, 0).result()
        call = stepping(_swapped(rig).make_vec(num_envs=256))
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


@dataclass(frozen=True)
class _Sized:
    """Work of a size. It gives the seconds that count, and leaves open what it made."""

    what: str
    work: Callable[[rigline.Client, int, ExitStack], float]
    size: int


def _step_lanes(rig: rigline.Client, lanes: int, stack: ExitStack) -> float:
    started = time.perf_counter()
    call = stepping(stack.enter_context(rig.make_vec("cartpole", lanes, wrappers=three_hooks())))
    for _ in range(100):
        call()
    return time.perf_counter() - started


def _set_lessons(rig: rigline.Client, size: int, stack: ExitStack) -> float:
    curriculum, made = rig.curriculum("sized", env="cartpole"), lessons(size, first=size)
    started = time.perf_counter()
    curriculum.set(made)
    return time.perf_counter() - started


def _store_episodes(rig: rigline.Client, episodes: int, stack: ExitStack) -> float:
    started = time.perf_counter()
    envs = stack.enter_context(rig.make_vec("cartpole", 64, record=True))
    envs.reset(seed=episodes)
    actions = random_actions(64)
    while episodes > 0:
        facts = envs.step(next(actions))[4].get("rigline", {})
        if "env_return" in facts:
            episodes -= int(facts["_trace"].sum())
    return time.perf_counter() - started


def _cost(sized: _Sized, size: int) -> tuple[float, float]:
    """Seconds, and the MB that the server has gained since its start."""
    with tempfile.TemporaryDirectory() as data, rigline.serve(data) as rig:
        idle = _server_mb()
        with ExitStack() as warming:
            sized.work(rig, sized.size // 2, warming)
        with ExitStack() as stack:
            return sized.work(rig, size, stack), _server_mb() - idle


def growth() -> Iterator[Limit]:
    for sized in [
        _Sized("lanes", _step_lanes, 1000),
        _Sized("lessons", _set_lessons, 1000),
        _Sized("stored episodes", _store_episodes, 500),
    ]:
        pairs = [(_cost(sized, sized.size), _cost(sized, 10 * sized.size)) for _ in range(3)]
        title = f"{10 * sized.size:,} {sized.what} against {sized.size:,}"
        for place, what in enumerate(["time", "memory that the server gains"]):
            ratios = [large[place] / small[place] for small, large in pairs]
            yield Limit(f"{title}: {what}", statistics.median(ratios), 10, "x")
        # Most of the smaller gain is a fixed cost, which flatters that ratio.
        added = statistics.median(large[1] - small[1] for small, large in pairs)
        yield Limit(
            f"{title}: memory for each one more", 1024 * added / (9 * sized.size), None, "KB"
        )


def long_run() -> Iterator[Limit]:
    """Each million steps has a new epoch, so that whatever outlives one would show."""
    with tempfile.TemporaryDirectory() as data, rigline.serve(data) as rig:
        curriculum = rig.curriculum("long", env="cartpole")
        call, server, trainer = stepping(curriculum.make_vec(num_envs=2000)), [], []
        for million in range(50):
            curriculum.set(lessons(20, first=20 * million))
            for _ in range(500):
                call()
            server.append(_server_mb())
            trainer.append(psutil.Process().memory_info().rss / 2**20)
    for whose, sizes in [("server", server), ("trainer", trainer)]:
        # The last ten million steps against the second ten, since the first fill the caches.
        ratio = statistics.median(sizes[40:]) / statistics.median(sizes[10:20])
        yield Limit(f"The {whose}'s memory over 50 million steps, late by early", ratio, 1.05, "x")


LIMITS = {"start": start, "swap": swap, "growth": growth, "long-run": long_run}
