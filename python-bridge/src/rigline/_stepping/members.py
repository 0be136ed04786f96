"""Requests that use the members of the lanes' own environments, and their responses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rigline._arguments import text
from rigline._errors import MissingMember, RiglineError, WrongValueCount, invalid, show_warning
from rigline._wire.messages import pb
from rigline._wire.tagged_json import dumps_typed, loads


class MemberCodec:
    """Only a private server and its client may send each other pickles."""

    def __init__(self, is_private: bool) -> None:
        self._is_private = is_private

    def call(
        self, lanes: Sequence[int], name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> pb.LanesRequest:
        arguments = {
            "args": [_unboxed(value) for value in args],
            "kwargs": {key: _unboxed(value) for key, value in kwargs.items()},
        }
        return self._request(lanes, name, pb.MemberUse.MEMBER_USE_CALL, [arguments])

    def set(self, lanes: Sequence[int], name: str, values: Any) -> pb.LanesRequest:
        if not isinstance(values, list | tuple):
            values = [values]
        elif len(values) != len(lanes):
            raise WrongValueCount(
                "invalid_argument",
                f"A list or tuple of values needs one for each of {len(lanes)} lanes, got "
                f"{len(values)}. To give every lane one list, repeat it: [value] * {len(lanes)}.",
            )
        return self._request(lanes, name, pb.MemberUse.MEMBER_USE_SET, values)

    def get(self, lanes: Sequence[int], name: str) -> pb.LanesRequest:
        return self._request(lanes, name, pb.MemberUse.MEMBER_USE_GET, [])

    def has(self, lanes: Sequence[int], name: str) -> pb.LanesRequest:
        return self._request(lanes, name, pb.MemberUse.MEMBER_USE_HAS, [])

    def read(self, response: pb.LanesResponse) -> tuple[Any, ...]:
        """Each lane's result. Raises the error of the first lane that has one."""
        show_warning(response.members.warning)
        results = response.members.results
        for error in (result.error for result in results if result.HasField("error")):
            kind = MissingMember if error.code == "not_found" else RiglineError
            raise kind(error.code, error.message)
        return tuple(
            loads(result.value_json or "null", unpickle=self._is_private) for result in results
        )

    def _request(
        self, lanes: Sequence[int], name: str, use: Any, values: Sequence[Any]
    ) -> pb.LanesRequest:
        member = pb.UseMember(lanes=lanes, name=text("name", name), use=use)
        try:
            member.values_json.extend(
                [dumps_typed(value, objects=self._is_private) for value in values]
            )
        except (TypeError, RecursionError) as error:
            raise invalid(
                f'Cannot send that to "{name}": {error!s:.300}. A shared server takes only '
                "numbers, text, NumPy arrays, and lists, tuples and dicts of those."
            ) from None
        return pb.LanesRequest(member=member)


def _unboxed(value: Any) -> Any:
    """A replay buffer keeps infos in an array of objects, which would otherwise need pickling."""
    return value.tolist() if type(value) is np.ndarray and value.dtype == object else value
