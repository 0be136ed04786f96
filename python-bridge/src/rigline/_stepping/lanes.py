"""One stream of lanes: what a single environment and a vector environment share."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from queue import Empty
from typing import Any, Literal, TypeAlias

import numpy as np

from rigline._arguments import invalid, text, typed_object
from rigline._client.results import read_description
from rigline._connection.transport import Transport
from rigline._errors import FaultWarning, RiglineError
from rigline._stepping.lane_stream import LaneStream, unless_error
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads

OnFault: TypeAlias = Literal["raise", "truncate"]

_FAULTS_IN_A_ROW = 3
_MOST_WARNINGS = 100
# What differs between two faults from one bug: tasks, addresses, hashes, and any number that is
# not a line's or a wrapper's.
_PARTICULARS = re.compile(
    r'(line \d+|wrappers\[\d+)|task (?:"[^"]*"|\S+)|\b(?:0x[\da-f]+|[\da-f]{16})\b'
    r"|-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"
)


class Lanes:
    """`source` holds Open's fields that say what to run: an environment or a curriculum.

    Making a request and reading its response stand apart from waiting, for `rigline.aio`.
    """

    def __init__(
        self,
        transport: Transport,
        source: dict[str, Any],
        *,
        count: int,
        autoreset: str,
        render_mode: str | None,
        on_fault: OnFault,
        record: bool,
        info_tables: bool = False,
    ) -> None:
        if on_fault not in ("raise", "truncate"):
            raise invalid(f'on_fault must be "raise" or "truncate", got {on_fault!r}.')
        opening = pb.Open(
            **source,
            lanes=count,
            autoreset=f"AUTORESET_{autoreset}",
            render_mode=None if render_mode is None else text("render_mode", render_mode),
            record=bool(record),
            info_tables=info_tables,
        )
        self.count = count
        self.replayed_steps = self.skipped_steps = 0
        # Until a reset shows that it has wrappers.
        self.is_plain_gymnasium = opening.environment.id.startswith(("gym:", "py:", "callable:"))
        self._unpickle = transport.private
        self._on_fault = on_fault
        self._warned: set[str] = set()
        self._last_id = 0
        # Responses that somebody will come back for, by id. None until they arrive.
        self.kept: dict[int, Any] = {}
        # Ctrl-C, or a stream that ended, may have taken one of them with it.
        self.was_interrupted = False
        self._transport = transport
        self._opening: bytes = opening.SerializeToString()
        self._stream: LaneStream | None = None
        self._closed = False
        self.description = read_description(self.stream.description, self._unpickle)
        self.metadata = {"render_modes": [], **self.description.metadata}
        self.observations = Layout(self.description.observation_space)
        self._actions = Layout(self.description.action_space)

    def __getstate__(self) -> dict[str, Any]:
        # A copy opens lanes of its own when it is first used. Episodes do not travel.
        return {**vars(self), "_stream": None, "replayed_steps": 0, "skipped_steps": 0, "kept": {}}

    @property
    def stream(self) -> LaneStream:
        if self._stream is None:
            if self._closed:
                raise RiglineError("cancelled", "This stream is closed.")
            self._stream = LaneStream(self._transport, self._opening)
        return self._stream

    def reset(self, seeds: Sequence[int | None], options: Any, lanes: Sequence[int] = ()) -> Any:
        return self.ask(self.reset_request(seeds, options, lanes)).steps

    def step(self, actions: Any, *, batched: bool) -> Any:
        return self.ask(self.step_request(actions, batched=batched)).steps

    def reset_request(
        self, seeds: Sequence[int | None], options: Any, lanes: Sequence[int] = ()
    ) -> Any:
        reset = pb.Reset(lanes=lanes)
        if isinstance(options, Mapping) and "group" in options:
            options = dict(options)
            keys = _group_keys(options.pop("group"), self.count)
            reset.groups.extend([keys[lane] for lane in lanes] or keys)
            options = options or None
        reset.options_json = typed_object("options", options)
        if any(seed is not None for seed in seeds):
            reset.seeds = np.array([seed or 0 for seed in seeds], "<u8").tobytes()
            reset.seeded = bytes(seed is not None for seed in seeds)
        return pb.LanesRequest(reset=reset)

    def step_request(self, actions: Any, *, batched: bool, rows: int | None = None) -> Any:
        request = pb.LanesRequest()
        try:
            if batched:
                self._actions.write(request.step.actions, actions, rows or self.count)
            else:
                self._actions.write_one(request.step.actions, actions)
        except ValueError as error:
            raise RiglineError("invalid_action", f"Invalid action: {error}") from None
        return request

    def report_faults(self, steps: Any, stacklevel: int = 3) -> None:
        if not steps.HasField("faults"):
            return
        faults = steps.faults
        for cause, streak in zip(faults.causes, faults.streaks, strict=True):
            if streak >= _FAULTS_IN_A_ROW:
                raise RiglineError("fault", f"A lane faulted {streak} times in a row: {cause}")
        for cause in faults.causes:
            if self._on_fault == "raise":
                raise RiglineError("fault", f"The episode faulted: {cause}")
            kind = _PARTICULARS.sub(lambda match: match[1] or "#", cause)
            if kind not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add(kind)
                message = f"An episode faulted, and has no verdict: {cause}"
                if len(self._warned) == _MOST_WARNINGS:
                    message += '\nFurther faults are only in info["rigline"]["fault"].'
                warnings.warn(message, FaultWarning, stacklevel=stacklevel)

    def read_info(self, info: str) -> dict[str, Any]:
        return loads(info, unpickle=self._unpickle) if info else {}

    def render(self) -> tuple[Any, ...]:
        if not self.can_render():
            return (None,) * self.count
        return self.read_frames(self.ask(pb.LanesRequest(render=pb.Render())))

    def can_render(self) -> bool:
        if self.description.render_mode is None:
            warnings.warn("There is nothing to render without `render_mode=`.", stacklevel=4)
        return self.description.render_mode is not None

    def read_frames(self, response: Any) -> tuple[Any, ...]:
        return tuple(loads(frame, unpickle=self._unpickle) for frame in response.frames.frames)

    def inspect(self, field: str) -> tuple[Any, ...]:
        return self.read_inspection(self.ask(pb.LanesRequest(inspect=pb.Inspect())), field)

    def read_inspection(self, response: Any, field: str) -> tuple[Any, ...]:
        return tuple(map(loads, getattr(response.inspection, field))) or (None,) * self.count

    def close(self) -> None:
        self._closed = True
        if self._stream is not None:
            self._stream.close()

    def send(self, request: Any) -> int:
        """Returns the id that the response will have."""
        stream = self.stream
        request.id = self._last_id = (self._last_id + 1) & 0xFFFFFFFF
        stream.send(request)
        return self._last_id

    def note(self, response: Any) -> None:
        """Takes in every response, even one that nobody waits for any more."""
        steps = response.steps
        self.replayed_steps += steps.replayed_steps
        self.skipped_steps += steps.skipped_steps
        if self.is_plain_gymnasium and steps.starts.wrapper_sets:
            self.is_plain_gymnasium = False

    def receive(self, timeout: float | None = None) -> Any:
        try:
            response = self.stream.receive(timeout)
            self.note(response)
            if response.id in self.kept:
                self.kept[response.id] = response
        except Empty:
            raise
        except BaseException:
            self.was_interrupted = True
            raise
        return response

    def ask(self, request: Any) -> Any:
        wanted = self.send(request)
        # An earlier request's response is still to come if Ctrl-C interrupted the wait for it.
        while True:
            response = self.receive()
            if response.id == wanted:
                return unless_error(response)


def _group_keys(given: Any, count: int) -> list[str]:
    """A key for each lane, from one for all or a list. "" stands for none."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    keys = given if isinstance(given, list | tuple) else [given] * count
    if len(keys) != count:
        raise invalid(
            f'The option "group" is one key, or one for each of {count} lanes, got {len(keys)}.'
        )
    for key in keys:
        is_key = isinstance(key, str | int | np.integer) and not isinstance(key, bool)
        if key is not None and not (is_key and key != "" and str(key).isprintable()):
            raise invalid(f"A group key is an integer or some printable text, got {key!r:.200}.")
    return ["" if key is None else str(key) for key in keys]
