"""What a server of another version understands.

Protobuf drops the fields that a reader does not know. So the server lists those that it does,
and a request that sets any other is refused here, before it is sent.
"""

import re
from collections.abc import Iterator
from functools import cache

from google.protobuf.message import Message

from rigline._errors import RiglineError
from rigline._version import VERSION
from rigline._wire.messages import pb

# Requests work without these fields, so they are left out for a server that lacks them.
_OPTIONAL = {
    "ClientAdapter.fingerprint_json",
    "GetTraceRequest.paged",
    "PolicyRef.fingerprint",
    "Step.wants_lease",
}


class Peer:
    """A server, as its ListEnvironmentsResponse describes it."""

    def __init__(self, address: str, listed: pb.ListEnvironmentsResponse) -> None:
        self.version = listed.server_version
        self.lanes_socket = listed.lanes_socket
        self._server = f"The server at {address} is Rigline {self.version}"
        if _numbers(listed.oldest_client) > _numbers(VERSION):
            raise RiglineError(
                "version_mismatch",
                f"{self._server}, which needs a client of {listed.oldest_client} or later. "
                f"This one is {VERSION}: upgrade the client.",
            )
        if not listed.known_fields:
            raise self.lacks("this client's protocol")
        self._known = set(listed.known_fields)
        self._knows_all = self._known >= _own_fields()

    def check(self, request: Message) -> None:
        """Refuses a request of which the server would ignore a part that matters."""
        if not self._knows_all and (lost := sorted(set(self._unknown(request)))):
            raise self.lacks(", ".join(lost))

    def lacks(self, what: str) -> RiglineError:
        newer = _numbers(self.version) > _numbers(VERSION)
        fix = (
            f"the client, which is {VERSION}" if newer else f"the server to this client's {VERSION}"
        )
        return RiglineError(
            "version_mismatch", f"{self._server}, which does not know {what}. Upgrade {fix}."
        )

    def _unknown(self, message: Message) -> Iterator[str]:
        name = message.DESCRIPTOR.name
        for field, value in message.ListFields():
            if f"{name}.{field.number}" not in self._known:
                if f"{name}.{field.name}" in _OPTIONAL:
                    message.ClearField(field.name)
                else:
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
        if isinstance(message, type) and issubclass(message, Message)
        for field in message.DESCRIPTOR.fields
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
