"""The server's events."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

from rigline._closing import Closing
from rigline._connection.transport import Transport
from rigline._errors import RiglineError
from rigline._wire.messages import pb

_OUTCOMES = {1: "failure", 2: "success", 3: "fault"}


@dataclass(frozen=True)
class Event:
    """Something that happened in the server.

    Attributes:
        kind: "episodes", "epoch" or "rigger".
        curriculum: The curriculum's name, or None.
        missed: The events dropped before this one, because the reader fell behind.
        data: For "episodes", `environment` and a list of `episodes`, each with `outcome`, `steps`,
            `env_return`, `wrapper_set`, `seed`, `task` and `epoch`. For "epoch", `number`,
            `lessons` and `origin`. For "rigger", `phase`, `steps` and `max_steps`.
    """

    kind: str
    curriculum: str | None
    missed: int
    data: dict[str, Any]


class Watch(Closing):
    """An iterator of events, which ends when it is closed. Get one from `watch`."""

    def __init__(self, transport: Transport, curriculum: str | None) -> None:
        self._transport = transport
        request = pb.WatchRequest(curriculum=curriculum)
        self._call = transport.subscribe(request, pb.WatchResponse)
        self._cancel = weakref.finalize(self, self._call.cancel)
        # The first response says that the subscription is in place.
        self._receive()

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> Event:
        while (response := self._receive()) is not None:
            kind = response.WhichOneof("event")
            if kind in ("episodes", "epoch", "rigger"):
                read = _read_episodes if kind == "episodes" else _as_dict
                data = read(getattr(response, kind))
                return Event(kind, response.curriculum or None, response.missed, data)
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration. Another thread may call this.

        Example:
            >>> events = rig.watch()
            >>> events.close()
            >>> list(events)
            []
        """
        self._cancel()

    def _receive(self) -> pb.WatchResponse | None:
        try:
            return self._transport.next_response(self._call) if self._cancel.alive else None
        except RiglineError:
            if self._cancel.alive:
                raise
            return None
        except BaseException:
            # grpc cannot resume a read that Ctrl-C interrupted.
            self.close()
            raise


def _read_episodes(ended: pb.EpisodesEnded) -> dict[str, Any]:
    def entry(values: Any, index: int) -> Any:
        return values[index] if values else None

    episodes = []
    for i, code in enumerate(ended.outcomes):
        outcome, seed = _OUTCOMES.get(code), entry(ended.seeds, i)
        episodes.append(
            {
                "outcome": outcome,
                "steps": entry(ended.steps, i),
                "env_return": None if outcome == "fault" else entry(ended.env_returns, i),
                "wrapper_set": entry(ended.wrapper_sets, i) or None,
                "seed": int(seed) if seed else None,
                "task": entry(ended.tasks, i) or None,
                "epoch": entry(ended.epochs, i),
            }
        )
    return {"environment": ended.environment, "episodes": episodes}


def _as_dict(message: Any) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
