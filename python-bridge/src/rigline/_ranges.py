"""The values that a parameter takes, from easy to the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Range:
    """A numeric parameter of the environment, for `Client.curriculum(parameters=)`.

    Attributes:
        easy, target: The easiest value, and that of the real task. Either may be the larger. If
            both are integers, so is every value between them.
        via: "options" passes it in `reset(options=)`, and "kwargs" to the constructor.

    Example:
        >>> spread = {"high": rigline.Range(0.01, 0.2)}
        >>> rig.curriculum("tilted", "cartpole", parameters=spread).lessons[0].parameters
        {'high': 0.2}
    """

    easy: float
    target: float
    _: KW_ONLY
    via: Literal["options", "kwargs"] = "options"


@dataclass(frozen=True)
class Levels:
    """A parameter with a list of values, for `Client.curriculum(parameters=)`.

    Attributes:
        values: Plain data, tuples or arrays, from the easiest to that of the real task.
        via: As for `Range`.

    Example:
        >>> spread = {"high": rigline.Levels([0.01, 0.05, 0.2])}
        >>> rig.curriculum("leaning", "cartpole", parameters=spread).lessons[0].parameters
        {'high': 0.2}
    """

    values: Sequence[Any]
    _: KW_ONLY
    via: Literal["options", "kwargs"] = "options"
