"""One run: an arm on a task with a seed, from its warm start to a saved result."""

import json
import os
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from .arms import ARMS, Trial
from .model import Transformer
from .tasks import TASKS, Task
from .training import score, warm_start

HARD_PROBLEMS, PROBLEMS_A_LEVEL = 500, 100
CURVE_POINTS, CURVE_PROBLEMS = 5, 100
# The arm that only scores the warm start.
START = "start"


def result(task_name: str, arm: str, seed: int, folder: Path) -> dict[str, Any]:
    """Reads the run's result from the folder, and first performs the run if it has none."""
    path = folder / f"{task_name}_{arm}_seed{seed}.json"
    if not path.exists():
        model = _warm_model(task_name, seed, folder)
        performed = _perform(Trial(task_name, seed, model), arm)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text(json.dumps(performed) + "\n")
        partial.replace(path)
    saved: dict[str, Any] = json.loads(path.read_bytes())
    return saved


def _warm_model(task_name: str, seed: int, folder: Path) -> Transformer:
    path = folder / f"{task_name}_seed{seed}.pt"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}.partial")
        torch.save(warm_start(TASKS[task_name], seed).state_dict(), partial)
        partial.replace(path)
    model = Transformer()
    model.load_state_dict(torch.load(path))
    return model


def _perform(trial: Trial, arm: str) -> dict[str, Any]:
    task, model, seed = trial.task, trial.model, trial.seed
    before = _cpu_seconds()
    tokens = 0
    curve: list[tuple[int, float]] = []
    torch.manual_seed(seed)
    if arm != START:
        with closing(ARMS[arm](trial)) as training:
            while tokens < task.budget:
                tokens += next(training)
                if tokens >= (len(curve) + 1) * task.budget / CURVE_POINTS:
                    curve += [(tokens, score(model, task, task.hard_level, CURVE_PROBLEMS, seed))]
    return {
        **_scores(model, task, seed),
        "tokens": tokens,
        "cpu_seconds": round(_cpu_seconds() - before, 1),
        "curve": curve,
        "epochs": trial.epochs,
    }


def _scores(model: Transformer, task: Task, seed: int) -> dict[str, Any]:
    levels = [score(model, task, n, PROBLEMS_A_LEVEL, seed) for n in range(1, task.hard_level)]
    hard = score(model, task, task.hard_level, HARD_PROBLEMS, seed)
    return {"hard": hard, "easy": fmean(levels), "levels": levels}


def _cpu_seconds() -> float:
    """Of this process and of the servers that have ended."""
    return sum(os.times()[:4])
