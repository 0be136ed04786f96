"""Trains one learner by each method for as many environment steps, and scores it on unseen seeds.

Finished runs are kept, so the same command resumes.
"""

import argparse
import math
import multiprocessing
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from .methods import METHODS
from .runs import TUNING_SHIFT, Run, perform
from .summary import summarise
from .tasks import TASKS


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="npm run bench:learning --", description=__doc__)
    add = parser.add_argument
    add("--tasks", nargs="+", choices=TASKS, metavar="TASK", help=", ".join(TASKS))
    add("--methods", nargs="+", choices=METHODS, help="by default, each task's own")
    add("--seeds", nargs="+", type=int, help="by default 0 1 2, and 0 for the longest tasks")
    add("--jobs", type=int, default=2, help="runs at a time (default: 2)")
    add("--out", type=Path, default=Path("runs/learning"))
    add("--budget-scale", type=float, default=1.0, help="multiplies every budget")
    add("--tuning", action="store_true", help="other run seeds, scored on seeds not held out")
    add("--real", action="store_true", help="train on the real environments, not the stand-ins")
    add("--summary", action="store_true", help="only summarise the runs that have finished")
    arguments = parser.parse_args(words)
    if arguments.jobs < 1:
        parser.error("--jobs is a whole number from 1 up")
    if not 0 < arguments.budget_scale < math.inf:
        parser.error("--budget-scale is a number above 0")
    if any(not 0 <= seed < TUNING_SHIFT for seed in arguments.seeds or ()):
        parser.error(f"--seeds are whole numbers from 0 to {TUNING_SHIFT - 1}")
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--out must be a folder: {error}")
    return arguments


def plan(arguments: argparse.Namespace, *, subset: bool) -> list[Run]:
    """The runs that were asked for, or else the whole benchmark."""
    chosen = vars(arguments) if subset else {}
    runs = []
    for name in chosen.get("tasks") or TASKS:
        task = TASKS[name]
        budget = max(1, round(task.budget * arguments.budget_scale))
        for method in chosen.get("methods") or task.methods:
            for seed in chosen.get("seeds") or task.seeds:
                runs.append(Run(name, method, seed, budget, arguments.tuning, arguments.real))
    return list(dict.fromkeys(runs))


def attempt(folder: Path, run: Run) -> bool:
    """One run's failure does not stop the others."""
    name = f"{run.task}, {run.method}, seed {run.seed}"
    try:
        result = perform(run, folder)
    except Exception:
        print(f"{name} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        return False
    costs = ", ".join(f"{steps:,} {purpose}" for purpose, steps in result["cost"].items())
    curve = " ".join(f"{100 * rate:.0f}" for _, rate in result["curve"])
    print(
        f"{name}: {result['success_rate']:.1%} in {result['cpu_seconds']:.0f} CPU seconds\n"
        f"  steps: {costs}\n  curve: {curve}",
        flush=True,
    )
    return True


def main(words: list[str] | None = None) -> int:
    arguments = parse(words)
    asked, folder = plan(arguments, subset=True), arguments.out
    left = [] if arguments.summary else [run for run in asked if not run.load(folder)]
    print(f"{len(left)} of {len(asked)} runs to do, into {folder}", flush=True)
    if min(arguments.jobs, len(left)) > 1:
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            finished = list(pool.map(partial(attempt, folder), left))
    else:
        finished = [attempt(folder, run) for run in left]
    # A subset must not drop the rest of the benchmark from the summary.
    known = dict.fromkeys(plan(arguments, subset=False) + asked)
    scale = f"_x{arguments.budget_scale:g}" * (arguments.budget_scale != 1)
    name = "summary" + scale + "_tuning" * arguments.tuning + "_real" * arguments.real
    print(summarise(known, folder, name), end="")
    return 0 if all(finished) else 1
