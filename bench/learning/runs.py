"""One run: a method on a task with a seed, from a fresh server to a saved result."""

import json
import os
import subprocess
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import rigline

from .methods import METHODS
from .network import KERNELS
from .tasks import HELD_OUT_SEEDS, TASKS, TUNING_SEEDS
from .training import Training

HERE = Path(__file__).parent
TUNING_SHIFT = 1000


@dataclass(frozen=True)
class Run:
    task: str
    method: str
    seed: int
    budget: int
    tuning: bool
    real: bool

    def path(self, folder: Path) -> Path:
        """Every setting is in the name, so that a run never resumes as a different one."""
        flags = "_tuning" * self.tuning + "_real" * self.real
        return folder / f"{self.task}_{self.method}_seed{self.seed}_{self.budget}{flags}.json"

    def load(self, folder: Path) -> dict[str, Any] | None:
        """The saved result, or None if there is no whole one."""
        try:
            result = json.loads(self.path(folder).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return result if isinstance(result, dict) and "success_rate" in result else None


def perform(run: Run, folder: Path) -> dict[str, Any]:
    commit, started, cpu_before = _commit(), time.monotonic(), _cpu_seconds()
    task, seed = TASKS[run.task], run.seed + TUNING_SHIFT * run.tuning
    with rigline.serve(config=HERE / "server.yaml") as rig:
        training = Training(rig, "bench", task, seed, run.budget, run.real)
        METHODS[run.method](training)
        score = rig.evaluate(
            **task.source(real=run.real or not run.tuning),
            policy=training.learner.network.to_onnx(),
            seeds=TUNING_SEEDS if run.tuning else HELD_OUT_SEEDS,
            seed=seed,
        )
    if score.faults:
        raise RuntimeError(f"{score.faults} scoring episodes faulted: {score.fault_causes}")
    result = asdict(run) | {
        "success_rate": score.success_rate,
        "interval": score.interval,
        "mean_steps": score.mean_steps,
        "steps": training.steps,
        "cost": dict(+training.cost),
        "witnesses": training.witnesses,
        "curve": training.curve.points,
        "rounds": training.rounds,
        "cpu_seconds": round(_cpu_seconds() - cpu_before, 1),
        "seconds": round(time.monotonic() - started, 1),
        "kernels": KERNELS,
        "commit": commit,
    }
    write_whole(run.path(folder), json.dumps(result) + "\n")
    return result


def write_whole(path: Path, text: str) -> None:
    """An interrupted write leaves no half file."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_text(text)
    partial.replace(path)


def _cpu_seconds() -> float:
    """Of this process and of its children that have ended: servers and their workers."""
    return sum(os.times()[:4])


def _commit() -> str | None:
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=HERE, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None
