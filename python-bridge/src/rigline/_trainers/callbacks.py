"""What the trainers' callbacks have in common."""

import inspect
from collections.abc import Mapping
from typing import Any

from rigline._client.curriculum import Curriculum
from rigline._client.report import Report
from rigline._errors import invalid


def check_round_options(curriculum: Any, options: Mapping[str, Any]) -> None:
    """Refuses now what `end_epoch` would only refuse once training is under way."""
    if not isinstance(curriculum, Curriculum):
        raise invalid(f"Expected a curriculum, got {curriculum!r:.200}.")
    known = set(inspect.signature(curriculum.end_epoch).parameters) - {"policy"}
    if unknown := sorted(options.keys() - known):
        names = ", ".join(sorted(known))
        raise invalid(f'"{unknown[0]}" is not an option of a round. The options are: {names}.')


def round_figures(report: Report, rigger_steps: int) -> dict[str, float]:
    """What to log of a round. `rigger_steps` is the total of all rounds so far."""
    figures = {
        "epoch": report.epoch,
        "accepted": len(report.accepted),
        "on_trial": len(report.on_trial),
        "rejected": len(report.rejected),
        "rigger_steps": rigger_steps,
        "unaided_success_rate": report.diagnosis.baseline.success_rate,
        "held_out_success_rate": report.held_out.success_rate if report.held_out else None,
    }
    return {name: figure for name, figure in figures.items() if figure is not None}
