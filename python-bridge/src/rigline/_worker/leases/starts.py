"""The episodes that a worker may start under one lease."""

import hashlib
import json
import math
from bisect import bisect_left, bisect_right

from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import worker_pb
from rigline._worker.copies import Copies
from rigline._worker.results import Results, Tensors
from rigline._worker.starts import Start, read_starts


class LeasedStarts:
    """The lists have an item for each start, and most starts are never used."""

    def __init__(self, terms: worker_pb.Lease, copies: Copies) -> None:
        self._copies = copies
        self.starts = read_starts(terms.starts, copies.read_actions)
        self.numbers, self.deadlines = terms.start_numbers, terms.start_deadlines
        self._stages = {stage.row: stage for stage in terms.stages}
        lanes = terms.starts.lanes[:]
        #: The indexes of each lane's next start, and of the first that is not its own.
        self._next = {lane: bisect_left(lanes, lane) for lane in set(lanes)}
        self._ends = {lane: bisect_right(lanes, lane) for lane in self._next}
        #: The lanes that the latest step started, and the indexes of their starts.
        self._lanes: list[int] = []
        self.latest: list[int] = []
        self.are_reseeded = False

    def can_start(self, lanes: list[int]) -> bool:
        """Building a copy has a deadline of its own, so that is left to the server."""
        for lane in lanes:
            index = self._next.get(lane)
            if index is None or index == self._ends[lane]:
                return False
            if self._copies.would_build(lane, self.starts[index]):
                return False
        return True

    def start(self, lanes: list[int]) -> bool:
        """Fills the copies' `reset_results`, and says whether all went as the server expected."""
        copies, results, starts = self._copies, self._copies.reset_results, []
        self._lanes, self.latest = lanes, []
        for lane in lanes:
            self.latest.append(index := self._next[lane])
            starts.append(self.starts[index])
            self._next[lane] = index + 1
        copies.start(lanes, starts)
        return not results.faults and (not self._stages or self._finish_stages(starts))

    def _finish_stages(self, starts: list[Start]) -> bool:
        results, stages = self._copies.reset_results, map(self._stages.get, self.latest)
        staged = [(row, stage) for row, stage in enumerate(stages) if stage]
        if not all(_has_arrived(results, row, starts[row], stage) for row, stage in staged):
            return False
        for row, stage in staged:
            if stage.HasField("seed"):
                self._copies.reseed(self._lanes[row], stage.seed)
        self.are_reseeded = True
        return True

    def forget(self) -> None:
        self._lanes, self.are_reseeded = [], False

    def take_results(self, request: worker_pb.Reset) -> Parts | None:
        """The answer to this reset, once, if the latest step has played it.

        The server may play a Stage in another way, as to take a snapshot. Its episode is seeded, so
        it can start again.
        """
        lanes, played = self._lanes, [self.starts[index] for index in self.latest]
        asked = read_starts(request, self._copies.read_actions)
        if request.lanes[:] != lanes or list(map(_work_of, asked)) != list(map(_work_of, played)):
            self.forget()
            return None
        self._lanes = []
        return self._copies.encode_starts(lanes, played)


def _work_of(start: Start) -> object:
    if start.replay is None:
        return None
    plan = start.replay.plan
    return len(start.replay.actions), plan and (plan.restore, plan.snapshot_at[:], plan.is_check)


def _has_arrived(results: Results, row: int, start: Start, stage: worker_pb.LeasedStage) -> bool:
    if results.terminated[row] or results.truncated[row] or not math.isfinite(results.rewards[row]):
        return False
    if start.replay and (result := start.replay.result):
        expected = stage.digests[:]
        if result.why_no_snapshot or result.digests[: len(expected)] != expected:
            return False
    return not stage.reaches or _hash_row(results, row) == stage.reaches


def _hash_row(results: Results, row: int) -> str:
    """As `hashRow` in src/core/batch.ts. Where the two differ, the server has the last word."""
    digest = hashlib.sha256()
    for column in results.columns:
        if isinstance(column, Tensors):
            digest.update(column.row_bytes(row))
            continue
        value = column.values[row] if column.leaf.is_text else json.loads(column.values[row])
        text = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        digest.update(text.encode())
    return digest.hexdigest()[:16]
