"""Saved results as a Markdown table and as JSON."""

import json
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from typing import Any

from .runs import Run, write_whole


def summarise(runs: Iterable[Run], folder: Path, name: str) -> str:
    """Writes NAME.json and NAME.md for those of the runs that have finished. Returns the table."""
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in runs:
        if result := run.load(folder):
            groups.setdefault((run.task, run.method), []).append(result)
    rows = [_row(results) for results in groups.values()]
    lines = [
        "| Task | Budget | Method | Success by seed, % | Mean, % | Steps not trained on, % |",
        "|---|--:|---|---|--:|--:|",
    ]
    for row in rows:
        seeds = ", ".join(f"{seed}: {100 * rate:g}" for seed, rate in row["success"].items())
        overhead = 1 - row["cost"].get("training", 0) / sum(row["cost"].values())
        lines.append(
            f"| {row['task']} | {row['budget']:,} | {row['method']} | {seeds} "
            f"| {100 * row['mean']:.1f} | {100 * overhead:.0f} |"
        )
    table = "\n".join(lines) + "\n"
    write_whole(folder / f"{name}.json", json.dumps(rows, indent=2) + "\n")
    write_whole(folder / f"{name}.md", table)
    return table


def _row(results: list[dict[str, Any]]) -> dict[str, Any]:
    purposes = sorted({purpose for result in results for purpose in result["cost"]})
    return {key: results[0][key] for key in ("task", "method", "budget", "tuning", "real")} | {
        "success": {result["seed"]: result["success_rate"] for result in results},
        "mean": mean(result["success_rate"] for result in results),
        "cost": {key: sum(result["cost"].get(key, 0) for result in results) for key in purposes},
        "cpu_seconds": round(sum(result["cpu_seconds"] for result in results), 1),
        "commits": sorted({result["commit"] for result in results if result["commit"]}),
    }
