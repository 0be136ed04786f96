"""Rigline's speed beside its peers. Contenders take turns, so a busy moment hits all alike."""

import argparse
import json
import os
import platform
from contextlib import ExitStack, closing
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from bench.speed import report
from bench.speed.contender import Measured, Running
from bench.speed.limits import LIMITS
from bench.speed.works import WORKS, Work

_PACKAGES = ("gymnasium", "openenv", "dm-env-rpc", "envpool", "grpcio")


def measure(work: Work, rounds: int, seconds: float) -> list[Measured]:
    with ExitStack() as stack:
        running = [stack.enter_context(closing(Running(each))) for each in work.contenders]
        for each in running:
            each.round(seconds, keep=False)
        for _ in range(rounds):
            for each in running:
                each.round(seconds)
    return [each.measured for each in running]


def describe_machine() -> str:
    versions = {each.name.replace("_", "-"): each.version for each in metadata.distributions()}
    parts = [f"{os.cpu_count()} cores", platform.machine(), f"Python {platform.python_version()}"]
    parts += [f"{name} {versions.get(name, 'missing')}" for name in _PACKAGES]
    return ", ".join([*parts, f"load {os.getloadavg()[0]:.1f} at the start"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="npm run bench --", description=__doc__)
    everything = [*WORKS, *LIMITS]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each contender in a round")
    parser.add_argument("--out", type=Path, default=Path("runs/bench/speed.json"))
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be above 0.")

    machine = describe_machine()
    tables, results, ratios = [f"Medians of {arguments.rounds} rounds ({machine})"], {}, []
    print(tables[0], flush=True)
    for name in filter(WORKS.__contains__, arguments.only):
        measured = measure(WORKS[name], arguments.rounds, arguments.seconds)
        results[name] = [asdict(each) for each in measured]
        ratios += report.ratios(WORKS[name], measured)
        tables.append(report.contenders_table(WORKS[name], measured))
        print(f"\n{tables[-1]}", flush=True)
    limits = [each for name in arguments.only if name in LIMITS for each in LIMITS[name]()]
    summary = [report.ratios_table(ratios)] if ratios else []
    summary += [report.limits_table(limits)] if limits else []
    print("", *summary, sep="\n\n")

    out = arguments.out
    out.parent.mkdir(parents=True, exist_ok=True)
    figures = {"ratios": list(map(asdict, ratios)), "limits": list(map(asdict, limits))}
    out.write_text(json.dumps({"machine": machine, "results": results, **figures}, indent=2) + "\n")
    out.with_suffix(".md").write_text("\n\n".join([*tables, *summary]) + "\n")
    if any(each.rounds for each in ratios):
        report.draw_chart(ratios, out.with_suffix(".png"))
    print(f"\nWrote {out}, with the tables and a chart beside it.")
