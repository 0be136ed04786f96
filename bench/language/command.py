"""Prints the share of unaided, held-out problems that a tiny transformer solves after each arm."""

import argparse
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from .arms import ARMS
from .runs import START, result
from .tasks import TASKS

TUNING_SHIFT = 1000
HEADER = (
    "| Task | Arm | Hard problems, by seed | Mean | Easier levels | Change on those |\n"
    "|---|---|---|--:|--:|--:|"
)


def main() -> int:
    parser = argparse.ArgumentParser("npm run bench:language --", description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument(
        "--arms",
        nargs="+",
        choices=ARMS,
        default=[arm for arm in ARMS if not arm.startswith("trl")],
        help="by default, all but those with TRL",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--tuning", action="store_true", help="use seeds that are never reported")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("build/language"),
        help="keeps warm starts and results. A run that it has is not repeated.",
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    seeds = [seed + TUNING_SHIFT * options.tuning for seed in options.seeds]
    rows = []
    for task in options.tasks:
        starts = [result(task, START, seed, options.out) for seed in seeds]
        for arm in [START, *options.arms]:
            runs = [_announced(task, arm, seed, options.out) for seed in seeds]
            rows.append(_row(task, arm, runs, starts))
    print(HEADER, *rows, sep="\n")
    return 0


def _announced(task: str, arm: str, seed: int, folder: Path) -> dict[str, Any]:
    run = result(task, arm, seed, folder)
    figures = f"{run['hard']:.0%} hard, {run['easy']:.0%} easier, {run['cpu_seconds']} CPU seconds"
    print(f"{task}, {arm}, seed {seed}: {figures}", file=sys.stderr)
    return run


def _row(task: str, arm: str, runs: list[dict[str, Any]], starts: list[dict[str, Any]]) -> str:
    hard = [100 * run["hard"] for run in runs]
    easy, before = (100 * fmean(run["easy"] for run in each) for each in (runs, starts))
    by_seed = ", ".join(f"{each:.0f}" for each in hard)
    return f"| {task} | {arm} | {by_seed} | {fmean(hard):.0f} | {easy:.0f} | {easy - before:+.0f} |"
