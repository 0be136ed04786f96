"""Plain and typed JSON: the tags that spaces.proto defines."""

from __future__ import annotations

import json
import math
import pickle
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.spaces import GraphInstance

from rigline._errors import RiglineError

_MAX_EXACT_INT = 2**53 - 1
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def dumps_plain(value: Any) -> str:
    """Writes data without its Python types: arrays and tuples become lists."""
    return _encode(_plain(value))


def dumps_typed(value: Any, *, objects: bool = True) -> str:
    """Writes a value with its types. Without `objects`, one that needs pickling is a TypeError."""
    return _encode(_typed(value, _pickled if objects else _refuse))


def loads(text: str, *, unpickle: bool = False) -> Any:
    """Reads either kind. Without `unpickle`, an arbitrary object arrives as its repr."""
    if "$" not in text:
        return _decode_untagged(text)
    return _decode_trusted(text) if unpickle else _decode_untrusted(text)


def loads_from_client(text: str, is_trusted: bool) -> Any:
    """As `loads`, but an object that may not or cannot be unpickled is an error, not its repr."""
    return (_decode_strictly if is_trusted else _decode_without_objects)(text)


def load_file(content: bytes) -> Any:
    """Reads a JSON file's bytes, and never unpickles."""
    return json.loads(content, object_hook=_untag)


def _int(value: int) -> Any:
    return value if -_MAX_EXACT_INT <= value <= _MAX_EXACT_INT else {"$int": str(value)}


def _float(value: float) -> Any:
    return value if math.isfinite(value) else {"$float": repr(value)}


def _mapping(value: Mapping[Any, Any], convert: Callable[..., Any], *args: Any) -> Any:
    for key in value:
        if type(key) is not str or key.startswith("$"):
            return {"$map": [[convert(k, *args), convert(v, *args)] for k, v in value.items()]}
    return {key: convert(item, *args) for key, item in value.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.ndim and _needs_no_tags(value) else _plain(value.tolist())
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, int):
        return _int(int(value))
    if isinstance(value, (float, np.floating)):
        return _float(float(value))
    if isinstance(value, np.generic):
        return _plain(value.tolist())
    if isinstance(value, GraphInstance):
        return _plain(value._asdict())
    if isinstance(value, Mapping):
        return _mapping(value, _plain)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return _refuse(value)


def _needs_no_tags(array: Any) -> bool:
    if array.dtype.kind == "f":
        return array.itemsize <= 8 and bool(np.isfinite(array).all())
    if array.dtype.kind in "iu" and array.itemsize == 8 and array.size:
        return int(array.min()) >= -_MAX_EXACT_INT and int(array.max()) <= _MAX_EXACT_INT
    return array.dtype.kind in "biu"


def _typed(value: Any, other: Callable[[Any], Any]) -> Any:
    # Exact types, because np.float64 is a float and an IntEnum is an int.
    kind = type(value)
    if value is None or kind is str or kind is bool:
        return value
    if kind is float:
        return _float(value)
    if kind is int:
        return _int(value)
    if isinstance(value, dict):
        return _mapping(value, _typed, other)
    if kind is list:
        return [_typed(item, other) for item in value]
    if kind is tuple:
        return {"$tuple": [_typed(item, other) for item in value]}
    if kind is bytes:
        return {"$bytes": _base64(value)}
    if kind is np.str_:
        return {"$scalar": {"dtype": "str", "value": str(value)}}
    if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        return {"$scalar": {"dtype": value.dtype.name, "value": _plain(value)}}
    if kind is np.ndarray and value.dtype.kind in "biufcmMSU":
        dtype = value.dtype
        name = dtype.name if dtype.kind in "biufc" and dtype.isnative else dtype.str
        data = _base64(value.tobytes())
        return {"$array": {"dtype": name, "shape": list(value.shape), "data": data}}
    return other(value)


def _base64(data: bytes) -> str:
    return b64encode(data).decode("ascii")


def _refuse(value: Any) -> Any:
    raise TypeError(f"{value!r} is not plain data: its type is {type(value).__name__}")


def _pickled(value: Any) -> Any:
    body: dict[str, Any] = {"repr": repr(value)}
    # A lock or an open file in an info is no reason to end the episode.
    with suppress(Exception):
        body["pickle"] = _base64(cloudpickle.dumps(value))
    with suppress(Exception):
        if not value:
            body["falsy"] = True
    with suppress(Exception):
        item = float(value) if isinstance(value, (Real, Decimal)) else value.item()
        if isinstance(item, (bool, int, float)) and abs(item) < 2**53:
            body["item"] = item
    return {"$object": body}


def _unpickled(body: dict[str, str]) -> Any:
    try:
        return pickle.loads(b64decode(body["pickle"]))
    except Exception:
        return body["repr"]


def _unpickled_strictly(body: dict[str, str]) -> Any:
    if "pickle" not in body:
        raise TypeError(f"{body['repr']:.200} cannot be pickled")
    return pickle.loads(b64decode(body["pickle"]))


def _refuse_object(body: Any) -> Any:
    raise RiglineError(
        "not_allowed",
        "The value holds a pickled object, which is read only from the client of a private server, "
        "and never from a trace. Use numbers, text, arrays, lists, tuples and dicts.",
    )


def _array(body: dict[str, Any]) -> Any:
    return np.frombuffer(b64decode(body["data"]), body["dtype"]).reshape(body["shape"]).copy()


def _untagger(read_object: Callable[[Any], Any]) -> Callable[[dict[str, Any]], Any]:
    readers: dict[str, Callable[[Any], Any]] = {
        "$int": int,
        "$float": float,
        "$map": dict,
        "$tuple": tuple,
        "$bytes": b64decode,
        "$scalar": lambda body: np.dtype(body["dtype"]).type(body["value"]),
        "$array": _array,
        "$object": read_object,
    }

    def untag(value: dict[str, Any]) -> Any:
        if len(value) == 1:
            ((tag, body),) = value.items()
            if tag in readers:
                return readers[tag](body)
        return value

    return untag


_decode_untagged = json.JSONDecoder().decode
_untag = _untagger(lambda body: body["repr"])
_decode_untrusted = json.JSONDecoder(object_hook=_untag).decode
_decode_trusted = json.JSONDecoder(object_hook=_untagger(_unpickled)).decode
_decode_strictly = json.JSONDecoder(object_hook=_untagger(_unpickled_strictly)).decode
_decode_without_objects = json.JSONDecoder(object_hook=_untagger(_refuse_object)).decode
