"""One stream of lanes: what a single environment and a vector environment share."""

import re
import warnings
from collections.abc import Mapping, Sequence
from queue import Empty
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium.vector import AutoresetMode

from rigline._arguments import integer, text, typed_object
from rigline._connection.transport import Transport
from rigline._errors import FaultWarning, RiglineError, invalid
from rigline._stepping.action_masks import LatestMasks
from rigline._stepping.description import read_description
from rigline._stepping.direct_steps import DirectSteps
from rigline._stepping.lane_stream import LaneStream, Pending, unless_error
from rigline._stepping.members import MemberCodec
from rigline._stepping.steps import StepDecoder, Transition
from rigline._wire.batches import Layout
from rigline._wire.fast_path import heap
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads
from rigline._wire.tensors import Array

OnFault: TypeAlias = Literal["raise", "truncate"]

_MAX_FAULTS_IN_A_ROW = 3
_MAX_WARNINGS = 100
_ALL_ROWS = 2**32 - 1
# What differs between two faults from one bug: tasks, addresses, hashes, and any number that is
# not a line's or a wrapper's.
_VARYING_DETAILS = re.compile(
    r'(line \d+|wrappers\[\d+)|task (?:"[^"]*"|\S+)|\b(?:0x[\da-f]+|[\da-f]{16})\b'
    r"|-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"
)


