"""Plays the steps of one lease."""

import math
import os
from collections.abc import Container
from typing import Any

import numpy as np

from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import pb, worker_pb
from rigline._wire.shared_arrays import (
    FINISHED,
    LAST,
    UNFINISHED,
    Notes,
    SharedArrays,
    StepArrays,
    write_notes,
)
from rigline._wire.tagged_json import dumps_typed
from rigline._wire.tensors import Array
from rigline._worker.copies import Copies
from rigline._worker.describe import default_rule
from rigline._worker.leases.starts import LeasedStarts
from rigline._worker.results import Results, Tensors
from rigline._worker.verdicts import Judge, NeedsServer, as_number, value_at

# The events in a record of the log, which worker.proto describes.
_ENDED, _TERMINATED, _JUDGED, _WON, _STARTED, _CUT_SHORT = 1, 2, 4, 8, 16, 32
_OUTCOMES = {
    None: pb.Outcome.OUTCOME_UNSPECIFIED,
    False: pb.Outcome.OUTCOME_FAILURE,
    True: pb.Outcome.OUTCOME_SUCCESS,
}


class Lease:
    """A step that goes wrong in any way is left unfinished, and its results wait for the server."""

    def __init__(self, terms: worker_pb.Lease, copies: Copies, log: int) -> None:
        self._copies, self._log = copies, log
        self._index, self._workers, self._max_steps = terms.index, terms.workers, terms.max_steps
        self._lanes = list(range(terms.index, terms.lane_count, terms.workers))
        self._own = slice(terms.index, None, terms.workers)
        self._same_step = terms.autoreset == pb.Autoreset.AUTORESET_SAME_STEP
        self._action_dtypes, self._logs_actions = terms.action_dtypes[:], terms.logs_actions
        self._judge = Judge(copies.rule, default_rule(copies.first))
        self._watched_key = key = terms.watched_key
        self._keys_to_watch = frozenset((key, key.partition(".")[0]) if key else ())
        self._starts = LeasedStarts(terms, copies)

        count = len(self._lanes)
        self._returns, self._peaks = np.array(terms.returns[:]), np.array(terms.peaks[:])
        self._final_returns, self._events = np.zeros(count), bytearray(count)
        self._arrays: SharedArrays | None = None
        self._actions: list[Array] = []
        self._steps = 0
        self._ended = terms.ended[:]
        #: The step at which each lane's episode is truncated, and one that is no later than any.
        self._deadlines = dict(zip(self._lanes, terms.deadlines, strict=True))
        self._deadlines.update(dict.fromkeys(self._ended, math.inf))
        self._next_deadline = min(self._deadlines.values())

        # Of the latest step.
        self._notes = Notes([], [], [], [], {}, {}, {}, {})
        self._needs_server = False
        self._stepped: list[int] | None = None
        self._due: Container[int] = ()
        self._unwrapped: list[float] | None = None

    def step(self, arrays: SharedArrays, into: StepArrays) -> int:
        """Plays the trainer's actions, and returns the status."""
        if arrays is not self._arrays:
            self._arrays, self._actions = arrays, arrays.actions(self._action_dtypes)
        self._steps += 1
        is_finished = self._play(into) and write_notes(into.notes[self._index], self._notes)
        if not self._write_record(is_finished) or not is_finished:
            return UNFINISHED
        can_go_on = self._steps < self._max_steps and self._starts.can_start(self._ended)
        return FINISHED if can_go_on else LAST

    def take_results(self, request: worker_pb.Request) -> Parts | None:
        """The answer to the server's step or reset, once, if the latest step has played it."""
        copies = self._copies
        if request.unfinished_step != self._steps:
            return None
        if request.HasField("step") and (lanes := self._stepped):
            self._stepped = None
            unwrapped = self._unwrapped or copies.unwrapped_values(lanes)
            return copies.step_results.encode(unwrapped=unwrapped)
        return self._starts.take_results(request.reset) if request.HasField("reset") else None

    def has_reseeded(self, step: int) -> bool:
        return step == self._steps and self._starts.are_reseeded

    def _play(self, into: StepArrays) -> bool:
        copies, waiting = self._copies, self._ended
        self._notes = Notes([], [], [], [], {}, {}, {}, {})
        self._events = bytearray(len(self._lanes))
        self._ended, self._unwrapped = [], None
        self._due = self._find_due() if self._steps >= self._next_deadline else ()
        self._starts.forget()
        self._stepped = lanes = self._lanes.copy()
        for lane in waiting:
            lanes.remove(lane)
        rows: Any = np.array(lanes, np.intp) if waiting else self._own
        columns = [column[rows].copy() for column in self._actions]
        actions = copies.action_layout.join_rows(columns, len(lanes))
        copies.play(lanes, actions, self._note_step, self._keys_to_watch, bool(self._due))
        results = copies.step_results
        if self._needs_server or results.faults or not math.isfinite(sum(results.rewards)):
            return False

        if waiting:
            into.rewards[self._own] = 0
        into.rewards[rows] = results.rewards
        self._returns += into.rewards[self._own]
        into.terminated[self._own] = into.truncated[self._own] = False
        for lane in self._ended:
            row = lanes.index(lane)
            into.terminated[lane] = results.terminated[row]
            into.truncated[lane] = results.truncated[row] or lane in self._due
            if self._same_step:
                self._notes.finals[lane][0].extend(results.row(row))
        if self._same_step and self._ended:
            waiting, self._ended = self._ended, []
            self._unwrapped = copies.unwrapped_values(lanes)
        self._publish(results, lanes, rows, into, replaced=waiting)
        return not waiting or self._start(waiting, into)

    def _note_step(
        self, lane: int, reward: Any, terminated: Any, truncated: Any, info: dict[Any, Any]
    ) -> None:
        try:
            if (key := self._watched_key) and (value := value_at(info, key)) is not None:
                place, number = lane // self._workers, as_number(value)
                # It is NaN at first.
                if not self._peaks[place] >= number:
                    self._peaks[place] = number
            if terminated or truncated or lane in self._due:
                self._end(lane, float(reward), bool(terminated), bool(truncated), info)
        except NeedsServer:
            self._needs_server = True

    def _end(
        self, lane: int, reward: float, terminated: bool, truncated: bool, info: dict[Any, Any]
    ) -> None:
        place = lane // self._workers
        peak, total = self._peaks.item(place), self._returns.item(place) + reward
        if terminated or truncated:
            unwrapped = self._copies.unwrapped_step(lane)
            won = self._judge.is_won(info, peak, reward, total, terminated, truncated, unwrapped)
            events = _TERMINATED * terminated + _JUDGED * (won is not None)
        else:
            won, has_judge = self._judge.when_cut_short(info, peak)
            events = _CUT_SHORT + _JUDGED * has_judge
        self._events[place] = _ENDED + events + _WON * bool(won)
        self._final_returns[place] = total
        self._deadlines[lane] = math.inf
        self._ended.append(lane)
        self._notes.ends.append((lane, _OUTCOMES[won], total))
        if self._same_step:
            self._notes.finals[lane] = [], dumps_typed(info) if info else ""

    def _start(self, lanes: list[int], into: StepArrays) -> bool:
        starts = self._starts
        if not starts.can_start(lanes):
            return False
        has_gone_well, results = starts.start(lanes), self._copies.reset_results
        for row, index in enumerate(starts.latest):
            lane, replay = lanes[row], starts.starts[index].replay
            place = lane // self._workers
            self._notes.starts.append((lane, starts.numbers[index]))
            self._events[place] += _STARTED
            self._returns[place] = results.rewards[row]
            self._peaks[place] = replay.peak if replay else math.nan
            if starts.deadlines:
                self._set_deadline(lane, starts.deadlines[index])
        self._publish(results, lanes, lanes, into, replaced=[])
        return has_gone_well

    def _set_deadline(self, lane: int, steps: float) -> None:
        self._deadlines[lane] = step = self._steps + steps
        self._next_deadline = min(self._next_deadline, step)

    def _find_due(self) -> set[int]:
        """The lanes whose episodes reach their deadlines in this step."""
        steps, deadlines = self._steps, self._deadlines
        later = (step for step in deadlines.values() if step > steps)
        self._next_deadline = min(later, default=math.inf)
        return {lane for lane, step in deadlines.items() if step == steps}

    def _publish(
        self, results: Results, lanes: list[int], rows: Any, into: StepArrays, replaced: list[int]
    ) -> None:
        """Hands the trainer these lanes' observations, and the infos and masks that stand."""
        notes = self._notes
        for index, column in enumerate(results.columns):
            if not isinstance(column, Tensors):
                notes.texts.setdefault(index, {}).update(zip(lanes, column.values, strict=False))
                continue
            into.observations[index][rows] = column.values[: len(lanes)]
            if column.numpy_scalars:
                notes.numpy_scalars.append(index)
        for row, text in results.infos.items():
            if lanes[row] not in replaced:
                notes.infos[lanes[row]] = text
        for row, mask in results.masks.items():
            if mask and lanes[row] not in replaced:
                notes.masks[lanes[row]] = mask
        for packer, records in results.tables.items():
            if replaced:
                records = {row: records[row] for row in records if lanes[row] not in replaced}
            if records:
                named = lanes if len(records) == len(lanes) else [lanes[row] for row in records]
                notes.tables.append((packer.fields_json, named, b"".join(records.values())))

    def _write_record(self, is_finished: bool) -> bool:
        floats = self._final_returns, self._returns, self._peaks
        parts: list[Any] = [*floats, self._events, bytes((is_finished,))]
        size = len(floats) * self._returns.nbytes + len(self._events) + 1
        if self._logs_actions:
            parts += self._actions
            size += sum(column.nbytes for column in self._actions)
        # The disk may be full.
        try:
            return os.writev(self._log, parts) == size
        except OSError:
            return False
