"""Many lanes of one served environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from rigline._arguments import checked_seed, integer, invalid
from rigline._errors import RiglineError
from rigline._facts import Facts, collect_facts, row_array
from rigline._infos import batch_infos
from rigline._lanes import Lanes, OnFault
from rigline._transport import Transport
from rigline._wire.messages import pb
from rigline._wire.tensors import Array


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

    def __getstate__(self) -> dict[str, Any]:
        # A copy has lanes of its own, which have seen nothing yet.
        return {**vars(self), "_latest": None, "_patches": {}}

    @property
    def replayed_steps(self) -> int:
        """The steps that Stages have replayed so far, on all lanes."""
        return self._lanes.replayed_steps

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        request = self._reset_request(seed, options)
        steps = self._lanes.ask(request).steps
        self._remember(steps.observations, request.reset.lanes)
        return self._read_reset(steps, request.reset.lanes)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        steps = self._lanes.step(actions, batched=True)
        self._remember(steps.observations)
        return self._read_step(steps)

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
        else:
            self._latest = observations
            self._patches.clear()

    def _read_reset(self, steps: Any, lanes: Sequence[int]) -> tuple[Any, dict[str, Any]]:
        self._lanes.report_faults(steps, stacklevel=4)
        if not lanes:
            return self._observations(steps.observations), self._infos(steps)
        for patched, batch in self._patches.items():
            self._replace_latest(batch, row_array(patched))
        self._patches.clear()
        return self._observations(self._latest), self._infos(steps, row_array(lanes))

    def _read_step(self, steps: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._lanes.report_faults(steps, stacklevel=4)
        return (
            self._observations(steps.observations),
            np.frombuffer(steps.rewards, "<f8").copy(),
            np.frombuffer(steps.terminated, bool).copy(),
            np.frombuffer(steps.truncated, bool).copy(),
            self._infos(steps),
        )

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

    def _infos(self, steps: Any, lanes: Array | None = None) -> dict[str, Any]:
        infos = self._batch_infos(steps.infos, lanes)
        facts = Facts(self.num_envs, lanes)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and steps.ends.rows:
            ending = Facts(self.num_envs)
            collect_facts(steps, facts, ending)
            self._add_finals(infos, steps.ends)
            ending.attach(infos["final_info"])
        else:
            collect_facts(steps, facts, facts)
        facts.attach(infos)
        return infos

    def _batch_infos(self, texts: Sequence[str], lanes: Array | None) -> dict[str, Any]:
        by_lane = {
            row if lanes is None else int(lanes[row]): self._lanes.read_info(text)
            for row, text in enumerate(texts[:])
            if text
        }
        if not self._lanes.is_plain_gymnasium:
            return batch_infos(self.num_envs, by_lane)
        infos: dict[str, Any] = {}
        for lane, info in by_lane.items():
            infos = self._add_info(infos, info, lane)
        return infos

    def _add_finals(self, infos: dict[str, Any], ends: Any) -> None:
        rows = row_array(ends.rows)
        observations = self._lanes.observations.read_rows(ends.final_observations, len(rows))
        final_obs = np.empty(self.num_envs, object)
        final_obs[rows] = np.fromiter(observations, object, len(rows))
        mask = np.zeros(self.num_envs, bool)
        mask[rows] = True
        infos["final_obs"], infos["_final_obs"] = final_obs, mask
        infos["final_info"] = self._batch_infos(ends.final_infos, rows)
        infos["_final_info"] = mask.copy()


def _parse_mode(mode: Any) -> AutoresetMode:
    for known in AutoresetMode:
        if mode is known or str(mode).lower() in (known.value.lower(), known.name.lower()):
            return known
    names = ", ".join(f'"{known.value}"' for known in AutoresetMode)
    raise invalid(f"autoreset_mode must be an AutoresetMode or one of {names}, got {mode!r}.")
