"""How close self-paced episodes come to the ideal throughput: npm run bench:episodes

Each agent sleeps for 50 to 500 ms before each step. The ideal is the time that the same sleeps take
if each episode starts the moment that a place is free, and nothing else takes any time. The
measured time is that of the whole `evaluate` call, on a server that has played once before.
"""

import argparse
import asyncio
import heapq
import random
import time

import rigline

#: An episode of game24 in which no move is made reaches its step limit.
ENV, IDLE_ACTION, STEPS = "game24", "undo", 12


def thinking_times(seed: int) -> list[float]:
    luck = random.Random(seed)
    return [luck.uniform(0.05, 0.5) for _ in range(STEPS)]


async def play_async(episode: rigline.Episode) -> None:
    for seconds in thinking_times(episode.info["rigline"]["seed"]):
        await asyncio.sleep(seconds)
        await episode.step(IDLE_ACTION)


def play_on_a_thread(episode: rigline.Episode) -> None:
    for seconds in thinking_times(episode.info["rigline"]["seed"]):
        time.sleep(seconds)
        episode.step(IDLE_ACTION)


def ideal_seconds(episodes: list[list[float]], concurrency: int) -> float:
    free_at = [0.0] * concurrency
    for times in episodes:
        heapq.heapreplace(free_at, free_at[0] + sum(times))
    return max(free_at)


def lock_step_seconds(episodes: list[list[float]], concurrency: int) -> float:
    """The least that it would take if each step waited for the slowest agent."""
    batches = (episodes[i : i + concurrency] for i in range(0, len(episodes), concurrency))
    return sum(max(step) for batch in batches for step in zip(*batch, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=256)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[64, 256])
    arguments = parser.parse_args()
    seeds = range(arguments.episodes)
    episodes = [thinking_times(seed) for seed in seeds]
    print("| Agent | Concurrency | Seconds | Ideal | Share of the ideal | Lock-step at best |")
    print("|---|---|---|---|---|---|")
    with rigline.serve() as rig:
        rig.evaluate(ENV, "random", seeds=seeds)
        for concurrency in arguments.concurrency:
            ideal = ideal_seconds(episodes, concurrency)
            lock_step = lock_step_seconds(episodes, concurrency)
            for name, play in (("async", play_async), ("threads", play_on_a_thread)):
                started = time.perf_counter()
                result = rig.evaluate(ENV, rigline.EpisodePolicy(play, concurrency), seeds=seeds)
                seconds = time.perf_counter() - started
                assert (result.steps, result.faults) == (STEPS * len(seeds), 0), result
                figures = f"{seconds:.2f} | {ideal:.2f} | {ideal / seconds:.1%}"
                print(f"| {name} | {concurrency} | {figures} | {ideal / lock_step:.1%} |")


if __name__ == "__main__":
    main()
