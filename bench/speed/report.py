"""Ratios from the rounds, as tables and a chart."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.speed.contender import Measured
from bench.speed.limits import Limit
from bench.speed.works import IDEAL, Work


@dataclass(frozen=True)
class Ratio:
    work: str
    contender: str
    against: str
    target: float | None
    # Each is taken within one round. There are none for a peer that is missing.
    rounds: list[float]

    @property
    def verdict(self) -> str:
        if self.target is None or not self.rounds:
            return ""
        return "met" if median(self.rounds) >= self.target else "missed"


def fastest(measured: list[Measured]) -> dict[str, Measured]:
    """Each contender at its best settings."""
    ordered = sorted(measured, key=lambda each: median(each.steps_a_second or [0]))
    best = {each.name: each for each in ordered}
    return {each.name: best[each.name] for each in measured}


def ratios(work: Work, measured: list[Measured]) -> list[Ratio]:
    """The work's comparisons, less those of a contender that was not chosen."""
    figures = {
        name: each.share_kept if work.beside_busy else each.steps_a_second
        for name, each in fastest(measured).items()
    }
    if work.ideal:
        figures[IDEAL] = [work.ideal] * max(map(len, figures.values()))
    return [
        Ratio(
            work.title,
            contender,
            against,
            target,
            [a / b for a, b in zip(figures[contender], figures[against], strict=False)],
        )
        for contender, against, target in work.comparisons
        if contender in figures and against in figures
    ]


def contenders_table(work: Work, measured: list[Measured]) -> str:
    header = ["Steps a second", "Range", "CPU µs a step", "p50, p99 of a call, ms", "Peak MB"]
    header += ["Kept beside a busy process"] if work.beside_busy else []
    lines = [_row([work.title, *header]), f"|---|{'--:|' * len(header)}"]
    for each in fastest(measured).values():
        if each.missing:
            lines.append(_row([each.name, f"missing: {each.missing}"]))
            continue
        speeds = each.steps_a_second
        cells = [
            f"{each.name} ({each.settings})" if each.settings else each.name,
            f"{median(speeds):,.0f}",
            f"{min(speeds):,.0f} to {max(speeds):,.0f}",
            f"{median(each.cpu_us_a_step):,.1f}",
            f"{median(each.p50_ms):.2f}, {median(each.p99_ms):.2f}",
            f"{each.peak_mb:,.0f}",
        ]
        cells += [f"{median(each.share_kept):.0%}"] if work.beside_busy else []
        lines.append(_row(cells))
    return "\n".join(lines)


def ratios_table(found: list[Ratio]) -> str:
    lines = [
        "| Work | Contender | Against | Ratio | Range | Target | |",
        "|---|---|---|--:|--:|--:|---|",
    ]
    for each in found:
        figures = ["missing", ""]
        if rounds := each.rounds:
            figures = [f"{median(rounds):.3g}", f"{min(rounds):.3g} to {max(rounds):.3g}"]
        target = "" if each.target is None else f"{each.target:.3g}"
        names = [each.work, each.contender, each.against]
        lines.append(_row([*names, *figures, target, each.verdict]))
    return "\n".join(lines)


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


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
        colour = {"met": "tab:blue", "missed": "tab:orange", "": "0.5"}[each.verdict]
        axes.plot([min(each.rounds), max(each.rounds)], [row, row], color=colour)
        axes.plot(median(each.rounds), row, "o", color=colour)
        if each.target is not None:
            axes.plot(each.target, row, "k|", markersize=14)
    axes.axvline(1, color="0.8", zorder=0)
    labels = [f"{each.work}\n{each.contender} against {each.against}" for each in shown]
    axes.set_yticks(range(len(shown)), labels, size=8)
    axes.set_xscale("log")
    axes.set_xlabel("The ratio's median and range. A black bar is the target.")
    figure.savefig(file, dpi=120)
