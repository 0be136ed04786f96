"""One served environment."""

from __future__ import annotations

from typing import Any

import gymnasium

from rigline._arguments import checked_seed
from rigline._connection.transport import Transport
from rigline._stepping.lanes import Lanes, OnFault, StageCounts
from rigline._wire.messages import pb
from rigline._wire.tensors import Array


class Env(StageCounts, gymnasium.Env[Any, Any]):
    """A `gymnasium.Env` that runs in the server. Get one from `make`.

    Infos keep their types, and Rigline's own facts are under `info["rigline"]`. An object that is
    not plain data is unpickled by a client from `serve`, and is its `repr` for one from `connect`.
    """

    def __init__(
        self,
        transport: Transport,
        source: pb.Open,
        render_mode: str | None,
        on_fault: OnFault,
        record: bool,
    ) -> None:
        self._lanes = Lanes(
            transport, source, count=1, render_mode=render_mode, on_fault=on_fault, record=record
        )
        description = self._lanes.description
        self.observation_space = description.observation_space
        self.action_space = description.action_space
        self.metadata = self._lanes.metadata
        self.render_mode = description.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode.

        Args:
            seed: From 0 to 2**64 - 1.
            options: Passed to the environment, except Rigline's own: "task" picks a named task,
                "group" gives episodes with one key the same start, and "hook_seed" repeats an
                episode that reported one.

        Returns:
            The first observation and info.

        Raises:
            RiglineError: `fault` if the environment or a hook breaks, or `stage_refused`.

        Example:
            >>> observation, info = env.reset(seed=0)
        """
        seed = None if seed is None else checked_seed(seed)
        super().reset(seed=seed)
        steps = self._lanes.reset([seed], options)
        self._lanes.report_faults(steps)
        observation, *_, info = self._lanes.decoder.single(steps)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Plays one action.

        Args:
            action: A value of `action_space`.

        Returns:
            The observation, reward, terminated, truncated and info.

        Raises:
            RiglineError: `invalid_action`, `needs_reset`, or `fault` as `on_fault` says.

        Example:
            >>> observation, reward, terminated, truncated, info = env.step(1)
        """
        steps = self._lanes.step(action, batched=False)
        self._lanes.report_faults(steps)
        return self._lanes.decoder.single(steps)

    def render(self) -> Any:
        """Draws the environment, in the `render_mode` that `make` was given.

        Returns:
            The frame, or None with a warning if there is no `render_mode`.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make("household", render_mode="ansi") as house:
            ...     _ = house.reset(seed=0)
            ...     type(house.render())
            <class 'str'>
        """
        return self._lanes.render()[0]

    def state_view(self) -> Any:
        """Reads the plain data that the environment shows to hooks and designers.

        Returns:
            A copy of the state view, or None if the environment offers none.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make("household") as house:
            ...     _ = house.reset(seed=0)
            ...     type(house.state_view())
            <class 'dict'>
        """
        return self._lanes.inspect("state_views")[0]

    def valid_actions(self) -> Any:
        """Lists the actions that would work now.

        Returns:
            The actions, or None if the environment does not list them.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make("household") as house:
            ...     _ = house.reset(seed=0)
            ...     "look" in house.valid_actions()
            True
        """
        return self._lanes.inspect("valid_actions")[0]

    def action_masks(self) -> Array | None:
        """Gives the action mask that the last reset or step carried, with no request.

        Returns:
            The mask, or None if there has been none.

        Example:
            >>> with rig.make("gym:Taxi-v4") as taxi:
            ...     _ = taxi.reset(seed=0)
            ...     taxi.action_masks().shape
            (6,)
        """
        masks = self._lanes.carried_masks("action_masks", [0])
        return masks[0] if masks else None

    def tools(self) -> Any:
        """Lists the tools that an agent may call now.

        Returns:
            A dict of "name", "description" and "parameters" for each tool, or None if the
            environment is not for agents.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make("game24") as game:
            ...     _ = game.reset(seed=0)
            ...     names = [tool["name"] for tool in game.tools()]
        """
        return self._lanes.inspect("tools")[0]

    def close(self) -> None:
        """Frees the environment in the server. A second call does nothing.

        Example:
            >>> env.close()
        """
        self._lanes.close()

    def __str__(self) -> str:
        return f"<rigline.Env {self._lanes.description.name}>"
