"""One environment's copies, one for each lane."""

import math
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from time import monotonic
from typing import Any

from gymnasium.spaces import Box

from rigline._wire.batches import Layout
from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import pb, worker_pb
from rigline._wire.tagged_json import loads
from rigline._worker.action_masks import INFO_KEY, MaskReader
from rigline._worker.changes import ChangeLogs
from rigline._worker.generators import Generators, build_seed_for, use, use_copy_of
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.memory import Growth
from rigline._worker.parameters import SpaceCheck, Spare, SpareCopies
from rigline._worker.replays import Replayer
from rigline._worker.results import Results
from rigline._worker.snapshots.chance import GeneratorPaths, reseed
from rigline._worker.starts import Start, read_starts
from rigline._worker.unwrapped import UnwrappedStep, judged_layer, unwrapped_step, watch
from rigline.environment import AgentEnvironment


class Copies:
    """Whatever a copy raises, SystemExit included, faults its own row and discards it."""

    def __init__(
        self,
        first: Any,
        build: Callable[[int | None, str], Any],
        builds_for_each_seed: bool,
        heartbeat: Heartbeat,
        growth: Growth,
        load: worker_pb.Load,
    ) -> None:
        self._packs_infos = load.info_tables
        self._build = build
        self._builds_for_each_seed = builds_for_each_seed
        #: The seed of the reset that each lane's copy was built for.
        self._built_for: dict[int, int | None] = {}
        #: The constructor's arguments of each lane's copy, where they are not the load's.
        self._kwargs: dict[int, str] = {}
        self._spares = SpareCopies()
        self._spaces = SpaceCheck(first)
        self._heartbeat = heartbeat
        self._growth = growth
        self._ever_reset: set[int] = set()
        self.first = first
        # The copy that was built to be described serves the first lane to reset.
        self._unused = [self.first]
        self._envs: dict[int, Any] = {}
        self._generators: dict[int, Generators] = {}
        #: The lanes whose present copy has been reset.
        self._started: set[int] = set()
        #: Of the latest resets, until any lane takes a step.
        self._last_starts: dict[int, Start] = {}
        self._generator_paths = GeneratorPaths()
        self.change_logs = ChangeLogs(heartbeat)
        #: The user's success rule, if there is one.
        self.rule = loads(load.environment.success_json or "null")
        self._watches_unwrapped = judged_layer(self.first, self.rule) is not None

    @cached_property
    def step_results(self) -> Results:
        return Results(self.observation_layout, self._packs_infos)

    @cached_property
    def reset_results(self) -> Results:
        return Results(self.observation_layout, self._packs_infos)

    @cached_property
    def _replayer(self) -> Replayer:
        return Replayer(self.reset_results, self.masks, self._heartbeat)

    @cached_property
    def masks(self) -> MaskReader:
        return MaskReader(self.first)

    @cached_property
    def observation_layout(self) -> Layout:
        return Layout(self.first.observation_space)

    @cached_property
    def action_layout(self) -> Layout:
        return Layout(self.first.action_space)

    def enter(self, lane: int, only_looks: bool = False) -> Any:
        """Switches to the lane's global generators, and returns its copy if it has one."""
        if lane in self._envs:
            (use_copy_of if only_looks else use)(self._generators[lane])
        return self._envs.get(lane)

    def step(self, request: pb.Step) -> Parts:
        lanes = request.lanes[:]
        self.play(lanes, self.read_actions(request.actions, len(lanes)))
        return self.step_results.encode(unwrapped=self.unwrapped_values(lanes))

    def play(
        self,
        lanes: Sequence[int],
        actions: Sequence[Any],
        on_step: Callable[[int, Any, Any, Any, Any], None] | None = None,
        keys: frozenset[str] = frozenset(),
        notes_all: bool = False,
    ) -> None:
        """Fills `step_results`.

        `on_step` gets each step that ends or whose info has one of `keys`, or with `notes_all` all.
        """
        self.step_results.begin(len(lanes))
        self.play_rows(enumerate(lanes), actions, on_step, keys, notes_all)

    def play_rows(
        self,
        rows: Iterable[tuple[int, int]],
        actions: Sequence[Any],
        on_step: Callable[[int, Any, Any, Any, Any], None] | None,
        keys: frozenset[str],
        notes_all: bool = False,
    ) -> None:
        """Like `play`, for pairs of a row and its lane, once `step_results` has begun."""
        results = self.step_results
        self._last_starts.clear()
        envs, generators, heartbeat = self._envs, self._generators, self._heartbeat
        add, has_mask_method = results.add, self.masks.has_method
        for row, lane in rows:
            if monotonic() > heartbeat.due:
                heartbeat.beat()
            try:
                if (env := envs.get(lane)) is None:
                    raise RuntimeError("This copy of the environment has not been reset.")
                use(generators[lane])
                observation, reward, terminated, truncated, info = env.step(actions[row])
                add(row, observation, reward, terminated, truncated, info)
                if has_mask_method or INFO_KEY in info:
                    results.masks[row] = self.masks.read(env, info, terminated or truncated)
                if (
                    terminated or truncated or notes_all or (info and not keys.isdisjoint(info))
                ) and on_step:
                    on_step(lane, reward, terminated, truncated, info)
            except BaseException:
                results.add_fault(row)
                self.discard(lane)

    def unwrapped_step(self, lane: int) -> UnwrappedStep | None:
        """The lane's last step under its wrappers, where the success rule reads that."""
        is_watched = self._watches_unwrapped and lane in self._envs
        return unwrapped_step(self._envs[lane]) if is_watched else None

    def unwrapped_values(self, lanes: Sequence[int]) -> list[float]:
        values: list[float] = []
        for lane in lanes if self._watches_unwrapped else ():
            step = self.unwrapped_step(lane)
            values += (step.reward, step.total, step.terminated) if step else (0, 0, 0)
        return values

    def reset(self, request: worker_pb.Reset) -> Parts:
        lanes = request.lanes[:]
        for lane, kwargs in zip(lanes, request.kwargs, strict=False):
            if kwargs != self._kwargs.get(lane, "") and self._spares.would_grow(lane, kwargs):
                self._ever_reset.discard(lane)
        starts = read_starts(request, self.read_actions)
        with self.resetting(lanes):
            self.start(lanes, starts)
        return self.encode_starts(lanes, starts)

    def resetting(self, lanes: Sequence[int]) -> AbstractContextManager[None]:
        if self._ever_reset.issuperset(lanes):
            return nullcontext()
        # Many environments load their assets at the first reset, and that is no leak.
        self._ever_reset.update(lanes)
        return self._growth.excused()

    def start(self, lanes: Sequence[int], starts: Sequence[Start]) -> None:
        """Fills `reset_results`."""
        results = self.reset_results
        results.begin(len(lanes))
        for row, (lane, start) in enumerate(zip(lanes, starts, strict=True)):
            self._last_starts[lane] = start
            try:
                env, observation, info = self._reset_copy(lane, start)
                if start.replay:
                    self._replayer.play(row, lane, env, start.replay, observation, info)
                    continue
                results.add(row, observation, 0.0, False, False, info)
                if mask := self.masks.read(env, info, has_ended=False):
                    results.masks[row] = mask
            except BaseException:
                results.add_fault(row)
                self.discard(lane)

    def encode_starts(self, lanes: Sequence[int], starts: Sequence[Start]) -> Parts:
        """The answer to a reset, after `start`."""
        replays = [start.replay for start in starts]
        return self.reset_results.encode(
            [each.played if each else 0 for each in replays],
            [each.peak if each else math.nan for each in replays],
            self.unwrapped_values(lanes),
            [each.result for each in replays if each and each.result],
        )

    def would_build(self, lane: int, start: Start) -> bool:
        """Whether this start may need another copy than the one that the lane has."""
        has_kwargs = (start.kwargs or "") == self._kwargs.get(lane, "")
        needs_own = self._builds_for_each_seed and start.seed is not None
        return needs_own or not has_kwargs or lane not in self._envs

    def _reset_copy(self, lane: int, start: Start) -> tuple[Any, Any, Any]:
        seed, options, kwargs, replay = start
        env = self.enter_to_reset(lane, seed, kwargs or "", options)
        self._heartbeat.beat_if_due()
        if replay is None or replay.plan is None:
            observation, info = _reset(env, seed, options)
        else:
            with self._replayer.resetting(lane, replay.plan):
                observation, info = _reset(env, seed, options)
        if kwargs is not None:
            self._spaces.check(lane, env, options)
        if step := self.unwrapped_step(lane):
            step.clear()
        return env, observation, info

    def reseed(self, lane: int, seed: int) -> None:
        self._heartbeat.beat_if_due()
        start = self._last_starts.pop(lane, None)
        key = start and start.replay and self._replayer.state_key(lane, start.replay, start[:3])
        reseed(self.enter(lane), seed, partial(self._generator_paths.find, key) if key else None)

    def close(self) -> None:
        for lane in list(self._envs):
            self.discard(lane)
        self._unused += self._spares.drain()
        while self._unused:
            _close(self._unused.pop())

    def read_actions(self, batch: pb.Batch, rows: int) -> list[Any]:
        if rows == 0:
            return []
        columns = self.action_layout.read_columns(batch, rows)
        for index, leaf in enumerate(self.action_layout.leaves):
            if leaf.is_tensor and not isinstance(leaf.space, Box):
                columns[index] = columns[index].astype(leaf.space.dtype, copy=False)
        return self.action_layout.join_rows(columns, rows)

    def enter_to_reset(
        self, lane: int, seed: int | None, kwargs: str = "", options: str = ""
    ) -> Any:
        """Like `enter`, but builds a missing copy, and seeds the generators if there is a seed."""
        if kwargs != self._kwargs.get(lane, ""):
            self._change_kwargs(lane, kwargs)
        if self._builds_for_each_seed and seed not in (None, self._built_for.get(lane)):
            self.discard(lane)
        if lane not in self._envs:
            self._add_copy(lane, seed, options)
        self._started.add(lane)
        use(generators := self._generators[lane])
        if seed is not None:
            generators.seed(seed)
        return self._envs[lane]

    def _change_kwargs(self, lane: int, kwargs: str) -> None:
        """Sets the lane's copy aside, and takes up its spare one for `kwargs` if it has one."""
        old = None
        if self.enter(lane) is not None:
            old = Spare(self._envs.pop(lane), self._built_for[lane], self._snapshots.get(lane))
        spare, excess = self._spares.swap(lane, self._kwargs.get(lane, ""), old, kwargs)
        self._kwargs[lane] = kwargs
        if excess:
            _close(excess.env)
        if spare:
            self._envs[lane], self._built_for[lane] = spare.env, spare.built_for
            self._snapshots[lane] = spare.snapshots

    @property
    def _snapshots(self) -> dict[int, Any]:
        return {} if isinstance(self.first, AgentEnvironment) else self._replayer.copies

    def enter_or_build(self, lane: int) -> Any:
        """Like `enter`, but builds a missing copy."""
        if lane not in self._envs:
            with self._growth.excused():
                self._add_copy(lane, None, "")
        return self.enter(lane)

    def drop_spares(self, lane: int) -> None:
        """Call it when the lane's copy has been changed, since its spare ones have not."""
        for spare in self._spares.take(lane):
            _close(spare)

    def was_reset(self, lane: int) -> bool:
        return lane in self._started

    def _add_copy(self, lane: int, seed: int | None, options: str) -> None:
        kwargs = self._kwargs.get(lane, "")
        takes_first = self._unused and not self._builds_for_each_seed and not kwargs
        with self._heartbeat.building():
            env = self._unused.pop() if takes_first else self._build(build_seed_for(seed), kwargs)
        self._built_for[lane] = seed
        if any(env is other for other in self._envs.values()):
            raise RuntimeError("The factory must build a new environment on every call.")
        if self._watches_unwrapped:
            watch(judged_layer(env, self.rule))
        self._envs[lane], self._generators[lane] = env, Generators()
        if not isinstance(env, AgentEnvironment):
            self._replayer.adopt(lane, env)
        try:
            if self.change_logs.repeat(lane, self.enter(lane), options):
                self._started.add(lane)
        except BaseException:
            self.discard(lane)
            raise

    def discard(self, lane: int) -> None:
        self._started.discard(lane)
        _close(self.enter(lane))
        self._envs.pop(lane, None)


def _reset(env: Any, seed: int | None, options: str) -> tuple[Any, Any]:
    result = env.reset(seed=seed, options=loads(options) if options else None)
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError(f"reset() must return (observation, info), got {result!r:.200}")
    return result


def _close(env: Any) -> None:
    try:
        if hasattr(env, "close"):
            env.close()
    except BaseException:
        traceback.print_exc()
