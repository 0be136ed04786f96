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
from bench.speed.contender import Contender, Measured, Running
from bench.speed.limits import LIMITS
from bench.speed.works import CORES, GROUPS, WORKS, Work

_PACKAGES = ("gymnasium", "pufferlib", "stable-baselines3", "openenv", "dm-env-rpc", "envpool")
# A setting that is this much slower than its contender's best in the warm-up gets no more turns.
_CLEARLY_SLOWER = 0.7


def measure(work: Work, chosen: list[Contender], rounds: int, seconds: float) -> list[Measured]:
    with ExitStack() as stack:
        running = [stack.enter_context(closing(Running(each))) for each in chosen]
        in_play = _warm_up([each for each in running if not each.measured.missing], seconds)
        for _ in range(min(rounds, work.max_rounds or rounds)):
            for each in in_play:
                each.round(seconds, work.beside_busy)
    return [each.measured for each in running]


def _warm_up(running: list[Running], seconds: float) -> list[Running]:
    speeds = {each: each.turn(seconds)[0].steps_a_second for each in running}
    best = {each.measured.name: speeds[each] for each in sorted(running, key=speeds.__getitem__)}
    return [each for each in running if speeds[each] >= _CLEARLY_SLOWER * best[each.measured.name]]


def describe_machine() -> str:
    versions = {each.name.replace("_", "-"): each.version for each in metadata.distributions()}
    parts = [f"{CORES} cores", platform.machine(), f"Python {platform.python_version()}"]
    parts += [f"{name} {versions.get(name, 'missing')}" for name in _PACKAGES]
    return ", ".join([*parts, f"load {os.getloadavg()[0]:.1f} at the start"])


def parse_arguments() -> argparse.Namespace:
    groups = " ".join(f"{group} is {', '.join(names)}." for group, names in GROUPS.items())
    parser = argparse.ArgumentParser(prog="npm run bench --", description=__doc__, epilog=groups)
    everything = [*WORKS, *LIMITS]
    contenders = sorted({each.name for work in WORKS.values() for each in work.contenders})
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, *everything], default=everything)
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=contenders,
        default=contenders,
        metavar="NAME",
        help=f"any of: {', '.join(contenders)}",
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each contender in a round")
    parser.add_argument("--out", type=Path, default=Path("runs/bench/speed.json"))
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be above 0.")
    named = [name for each in arguments.only for name in GROUPS.get(each, [each])]
    arguments.only = list(dict.fromkeys(named))
    return arguments


def main() -> None:
    arguments, machine = parse_arguments(), describe_machine()
    tables, results, ratios = [f"Medians of up to {arguments.rounds} rounds ({machine})"], {}, []
    print(tables[0], flush=True)
    for name in filter(WORKS.__contains__, arguments.only):
        work = WORKS[name]
        chosen = [each for each in work.contenders if each.name in arguments.contenders]
        if not chosen:
            continue
        measured = measure(work, chosen, arguments.rounds, arguments.seconds)
        results[name] = [asdict(each) for each in measured]
        ratios += report.ratios(work, measured)
        tables.append(report.contenders_table(work, measured))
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
