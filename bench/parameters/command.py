"""Prints the steps that each method needs to win 90% of unseen episodes at the target values."""

import argparse
import json
from math import inf
from statistics import median

from .methods import METHODS
from .run import Run
from .tasks import TASKS

TUNING_SHIFT = 1000


def main() -> int:
    parser = argparse.ArgumentParser("npm run bench:parameters --", description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true", help="use seeds that are never reported")
    options = parser.parse_args()
    rows = []
    for name in options.tasks:
        for method in options.methods:
            seeds = [seed + TUNING_SHIFT * options.tuning for seed in options.seeds]
            rows.append(row(name, method, [perform(name, method, seed) for seed in seeds]))
    header = "| Task | Method | Median | Each seed | Median, training steps alone |"
    print(header, "|---|---|--:|---|--:|", *rows, sep="\n")
    return 0


def perform(name: str, method: str, seed: int) -> Run:
    run = Run(TASKS[name], seed)
    METHODS[method](run)
    facts = {"task": name, "method": method, "seed": seed, "reached": run.has_reached_target}
    print(json.dumps(facts | {"steps": run.cost.total(), "cost": +run.cost}), flush=True)
    return run


def row(name: str, method: str, runs: list[Run]) -> str:
    def shown(steps: float) -> str:
        return f"{steps / 1000:.0f}k" if steps < inf else f"over {TASKS[name].budget // 1000}k"

    totals = [run.cost.total() if run.has_reached_target else inf for run in runs]
    training = [run.cost["training"] if run.has_reached_target else inf for run in runs]
    cells = shown(median(totals)), ", ".join(map(shown, totals)), shown(median(training))
    return f"| {name} | {method} | {' | '.join(cells)} |"
