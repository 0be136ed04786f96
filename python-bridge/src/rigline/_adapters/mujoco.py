"""The state of a MuJoCo simulation, for snapshots. They keep only the parts that steps changed."""

import re
from typing import Any

import numpy as np

# Of MjData: what a step integrates, and what the last one computed. Environments read that too
# before they step, as Ant does its position, and computing it again would give other numbers.
_DATA = re.compile(
    r"qpos|qvel|qacc.*|qfrc_.*|act|ctrl|history|eq_active|mocap_.*|userdata|plugin_state"
    r"|x.*|(geom|site|cam|light|flexvert)_x.*|subtree_.*|cvel|cinert|cacc|cfrc_.*|sensordata"
    r"|(actuator|ten)_(force|length|velocity)"
)
# Of MjModel: what an environment may change within an episode, such as a goal's place.
_MODEL = re.compile(r"(body|geom|site|jnt|dof|eq|tendon|actuator)_.*")
_OPTIONS = ("gravity", "wind")

_arrays_by_class: dict[type, list[str]] = {}


def save(native: Any) -> dict[str, Any]:
    parts: dict[str, Any] = {name: _array(native, name).tobytes() for name in _arrays_of(native)}
    return parts if _is_model(native) else {**parts, "time": native.time}


def load(native: Any, parts: dict[str, Any]) -> None:
    for name, part in parts.items():
        if name == "time":
            native.time = part
        else:
            array = _array(native, name)
            array[...] = np.frombuffer(part, array.dtype).reshape(array.shape)


def _is_model(native: Any) -> bool:
    return hasattr(native, "opt")


def _array(native: Any, name: str) -> Any:
    return getattr(native.opt if name in _OPTIONS else native, name)


def _arrays_of(native: Any) -> list[str]:
    if type(native) not in _arrays_by_class:
        pattern, more = (_MODEL, _OPTIONS) if _is_model(native) else (_DATA, ())
        names = filter(pattern.fullmatch, dir(native))
        arrays = [name for name in names if isinstance(getattr(native, name), np.ndarray)]
        _arrays_by_class[type(native)] = [*arrays, *more]
    return _arrays_by_class[type(native)]
