"""The processes of one training run."""

import sys
from typing import Any, TypeVar

T = TypeVar("T")


def gather(value: T) -> list[T]:
    """Every process's value, by rank. All of them must call this together."""
    distributed: Any = sys.modules.get("torch.distributed")
    if not (distributed and distributed.is_available() and distributed.is_initialized()):
        return [value]
    values = [value] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values
