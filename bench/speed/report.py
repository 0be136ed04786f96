"""Ratios from the rounds, as tables and a chart."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.speed.contender import Measured
from bench.speed.limits import Limit
from bench.speed.works import ECHO, IDEAL, OVER_GRPC, RIGLINE, Work


@dataclass(frozen=True)
class Ratio:
    work: str
    peer: str
    target: float
    # Each is taken within one round. There are none for a peer that is missing.
    rounds: list[float]
    # The same for a client of a shared server, where that was measured too.
    over_grpc: list[float]

    @property
    def is_met(self) -> bool:
        return bool(self.rounds) and median(self.rounds) >= self.target


def fastest(measured: list[Measured]) -> dict[str, Measured]:
    """Each contender at its best settings."""
    ordered = sorted(measured, key=lambda each: median(each.steps_a_second or [0]))
    best = {each.name: each for each in ordered}
    return {each.name: best[each.name] for each in measured}


def ratios(work: Work, measured: list[Measured]) -> list[Ratio]:
    best, found = fastest(measured), []
    for peer, target in work.targets.items():
        measure = "calls_a_second" if peer == ECHO else "steps_a_second"
        own = getattr(best[RIGLINE], measure)
        theirs = [work.ideal] * len(own) if peer == IDEAL else getattr(best[peer], measure)
        rounds = [ours / other for ours, other in zip(own, theirs, strict=False)]
        remote = getattr(best[OVER_GRPC], measure) if OVER_GRPC in best else []
        over_grpc = [ours / other for ours, other in zip(remote, theirs, strict=False)]
        found.append(Ratio(work.title, peer, target, rounds, over_grpc))
    return found


def contenders_table(work: Work, measured: list[Measured]) -> str:
    lines = [
        f"| {work.title} | Steps a second | Range | p50, p99 of a call, ms | Peak MB |",
        "|---|--:|--:|--:|--:|",
    ]
    for each in fastest(measured).values():
        if each.missing:
            lines.append(f"| {each.name} | missing: {each.missing} | | | |")
            continue
        name = f"{each.name} ({each.settings})" if each.settings else each.name
        speeds = each.steps_a_second
        lines.append(
            f"| {name} | {median(speeds):,.0f} | {min(speeds):,.0f} to {max(speeds):,.0f} "
            f"| {median(each.p50_ms):.2f}, {median(each.p99_ms):.2f} | {each.peak_mb:,.0f} |"
        )
    return "\n".join(lines)


def ratios_table(found: list[Ratio]) -> str:
    lines = [
        "| Work | Against | Ratio | Range | Target | | Over gRPC |",
        "|---|---|--:|--:|--:|---|--:|",
    ]
    for each in found:
        cells = "missing | "
        if rounds := each.rounds:
            cells = f"{median(rounds):.3g} | {min(rounds):.3g} to {max(rounds):.3g}"
        verdict = "met" if each.is_met else "missed" if rounds else ""
        over_grpc = f"{median(each.over_grpc):.3g}" if each.over_grpc else ""
        cells += f" | {each.target:g} | {verdict} | {over_grpc}"
        lines.append(f"| {each.work} | {each.peer} | {cells} |")
    return "\n".join(lines)


def limits_table(limits: list[Limit]) -> str:
    lines = ["| Figure | Measured | At most | |", "|---|--:|--:|---|"]
    for each in limits:
        target = " | "
        if each.most is not None:
            target = f"{each.most:g} {each.unit} | {'met' if each.value <= each.most else 'missed'}"
        lines.append(f"| {each.title} | {each.value:.3g} {each.unit} | {target} |")
    return "\n".join(lines)


def draw_chart(found: list[Ratio], file: Path) -> None:
    from matplotlib.figure import Figure

    shown = [each for each in reversed(found) if each.rounds]
    figure = Figure(figsize=(10, 1.2 + 0.45 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, each in enumerate(shown):
        colour = "tab:blue" if each.is_met else "tab:orange"
        axes.plot([min(each.rounds), max(each.rounds)], [row, row], color=colour)
        axes.plot(median(each.rounds), row, "o", color=colour)
        if each.over_grpc:
            axes.plot(median(each.over_grpc), row, "o", color="0.5", fillstyle="none")
        axes.plot(each.target, row, "k|", markersize=14)
    axes.axvline(1, color="0.8", zorder=0)
    axes.set_yticks(
        range(len(shown)), [f"{each.work}\nagainst {each.peer}" for each in shown], size=8
    )
    axes.set_xscale("log")
    axes.set_xlabel(
        "Rigline's speed over the peer's: median and range.\n"
        "A black bar is the target, and a ring is Rigline over gRPC."
    )
    figure.savefig(file, dpi=120)
