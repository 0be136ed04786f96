"""One served environment."""

from __future__ import annotations

from struct import Struct
from typing import Any

import gymnasium

from rigline._arguments import checked_seed
from rigline._connection.transport import Transport
from rigline._stepping.facts import Facts, collect_facts, has_facts
from rigline._stepping.lanes import Lanes, OnFault

_FLOAT64 = Struct("<d")


class Env(gymnasium.Env[Any, Any]):
    """A `gymnasium.Env` that runs in the server. Get one from `make`."""

    def __init__(
        self,
        transport: Transport,
        source: dict[str, Any],
        render_mode: str | None,
        on_fault: OnFault,
        record: bool,
    ) -> None:
        self._lanes = Lanes(
            transport,
            source,
            count=1,
            autoreset="DISABLED",
            render_mode=render_mode,
            on_fault=on_fault,
            record=record,
        )
        description = self._lanes.description
        self.observation_space = description.observation_space
        self.action_space = description.action_space
        self.metadata = self._lanes.metadata
        self.render_mode = description.render_mode

    @property
    def replayed_steps(self) -> int:
        """The steps that have been simulated for Stages so far."""
        return self._lanes.replayed_steps

    @property
    def skipped_steps(self) -> int:
        """The steps of Stages that snapshots have stood in for so far."""
        return self._lanes.skipped_steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = None if seed is None else checked_seed(seed)
        super().reset(seed=seed)
        return read_reset(self._lanes, self._lanes.reset([seed], options))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return read_step(self._lanes, self._lanes.step(action, batched=False))

    def render(self) -> Any:
        return self._lanes.render()[0]

    def state_view(self) -> Any:
        """A copy of the environment's state view, or None if it offers none."""
        return self._lanes.inspect("state_views")[0]

    def valid_actions(self) -> Any:
        """The actions that are valid now, or None if the environment does not list them."""
        return self._lanes.inspect("valid_actions")[0]

    def tools(self) -> Any:
        """The tools on offer now, each a dict of "name", "description" and "parameters"."""
        return self._lanes.inspect("tools")[0]

    def close(self) -> None:
        self._lanes.close()

    def __str__(self) -> str:
        return f"<rigline.Env {self._lanes.description.name}>"


def read_reset(lanes: Lanes, steps: Any) -> tuple[Any, dict[str, Any]]:
    lanes.report_faults(steps, stacklevel=4)
    return _observation(lanes, steps.observations), _info(lanes, steps)


def read_step(lanes: Lanes, steps: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    lanes.report_faults(steps, stacklevel=4)
    observation = _observation(lanes, steps.observations)
    (reward,) = _FLOAT64.unpack(steps.rewards)
    return observation, reward, any(steps.terminated), any(steps.truncated), _info(lanes, steps)


def _observation(lanes: Lanes, batch: Any) -> Any:
    return lanes.observations.read_rows(batch, 1)[0]


def _info(lanes: Lanes, steps: Any) -> dict[str, Any]:
    info = lanes.read_info(steps.infos[0]) if steps.infos else {}
    if not has_facts(steps):
        return info
    facts, ends = Facts(1), steps.ends
    # One lane of a vector environment in the same-step mode.
    if ends.HasField("final_observations"):
        info["final_obs"] = _observation(lanes, ends.final_observations)
        info["final_info"] = lanes.read_info(ends.final_infos[0]) if ends.final_infos else {}
        ending = Facts(1)
        collect_facts(steps, facts, ending)
        ending.attach_single(info["final_info"])
    else:
        collect_facts(steps, facts, facts)
    facts.attach_single(info)
    return info