class Lanes:
    """Builds requests, sends them, and reports faults. `decoder` reads their results.

    A lane is a sub-environment. `source` has the fields of an Open that say what to run: an
    environment or a curriculum. Building a request is separate from `ask`, for `rigline.aio`.
    """

    def __init__(
        self,
        transport: Transport,
        source: pb.Open,
        *,
        count: int,
        autoreset: AutoresetMode = AutoresetMode.DISABLED,
        render_mode: str | None = None,
        on_fault: OnFault,
        record: bool = False,
        info_tables: bool = False,
    ) -> None:
        if on_fault not in ("raise", "truncate"):
            raise invalid(f'on_fault must be "raise" or "truncate", got {on_fault!r}.')
        opening = pb.Open(
            lanes=count,
            autoreset=pb.Autoreset.Value(f"AUTORESET_{autoreset.name}"),
            render_mode=None if render_mode is None else text("render_mode", render_mode),
            record=bool(record),
            info_tables=info_tables,
        )
        opening.MergeFrom(source)
        self._transport, self._on_fault, self._closed = transport, on_fault, False
        self._opening = opening.SerializeToString()
        stream = LaneStream(transport, self._opening, count)
        self.description = read_description(stream.description, transport.private)
        self._prepare(stream)

    def _prepare(self, stream: LaneStream | None) -> None:
        opening, description = pb.Open.FromString(self._opening), self.description
        self._stream = stream
        self.count = opening.lanes
        self.metadata = {"render_modes": [], **description.metadata}
        self.replayed_steps = self.skipped_steps = 0
        # True until a reset shows that the environment has wrappers.
        self.is_plain_gymnasium = opening.environment.id.startswith(("gym:", "py:", "callable:"))
        # Ctrl-C may have come between reading a response and storing it.
        self.was_interrupted = False
        # The request that `recv` then sends, to learn which responses were lost.
        self.barrier: Pending | None = None
        self.decoder = StepDecoder(
            description.observation_space,
            same_step=opening.autoreset == pb.Autoreset.AUTORESET_SAME_STEP,
            unpickle=self._transport.private,
        )
        heap.reserve_for(self.decoder.layout, self.count)
        self.members = MemberCodec(self._transport.private)
        self.masks = LatestMasks(self.count)
        self._actions = Layout(description.action_space)
        self._direct = DirectSteps(self.decoder.layout, self._actions, self.count)
        self._warned: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        # A copy opens lanes of its own when it is first used. Episodes are not copied.
        names = ("_transport", "_on_fault", "_closed", "_opening", "description")
        return {name: vars(self)[name] for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare(None)

    @property
    def stream(self) -> LaneStream:
        if self._stream is None:
            if self._closed:
                raise RiglineError("cancelled", "This stream is closed.")
            self._stream = LaneStream(self._transport, self._opening, self.count)
        return self._stream

    def reset(
        self, seeds: Sequence[int | None], options: Any, lanes: Sequence[int] = ()
    ) -> pb.Steps:
        return self.ask(self.reset_request(seeds, options, lanes), lanes).steps

    def step(self, actions: Any, *, batched: bool) -> pb.Steps:
        """Steps every lane. It asks the workers themselves while it holds a lease."""
        if (steps := self._step(actions, batched)) is None:
            self._take_in(steps := self._direct.message())
        return steps

    def step_arrays(self, actions: Any) -> tuple[Transition, pb.Steps]:
        """As `step`, for a batch. Its arrays come decoded, and the message may lack them."""
        if (steps := self._step(actions, batched=True)) is not None:
            return self.decoder.arrays(steps, self.count), steps
        arrays, steps = self._direct.results()
        self._take_in(steps)
        return arrays, steps

    def _step(self, actions: Any, batched: bool) -> pb.Steps | None:
        """None if the workers finished the step by themselves."""
        direct, transport = self._direct, self._transport
        transport.check_usable()
        if direct.has_lease and direct.begin(actions, batched):
            if direct.finish():
                return None
            request = direct.unfinished_step()
        else:
            request = self.step_request(actions, batched=batched)
        request.step.wants_lease = transport.private and direct.is_possible
        response = self.ask(request)
        if not response.HasField("steps"):
            self.stream.last_seen.add((), steps := direct.message(unfinished=True))
            self._take_in(steps)
            return steps
        if response.HasField("lease"):
            direct.accept(response)
        return response.steps

    def ask(self, request: pb.LanesRequest, lanes: Sequence[int] = ()) -> pb.LanesResponse:
        """Sends a request and waits for its response. `lanes` are those that it resets or steps."""
        self.send(pending := Pending(request, lanes))
        # An earlier request's response is still to come if Ctrl-C interrupted the wait for it.
        while pending.response is None:
            self.receive()
        return unless_error(pending.response)

    def send(self, pending: Pending) -> None:
        direct = self._direct
        try:
            if direct.has_lease:
                self._transport.check_usable()
                # Ctrl-C may have interrupted the last step, which must still come first.
                if not direct.finish() and not pending.request.lease_end.is_unfinished:
                    self._send(Pending(direct.unfinished_step()))
            self._send(pending)
        except BaseException:
            self.was_interrupted = True
            raise

    def _send(self, pending: Pending) -> None:
        if self._direct.has_lease and (last := self._direct.end_with(pending.request)) is not None:
            self.stream.last_seen.add((), last)
            self.masks.add((), last.action_masks)
        self.stream.send(pending)

    def receive(self, timeout: float | None = None) -> Pending:
        """Raises `queue.Empty` if nothing comes in time."""
        stream = self.stream
        try:
            pending = stream.receive(timeout)
            if not pending.is_deferred:
                self.finish(pending)
        except Empty:
            raise
        except BaseException as error:
            self.was_interrupted = True
            for each in list(stream.in_flight.values()):
                # A RiglineError ends the stream, so no more responses will come.
                has_failed = each.response is None and isinstance(error, RiglineError)
                if has_failed or (each.response is not None and not each.is_deferred):
                    self.finish(each)
            raise
        return pending

    def finish(self, pending: Pending) -> None:
        """Takes in a request's result, even if nobody waits for it any more."""
        steps = None
        if pending.response is not None and pending.response.HasField("steps"):
            self._take_in(steps := pending.response.steps, pending.lanes)
        elif pending.response is not None and (masks := pending.response.members.action_masks):
            self.masks.add(pending.request.member.lanes, masks)
        self.stream.finish(pending, steps)

    def _take_in(self, steps: pb.Steps, lanes: Sequence[int] = ()) -> None:
        self.replayed_steps += steps.replayed_steps
        self.skipped_steps += steps.skipped_steps
        if self.is_plain_gymnasium and steps.HasField("starts") and steps.starts.wrapper_sets:
            self.is_plain_gymnasium = False
        self.masks.add(lanes, steps.action_masks)

    def reset_request(
        self, seeds: Sequence[int | None], options: Any, lanes: Sequence[int] = ()
    ) -> pb.LanesRequest:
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

    def step_request(
        self, actions: Any, *, batched: bool, rows: int | None = None
    ) -> pb.LanesRequest:
        request = pb.LanesRequest()
        try:
            if batched:
                self._actions.write(request.step.actions, actions, rows or self.count)
            else:
                self._actions.write_one(request.step.actions, actions)
        except (ValueError, RecursionError) as error:
            raise RiglineError("invalid_action", f"Invalid action: {error}") from None
        return request

    def report_faults(self, steps: pb.Steps, stacklevel: int = 3) -> None:
        if not steps.HasField("faults"):
            return
        faults = steps.faults
        for cause, streak in zip(faults.causes, faults.streaks, strict=True):
            if streak >= _MAX_FAULTS_IN_A_ROW:
                raise RiglineError("fault", f"A lane faulted {streak} times in a row: {cause}")
        for cause in faults.causes:
            if self._on_fault == "raise":
                raise RiglineError("fault", f"The episode faulted: {cause}")
            kind = _VARYING_DETAILS.sub(lambda match: match[1] or "#", cause)
            if kind not in self._warned and len(self._warned) < _MAX_WARNINGS:
                self._warned.add(kind)
                message = f"An episode faulted, and has no verdict: {cause}"
                if len(self._warned) == _MAX_WARNINGS:
                    message += '\nFurther faults are only in info["rigline"]["fault"].'
                warnings.warn(message, FaultWarning, stacklevel=stacklevel)

    def render(self) -> tuple[Any, ...]:
        if not self.can_render():
            return (None,) * self.count
        return self.read_frames(self.ask(pb.LanesRequest(render=pb.Render())))

    def can_render(self) -> bool:
        if self.description.render_mode is None:
            warnings.warn("There is nothing to render. Pass render_mode= to make.", stacklevel=4)
        return self.description.render_mode is not None

    def read_frames(self, response: pb.LanesResponse) -> tuple[Any, ...]:
        return tuple(
            loads(frame, unpickle=self._transport.private) for frame in response.frames.frames
        )

    def inspect(self, field: str) -> tuple[Any, ...]:
        return self.read_inspection(self.ask(pb.LanesRequest(inspect=pb.Inspect())), field)

    def read_inspection(self, response: pb.LanesResponse, field: str) -> tuple[Any, ...]:
        return tuple(map(loads, getattr(response.inspection, field))) or (None,) * self.count

    def carried_masks(self, name: str, lanes: Sequence[int]) -> tuple[Array, ...] | None:
        """The answer to a call of `action_masks`, if resets and steps have carried masks."""
        rows = self.masks.rows if name == "action_masks" else None
        return None if rows is None else tuple(rows[list(lanes)])

    def close(self) -> None:
        self._closed = True
        self._direct.close()
        if self._stream is not None:
            self._stream.close()


def stage_rows(wanted: bool | int) -> int:
    """The argument `stage_observations`, as the most rows that an episode may get."""
    if isinstance(wanted, bool | np.bool_):
        return _ALL_ROWS if wanted else 0
    return integer("stage_observations", wanted, 0, _ALL_ROWS)


def _group_keys(given: Any, count: int) -> list[str]:
    """A key for each lane, from one for all or a list. "" stands for none."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    keys = given if isinstance(given, list | tuple) else [given] * count
    if len(keys) != count:
        raise invalid(
            f'The option "group" needs one key, or one for each of {count} lanes, got {len(keys)}.'
        )
    for key in keys:
        is_key = isinstance(key, str | int | np.integer) and not isinstance(key, bool)
        if key is not None and not (is_key and key != "" and str(key).isprintable()):
            raise invalid(
                f"A group key must be an integer or some printable text, got {key!r:.200}."
            )
    return ["" if key is None else str(key) for key in keys]


class StageCounts:
    """Gives an environment the counts that its lanes keep."""

    _lanes: Lanes

    @property
    def replayed_steps(self) -> int:
        """The steps that have been simulated for Stages so far, on all lanes."""
        return self._lanes.replayed_steps

    @property
    def skipped_steps(self) -> int:
        """The steps of Stages that snapshots have stood in for so far, on all lanes."""
        return self._lanes.skipped_steps
