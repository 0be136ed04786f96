"""The one rigger setting, for every task."""

from typing import Any

import rigline

# Arguments of `rig.curriculum`. Held-out seeds are played once, after training.
CURRICULUM: dict[str, Any] = {
    "held_out_episodes": 0,
    "max_validation_rollouts": 10,
    "designer": rigline.SearchDesigner(harder=False),
}

# Steps of training and replay between two rounds.
STEPS_AN_EPOCH = 20_000

LARGEST_ROUND, SMALLEST_ROUND = 300_000, 10_000
SEARCH_SHARE = 0.3


def round_budget(budget: int, spent: int, on_search: int) -> int:
    """The `max_steps` of the next `end_epoch`, or 0 to skip it.

    Rounds are small once search has had its share of the budget.
    """
    for_search = int(SEARCH_SHARE * budget) - on_search
    steps = min(max(for_search, SMALLEST_ROUND), LARGEST_ROUND, (budget - spent) // 2)
    return steps if steps >= SMALLEST_ROUND else 0
