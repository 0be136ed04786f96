"""Agent environments and curricula for TRL's `GRPOTrainer`."""

from typing import TYPE_CHECKING, Any

from rigline._trainers.agent_lanes import Episode
from rigline._trainers.extras import needing
from rigline._trainers.groups import GroupCounts
from rigline.trl._environments import Environments
from rigline.trl._questions import Questions

if TYPE_CHECKING:
    from rigline.trl._callback import EpochCallback

__all__ = ["Environments", "Episode", "EpochCallback", "GroupCounts", "Questions"]


def __getattr__(name: str) -> Any:
    # Only the callback needs PyTorch.
    if name == "EpochCallback":
        with needing("trl"):
            from rigline.trl._callback import EpochCallback

        return EpochCallback
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
