"""What a server of another version understands.

Protobuf drops the fields that a reader does not know. So the server lists those that it does,
and a request that sets any other is refused here, before it is sent.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf.message import Message

from rigline._errors import RiglineError
from rigline._version import VERSION
from rigline._wire.messages import pb

# Version 0.1.0 lists nothing. Each of its requests has the fields from 1 to this number.
_FIRST_RELEASE = {
    "ActRequest": 6,
    "Batch": 1,
    "CheckWrappersRequest": 2,
    "Column": 5,
    "DescribeEnvironmentRequest": 1,
    "EndEpochRequest": 2,
    "EndEpochStart": 6,
    "EnvironmentRef": 5,
    "EvaluateRequest": 2,
    "EvaluateStart": 11,
    "GetEpochRequest": 2,
    "GetTraceRequest": 1,
    "GetWrappersRequest": 1,
    "Inspect": 1,
    "LanesRequest": 6,
    "Lesson": 4,
    "ListTasksRequest": 1,
    "LlmAgent": 5,
    "LlmDesigner": 2,
    "ModelRef": 2,
    "Open": 7,
    "OpenCurriculumRequest": 8,
    "PolicyAnswer": 1,
    "PolicyRef": 4,
    "Render": 1,
    "ReplayRequest": 3,
    "Reset": 4,
    "RiggerSettings": 8,
    "RollbackRequest": 2,
    "SeedRange": 2,
    "SetLessonsRequest": 2,
    "Step": 2,
    "TaskSelection": 3,
    "UploadPolicyRequest": 1,
    "WatchRequest": 1,
    "Witness": 3,
    "Wrappers": 3,
}

_HINTS = ("without_lessons", "paged")


class Peer:
    """A server, as its ListEnvironmentsResponse describes it."""

    def __init__(self, address: str, listed: Any) -> None:
        self.version = str(listed.server_version)
        self.lanes_socket = str(listed.lanes_socket)
        self._server = f"The server at {address} is Rigline {self.version}"
        if _numbers(listed.oldest_client) > _numbers(VERSION):
            raise RiglineError(
                "version_mismatch",
                f"{self._server}, which needs a client of {listed.oldest_client} or later. "
                f"This one is {VERSION}: upgrade the client.",
            )
        self._known = set(listed.known_fields) or {
            f"{name}.{number}"
            for name, last in _FIRST_RELEASE.items()
            for number in range(1, last + 1)
        }
        self._knows_all = self._known >= _own_fields()

    def check(self, request: Any) -> None:
        """Refuses a request of which the server would ignore a part, other than a hint."""
        if self._knows_all:
            return
        for hint in _HINTS:
            if getattr(request, hint, False) and not self.knows(request.DESCRIPTOR.name, hint):
                request.ClearField(hint)
        if lost := sorted(set(self._unknown(request))):
            raise self.lacks(", ".join(lost))

    def require(self, message: str, field: str) -> None:
        """For a response's field, which an older server would leave empty."""
        if not self.knows(message, field):
            raise self.lacks(f"`{field}`")

    def knows(self, message: str, field: str) -> bool:
        number = getattr(pb, message).DESCRIPTOR.fields_by_name[field].number
        return f"{message}.{number}" in self._known

    def lacks(self, what: str) -> RiglineError:
        newer = _numbers(self.version) > _numbers(VERSION)
        fix = (
            f"the client, which is {VERSION}" if newer else f"the server to this client's {VERSION}"
        )
        return RiglineError(
            "version_mismatch", f"{self._server}, which does not know {what}. Upgrade {fix}."
        )

    def _unknown(self, message: Any) -> Iterator[str]:
        for field, value in message.ListFields():
            if f"{message.DESCRIPTOR.name}.{field.number}" not in self._known:
                yield f"`{field.name}`"
            elif field.message_type is not None:
                if field.message_type.GetOptions().map_entry:
                    value = value.values()
                for child in [value] if isinstance(value, Message) else value:
                    if isinstance(child, Message):
                        yield from self._unknown(child)


@cache
def _own_fields() -> frozenset[str]:
    return frozenset(
        f"{name}.{field.number}"
        for name, message in vars(pb).items()
        for field in message.DESCRIPTOR.fields
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
