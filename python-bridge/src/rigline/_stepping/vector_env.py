"""Many lanes of one served environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, create_empty_array

from rigline._arguments import checked_seed, integer, invalid
from rigline._connection.transport import Transport
from rigline._errors import RiglineError
from rigline._stepping.async_steps import UnderWay
from rigline._stepping.facts import Facts, collect_facts, row_array
from rigline._stepping.infos import batch_infos, join_infos, with_tables
from rigline._stepping.lanes import Lanes, OnFault
from rigline._wire.info_tables import Table
from rigline._wire.messages import pb
from rigline._wire.tensors import Array

_FLOAT64, _BOOL = np.dtype("<f8"), np.dtype(bool)


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Behaves as `SyncVectorEnv` does, but runs in the server. Get one from `make_vec`."""

    def __init__(
        self,
        transport: Transport,
        source: dict[str, Any],
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None,
        on_fault: OnFault,
        record: bool,
    ) -> None:
        self.num_envs = integer("num_envs", num_envs)
        self.autoreset_mode = _parse_mode(autoreset_mode)
        self._lanes = Lanes(
            transport,
            source,
            count=self.num_envs,
            autoreset=self.autoreset_mode.name,
            render_mode=render_mode,
            on_fault=on_fault,
            record=record,
            info_tables=True,
        )
        description = self._lanes.description
        self.single_observation_space = description.observation_space
        self.single_action_space = description.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = {**self._lanes.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = description.render_mode
        # Still encoded, so that nothing the caller does to a result can reach it.
        self._latest: Any = None
        # Newer rows, from requests that named some lanes. Only a masked reset needs them merged.
        self._patches: dict[tuple[int, ...], Any] = {}
        self._under_way = UnderWay(self._lanes)

    def __getstate__(self) -> dict[str, Any]:
        # A copy has lanes of its own, which have seen nothing yet.
        return {**vars(self), "_latest": None, "_patches": {}, "_under_way": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _under_way=UnderWay(state["_lanes"]))

    @property
    def replayed_steps(self) -> int:
        """The steps that have been simulated for Stages so far, on all lanes."""
        return self._lanes.replayed_steps

    @property
    def skipped_steps(self) -> int:
        """The steps of Stages that snapshots have stood in for so far, on all lanes."""
        return self._lanes.skipped_steps

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        request = self._reset_request(seed, options)
        self._under_way.require_free(request.reset.lanes)
        steps = self._lanes.ask(request).steps
        self._remember(steps.observations, request.reset.lanes)
        return self._read_reset(steps, request.reset.lanes)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._under_way.require_free(())
        steps = self._lanes.step(actions, batched=True)
        self._remember(steps.observations)
        return self._read_step(steps)

    def send(self, actions: Any, lanes: Any = None, *, apart: bool = False) -> None:
        """Starts a step of `lanes`, or of all, and returns at once. `actions` has a row for each.

        They finish together, unless `apart` lets each finish by itself, which suits slow lanes.
        """
        self._under_way.send(actions, self._checked_lanes(lanes), apart)

    def recv(
        self, at_least: int = 1, timeout: float | None = None
    ) -> tuple[Array, Any, Array, Array, Array, dict[str, Any]]:
        """The lanes that have finished, then what `step` gives, with a row for each of them.

        It waits for `at_least` lanes, or for all that are under way, but no longer than `timeout`.
        """
        if timeout is not None and not (isinstance(timeout, int | float) and 0 <= timeout < 1e9):
            raise invalid(f"timeout must be None or a number of seconds, got {timeout!r:.200}.")
        parts = self._under_way.take(integer("at_least", at_least), timeout, self._remember)
        finished = row_array([lane for lanes, _ in parts for lane in lanes])
        if not parts:
            nothing = create_empty_array(self.single_observation_space, 0)
            return finished, nothing, np.zeros(0), np.zeros(0, bool), np.zeros(0, bool), {}
        infos = [(len(lanes), self._infos(steps, count=len(lanes))) for lanes, steps in parts]
        joined = _joined([steps for _, steps in parts])
        return finished, *self._read_arrays(joined, len(finished)), join_infos(infos)

    def render(self) -> tuple[Any, ...]:
        return self._lanes.render()

    def state_view(self) -> tuple[Any, ...]:
        """Each lane's state view, or None where the environment offers none."""
        return self._lanes.inspect("state_views")

    def valid_actions(self) -> tuple[Any, ...]:
        """Each lane's valid actions, or None where the environment does not list them."""
        return self._lanes.inspect("valid_actions")

    def tools(self) -> tuple[Any, ...]:
        """The tools that each lane offers now."""
        return self._lanes.inspect("tools")

    def close_extras(self, **kwargs: Any) -> None:
        # Older Gymnasium closes from `__del__`, even after a failed `__init__`.
        if hasattr(self, "_lanes"):
            self._lanes.close()

    def __enter__(self) -> VectorEnv:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<rigline.VectorEnv {self._lanes.description.name}, num_envs={self.num_envs}>"

    def _reset_request(self, seed: Any, options: dict[str, Any] | None) -> Any:
        seeds = self._spread(seed)
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            if (lanes := self._masked_lanes(options.pop("reset_mask"))) is not None:
                chosen = [seeds[lane] for lane in lanes]
                return self._lanes.reset_request(chosen, options, lanes.tolist())
        return self._lanes.reset_request(seeds, options)

    def _remember(self, observations: Any, lanes: Sequence[int] = ()) -> None:
        if lanes:
            # Taken out first, so that the dict's order is that of arrival.
            self._patches.pop(tuple(lanes), None)
            self._patches[tuple(lanes)] = observations
            if self._latest is not None and sum(map(len, self._patches)) > 4 * self.num_envs:
                self._merge_patches()
        else:
            self._latest = observations
            self._patches.clear()

    def _read_reset(self, steps: Any, lanes: Sequence[int]) -> tuple[Any, dict[str, Any]]:
        self._lanes.report_faults(steps, stacklevel=4)
        if not lanes:
            return self._observations(steps.observations), self._infos(steps)
        self._merge_patches()
        return self._observations(self._latest), self._infos(steps, row_array(lanes))

    def _merge_patches(self) -> None:
        for patched, batch in self._patches.items():
            self._replace_latest(batch, row_array(patched))
        self._patches.clear()

    def _read_step(self, steps: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._lanes.report_faults(steps, stacklevel=4)
        return *self._read_arrays(steps, self.num_envs), self._infos(steps)

    def _read_arrays(self, steps: Any, count: int) -> tuple[Any, Array, Array, Array]:
        return (
            self._lanes.observations.read(steps.observations, count),
            np.frombuffer(steps.rewards, _FLOAT64).copy(),
            np.frombuffer(steps.terminated, _BOOL).copy(),
            np.frombuffer(steps.truncated, _BOOL).copy(),
        )

    def _checked_lanes(self, lanes: Any) -> list[int]:
        if lanes is None:
            return list(range(self.num_envs))
        array = np.asarray(lanes)
        named: list[int] = array.tolist() if array.ndim == 1 and array.dtype.kind in "iu" else []
        if 0 < len(set(named)) == len(named) and 0 <= min(named) <= max(named) < self.num_envs:
            return named
        last = self.num_envs - 1
        raise invalid(f"lanes must list different integers from 0 to {last}, got {lanes!r:.200}.")

    def _spread(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not np.iterable(seed):
            first = checked_seed(seed)
            return [checked_seed(first + lane) for lane in range(self.num_envs)]
        seeds = [None if one is None else checked_seed(one) for one in seed]
        if len(seeds) != self.num_envs:
            raise invalid(f"Expected {self.num_envs} seeds, one for each lane, got {len(seeds)}.")
        return seeds

    def _masked_lanes(self, reset_mask: Any) -> Array | None:
        """None stands for all of them."""
        mask = np.asarray(reset_mask)
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise invalid(
                f"reset_mask must be a bool array of shape ({self.num_envs},) "
                f"with at least one True, got {reset_mask!r:.200}."
            )
        if mask.all():
            return None
        if self._latest is None:
            raise RiglineError("needs_reset", "Reset every lane once before using reset_mask.")
        return np.flatnonzero(mask)

    def _replace_latest(self, batch: Any, lanes: Array) -> None:
        merged = pb.Batch(columns=self._latest.columns)
        for column, fresh in zip(merged.columns, batch.columns, strict=True):
            if fresh.texts:
                for lane, text in zip(lanes.tolist(), fresh.texts, strict=True):
                    column.texts[lane] = text
            elif data := fresh.data:
                rows = np.frombuffer(column.data, np.uint8).reshape(self.num_envs, -1).copy()
                rows[lanes] = np.frombuffer(data, np.uint8).reshape(len(lanes), -1)
                column.data = rows.tobytes()
        self._latest = merged

    def _observations(self, batch: Any) -> Any:
        return self._lanes.observations.read(batch, self.num_envs)

    def _infos(self, steps: Any, lanes: Array | None = None, count: int = 0) -> dict[str, Any]:
        """`count` is given where the rows are a batch of their own, as for `recv`."""
        infos = self._batch_infos(steps.infos, lanes, count, steps.info_tables)
        facts = Facts(count or self.num_envs, lanes)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and steps.ends.rows:
            ending = Facts(count or self.num_envs)
            collect_facts(steps, facts, ending)
            self._add_finals(infos, steps.ends, count)
            ending.attach(infos["final_info"])
        else:
            collect_facts(steps, facts, facts)
        facts.attach(infos)
        return infos

    def _batch_infos(
        self, texts: Sequence[str], lanes: Array | None, count: int, tables: Sequence[Any] = ()
    ) -> dict[str, Any]:
        if not texts and not tables:
            return {}
        by_lane = {
            row if lanes is None else int(lanes[row]): self._lanes.read_info(text)
            for row, text in enumerate(texts[:])
            if text
        }
        is_plain = self._lanes.is_plain_gymnasium and not count
        batch = self._add_infos if is_plain else partial(batch_infos, count or self.num_envs)
        if not tables:
            return batch(by_lane)
        read = [Table(table, lanes) for table in tables]
        return with_tables(count or self.num_envs, by_lane, read, batch, boxes_bools=is_plain)

    def _add_infos(self, by_lane: Mapping[int, dict[Any, Any]]) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for lane, info in by_lane.items():
            infos = self._add_info(infos, info, lane)
        return infos

    def _add_finals(self, infos: dict[str, Any], ends: Any, count: int) -> None:
        rows = row_array(ends.rows)
        observations = self._lanes.observations.read_rows(ends.final_observations, len(rows))
        final_obs = np.empty(count or self.num_envs, object)
        final_obs[rows] = np.fromiter(observations, object, len(rows))
        mask = np.zeros(len(final_obs), bool)
        mask[rows] = True
        infos["final_obs"], infos["_final_obs"] = final_obs, mask
        infos["final_info"] = self._batch_infos(ends.final_infos, rows, count)
        infos["_final_info"] = mask.copy()


def _joined(parts: Sequence[Any]) -> Any:
    """The observations, rewards and flags of several responses, end to end."""
    if len(parts) == 1:
        return parts[0]
    joined = pb.Steps(observations=parts[0].observations)
    for field in ("rewards", "terminated", "truncated"):
        setattr(joined, field, b"".join(getattr(steps, field) for steps in parts))
    for index, column in enumerate(joined.observations.columns):
        same = [steps.observations.columns[index] for steps in parts]
        column.data = b"".join(each.data for each in same)
        column.texts[:] = [text for each in same for text in each.texts]
    return joined


def _parse_mode(mode: Any) -> AutoresetMode:
    for known in AutoresetMode:
        if mode is known or str(mode).lower() in (known.value.lower(), known.name.lower()):
            return known
    names = ", ".join(f'"{known.value}"' for known in AutoresetMode)
    raise invalid(f"autoreset_mode must be an AutoresetMode or one of {names}, got {mode!r}.")
