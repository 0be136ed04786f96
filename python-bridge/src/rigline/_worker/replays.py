"""Plays a Stage's actions after a reset, within the reset's own request."""

import json
import math
import pickle
import traceback
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from rigline._wire.messages import worker_pb
from rigline._worker.action_masks import MaskReader
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.introspection import keep_attributes_quick, layers
from rigline._worker.results import Results, printable
from rigline._worker.snapshots.chance import digest_of_generators
from rigline._worker.snapshots.constants import Constants
from rigline._worker.snapshots.state import Copy, Survey
from rigline._worker.verdicts import value_at


class ReplayOptions(NamedTuple):
    """As in a Reset."""

    watched_key: str
    lasting: list[str]
    has_process_state: bool


@dataclass
class Replay:
    actions: list[Any]
    plan: worker_pb.SnapshotPlan | None
    options: ReplayOptions
    #: The steps simulated so far, and the watched key's highest value.
    played: int = 0
    peak: float = math.nan
    #: Set once a replay with a plan has been played.
    result: worker_pb.SnapshotResult | None = None


class Replayer:
    """The server decides when to take and restore snapshots, keeps them, and checks them."""

    def __init__(self, results: Results, masks: MaskReader, heartbeat: Heartbeat) -> None:
        self._masks = masks
        self._results = results
        self._heartbeat = heartbeat
        self._constants: Constants | None = None
        #: For each lane, its copy, or why that can have no snapshots.
        self.copies: dict[int, Copy | str] = {}

    def adopt(self, lane: int, env: Any) -> None:
        """Records a new copy's state for snapshots. Call it before the copy's first reset."""
        try:
            self._constants = self._constants or Constants(map(type, layers(env)))
            self.copies[lane] = Copy(env, self._constants)
        except Exception:
            self.copies[lane] = printable(traceback.format_exc())
        keep_attributes_quick(env)

    def resetting(self, lane: int, plan: worker_pb.SnapshotPlan) -> AbstractContextManager[None]:
        copy = self.copies[lane]
        if plan.restore and isinstance(copy, Copy) and copy.quick_reset:
            return copy.quick_reset(copy.layers)  # type: ignore[no-any-return]
        return nullcontext()

    def state_key(self, lane: int, replay: Replay, reset: Hashable) -> int | None:
        """Names the state after this reset and replay, if that restores a snapshot of all of it.

        An environment's own snapshot may leave out whatever its constructor and its reset make.
        """
        copy, snapshot = self.copies[lane], replay.plan and replay.plan.restore
        is_whole = snapshot and isinstance(copy, Copy) and copy.owner is None
        return hash((reset, snapshot, pickle.dumps(replay.actions))) if is_whole else None

    def play(
        self, row: int, lane: int, env: Any, replay: Replay, observation: Any, info: Any
    ) -> None:
        """Plays the actions and fills the row. `observation` and `info` are the reset's."""
        heartbeat, results = self._heartbeat, self._results
        plan, (key, lasting, has_process_state) = replay.plan, replay.options
        reset_info, total, runner = dict(info), 0.0, None
        if plan is not None:
            runner = _PlanRunner(self.copies[lane], plan, row, has_process_state)
            runner.digests.append(results.digest(row, (observation, 0.0, False, False, {})))
            if plan.restore:
                heartbeat.beat_if_due()
                total, replay.peak = runner.restore(lasting)
        first_random = len(replay.actions) - (plan.random_actions if plan else 0)
        for index, action in enumerate(replay.actions):
            if index >= first_random:
                action = self._masks.allowed_in_place_of(action, env, info)
            if runner and index in runner.due:
                heartbeat.beat_if_due()
                runner.take((total, replay.peak), lasting)
            if monotonic() > heartbeat.due:
                heartbeat.beat()
            replay.played += 1
            observation, reward, terminated, truncated, info = step = env.step(action)
            total += float(reward)
            if key and info and (value := _number_at(info, key)) is not None:
                replay.peak = value if math.isnan(replay.peak) else max(replay.peak, value)
            if runner:
                runner.digests.append(results.digest(row, step))
            if terminated or truncated:
                break
        results.add(row, observation, total, terminated, truncated, {**reset_info, **info})
        if mask := self._masks.read(env, info, terminated or truncated):
            results.masks[row] = mask
        replay.result = runner.finish() if runner else None


class _PlanRunner:
    """Carries out one SnapshotPlan. A snapshot that cannot be taken leaves the episode as it is."""

    def __init__(
        self, copy: Copy | str, plan: worker_pb.SnapshotPlan, row: int, has_process_state: bool
    ) -> None:
        self.due = set(plan.snapshot_at)
        self.digests: list[int] = []
        self._copy, self._plan = copy, plan
        self._result = worker_pb.SnapshotResult(row=row)
        self._survey: Survey | None = None
        if isinstance(copy, str):
            self._result.why_no_snapshot = copy
        elif has_process_state and copy.owner is None:
            self._result.why_no_snapshot = "Some of its state may be global to its process."
        elif self.due or plan.is_check:
            self._result.are_own = copy.owner is not None
            try:
                self._survey = Survey(copy)
            except Exception:
                self._give_up()

    def restore(self, lasting: Any) -> Any:
        if isinstance(self._copy, str):
            raise RuntimeError(self._copy)
        account, opening = self._copy.restore(self._plan.restore, lasting)
        if self._copy.quick_reset:
            self.digests[0] = opening
        return account

    def take(self, account: Any, lasting: Any) -> None:
        try:
            if self._survey:
                self._result.snapshots.append(
                    self._survey.take((account, self.digests[0]), lasting)
                )
        except Exception:
            self._give_up()

    def finish(self) -> worker_pb.SnapshotResult:
        self._result.digests.extend(self.digests)
        if self._plan.is_check and self._survey and isinstance(self._copy, Copy):
            self._result.counters_json = json.dumps(self._survey.counters())
            self._result.generators = digest_of_generators(self._copy.env)
        return self._result

    def _give_up(self) -> None:
        self._survey = None
        self._result.why_no_snapshot = printable(
            f"Taking a snapshot failed. {traceback.format_exc()}"
        )


def _number_at(info: Any, path: str) -> float | None:
    """The server reports a value that is no number."""
    with suppress(TypeError, ValueError):
        value = np.asarray(value_at(info, path))
        return float(value.item()) if value.dtype.kind in "biuf" else None
    return None
