"""The parameters that a curriculum moves from easy values to their targets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from rigline._arguments import text
from rigline._errors import invalid
from rigline._wire.messages import pb
from rigline._wire.tagged_json import dumps_typed, loads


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


def parameter_messages(parameters: Mapping[str, Range | Levels] | None) -> pb.Parameters | None:
    if parameters is None:
        return None
    if not isinstance(parameters, Mapping):
        raise invalid(f"parameters must be a dict of Range or Levels, got {parameters!r:.200}.")
    return pb.Parameters(declared=[_message(*each) for each in parameters.items()])


def _message(name: str, parameter: Range | Levels) -> pb.Parameter:
    where = f"parameters[{name!r}]"
    if not isinstance(parameter, Range | Levels):
        raise invalid(f"{where} must be a rigline.Range or rigline.Levels, got {parameter!r:.200}.")
    message = pb.Parameter(name=text("A parameter's name", name), via=text("via", parameter.via))
    if isinstance(parameter, Levels):
        message.levels.CopyFrom(_levels(where, parameter.values))
        return message
    ends = parameter.easy, parameter.target
    if not all(isinstance(e, Real) and not isinstance(e, bool) and math.isfinite(e) for e in ends):
        raise invalid(f"{where}: a Range needs two finite numbers, got {ends!r:.200}.")
    is_integer = all(isinstance(end, Integral) for end in ends)
    message.range.CopyFrom(pb.ParameterRange(easy=ends[0], target=ends[1], integer=is_integer))
    return message


def _levels(where: str, values: Any) -> pb.ParameterLevels:
    if isinstance(values, str | bytes) or not isinstance(values, Sequence | np.ndarray):
        raise invalid(f"{where}: Levels needs a list, easiest first, got {values!r:.200}.")
    try:
        return pb.ParameterLevels(values_json=[dumps_typed(v, objects=False) for v in values])
    except (TypeError, RecursionError) as error:
        raise invalid(f"Cannot send {where}: {error}. Name such a level with a string.") from None


def read_parameters(text: str) -> dict[str, Any] | None:
    return dict(loads(text)) if text else None
