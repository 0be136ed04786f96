"""The episodes that a worker may start under one lease."""

import hashlib
import json
import math
from collections import defaultdict, deque
from typing import NamedTuple

from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import worker_pb
from rigline._worker.copies import Copies
from rigline._worker.results import Results, Tensors
from rigline._worker.starts import Start, read_starts


class LeasedStart(NamedTuple):
    number: int
    start: Start
    deadline: float
    stage: worker_pb.LeasedStage | None


class LeasedStarts:
    def __init__(self, terms: worker_pb.Lease, copies: Copies) -> None:
        self._copies = copies
        self._waiting: dict[int, deque[LeasedStart]] = defaultdict(deque)
        stages = {stage.row: stage for stage in terms.stages}
        starts = read_starts(terms.starts, copies.read_actions)
        rows = zip(terms.start_numbers, starts, terms.start_deadlines, strict=True)
        for row, (lane, fields) in enumerate(zip(terms.starts.lanes, rows, strict=True)):
            self._waiting[lane].append(LeasedStart(*fields, stages.get(row)))
        #: Of the latest step.
        self.lanes: list[int] = []
        self.latest: list[LeasedStart] = []
        self.are_reseeded = False

    def can_start(self, lanes: list[int]) -> bool:
        """Building a copy has a deadline of its own, so that is left to the server."""
        for lane in lanes:
            starts = self._waiting[lane]
            if not starts or self._copies.would_build(lane, starts[0].start):
                return False
        return True

    def start(self, lanes: list[int]) -> bool:
        """Fills the copies' `reset_results`, and says whether all went as the server expected."""
        copies, results = self._copies, self._copies.reset_results
        self.lanes, self.latest = lanes, [self._waiting[lane].popleft() for lane in lanes]
        copies.start(lanes, [each.start for each in self.latest])
        staged = [
            (row, each.start, each.stage) for row, each in enumerate(self.latest) if each.stage
        ]
        if results.faults or not all(_has_arrived(results, *each) for each in staged):
            return False
        for row, _, stage in staged:
            if stage.HasField("seed"):
                copies.reseed(lanes[row], stage.seed)
        self.are_reseeded = True
        return True

    def forget(self) -> None:
        self.lanes, self.latest, self.are_reseeded = [], [], False

    def take_results(self, request: worker_pb.Reset) -> Parts | None:
        """The answer to this reset, once, if the latest step has played it.

        The server may play a Stage in another way, as to take a snapshot. Its episode is seeded, so
        it can start again.
        """
        lanes, played = self.lanes, [each.start for each in self.latest]
        asked = read_starts(request, self._copies.read_actions)
        if request.lanes[:] != lanes or list(map(_work_of, asked)) != list(map(_work_of, played)):
            self.forget()
            return None
        self.lanes = []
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
