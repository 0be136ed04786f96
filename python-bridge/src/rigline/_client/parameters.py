"""The parameters that a curriculum moves from easy values to their targets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from rigline._arguments import text
from rigline._errors import invalid
from rigline._ranges import Levels, Range
from rigline._wire.messages import pb
from rigline._wire.tagged_json import dumps_typed, loads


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
