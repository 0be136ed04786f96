"""The one rigger setting, for every task."""

from typing import Any

# Arguments of `rig.curriculum`. Held-out seeds are played once, after training.
CURRICULUM: dict[str, Any] = {"held_out_episodes": 0}

UPDATES_AN_EPOCH = 12
STEPS_A_ROUND = 300_000


def round_budget(steps_left: int) -> int:
    """The `max_steps` of the next `end_epoch`, or 0 to skip it. Half is kept for training."""
    steps = min(STEPS_A_ROUND, steps_left // 2)
    return steps if steps >= 5_000 else 0
