"""Compares SAC alone, with five demonstrations, and with those and a curriculum, at equal steps.

It needs bench/manipulation/requirements.txt. Each finished run is saved by itself, so the same
command resumes.
"""

import argparse
import json
import os
from pathlib import Path
from statistics import mean
from typing import Any

import rigline

from .arms import ARMS, train
from .dataset import load_demonstrations
from .task import ENV

HELD_OUT_SEEDS, TUNING_SEEDS = range(1_000_000, 1_000_100), range(3_000_000, 3_000_020)


def perform(arm: str, seed: int, steps: int, tuning: bool, dataset: Any) -> dict[str, Any]:
    # The times of the server and its workers count once they have ended.
    cpu_before = sum(os.times()[:4])
    with rigline.serve(config=Path(__file__).with_name("server.yaml")) as rig:
        policy, accounting = train(rig, arm, seed, steps, dataset)
        seeds = TUNING_SEEDS if tuning else HELD_OUT_SEEDS
        score = rig.evaluate(ENV, policy, seeds=seeds, deterministic=True)
    return {
        "success_rate": score.success_rate,
        "interval": score.interval,
        "faults": score.faults,
        "steps": accounting.cost.total(),
        "cost": dict(+accounting.cost),
        "curve": accounting.curve,
        "cpu_seconds": round(sum(os.times()[:4]) - cpu_before, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.manipulation", description=__doc__)
    add = parser.add_argument
    add("--arms", nargs="+", choices=ARMS, default=ARMS)
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--steps", type=int, default=60_000, help="a run's, the rigger's and replays included")
    add("--tuning", action="store_true", help="score on 20 other seeds, not the 100 held out")
    add("--out", type=Path, default=Path("runs/manipulation"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    dataset = load_demonstrations(arguments.out)

    results: dict[str, list[dict[str, Any]]] = {arm: [] for arm in arguments.arms}
    for seed in arguments.seeds:
        for arm, runs in results.items():
            name = f"{arm}_seed{seed}_{arguments.steps}{'_tuning' * arguments.tuning}"
            path = arguments.out / f"{name}.json"
            if not path.exists():
                print(name, flush=True)
                result = perform(arm, seed, arguments.steps, arguments.tuning, dataset)
                # An interrupted write leaves no half file.
                path.with_suffix(".partial").write_text(json.dumps(result) + "\n")
                path.with_suffix(".partial").replace(path)
            runs.append(json.loads(path.read_text()))

    print(
        "\n| Arm | Success | Each seed | Steps | Faults | CPU seconds |\n|---|---|---|---|---|---|"
    )
    for arm, runs in results.items():
        rates = [run["success_rate"] for run in runs]
        cells = (
            arm,
            f"{mean(rates):.0%}",
            ", ".join(f"{rate:.0%}" for rate in rates),
            f"{mean(run['steps'] for run in runs):,.0f}",
            str(sum(run["faults"] for run in runs)),
            f"{sum(run['cpu_seconds'] for run in runs):,.0f}",
        )
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
