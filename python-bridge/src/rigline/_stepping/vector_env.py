"""Many lanes of one served environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, create_empty_array

from rigline._arguments import checked_seed, integer
from rigline._closing import Closing
from rigline._connection.transport import Transport
from rigline._errors import RiglineError, invalid
from rigline._stepping.async_steps import join_steps, receive_steps, require_free, send_steps
from rigline._stepping.facts import row_array
from rigline._stepping.infos import join_infos
from rigline._stepping.lanes import Lanes, OnFault, StageCounts
from rigline._wire.messages import pb
from rigline._wire.tensors import Array


class VectorEnv(StageCounts, Closing, gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Behaves as `SyncVectorEnv` does, but runs in the server. Get one from `make_vec`.

    Infos are batched with masks, as in Gymnasium. A key whose lanes differ in type is widened, to
    `float64` or `object`, except that a Gymnasium environment with no wrappers keeps Gymnasium's
    rule that the first lane chooses the dtype.
    """

    def __init__(
        self,
        transport: Transport,
        source: pb.Open,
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
            autoreset=self.autoreset_mode,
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

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode on every lane, or on some.

        Args:
            seed: The first lane's seed, from which the others count up, or one for each lane.
            options: As for `Env.reset`. "reset_mask", an array of bools, picks the lanes, and
                "group" may have a key for each lane.

        Returns:
            The observations of all lanes, and the infos.

        Raises:
            RiglineError: As for `Env.reset`, if any lane cannot start.

        Example:
            >>> observations, infos = envs.reset(options={"reset_mask": np.array([True, False])})
        """
        request = self._reset_request(seed, options)
        lanes = request.reset.lanes[:]
        require_free(self._lanes, lanes)
        return self._read_reset(self._lanes.ask(request, lanes).steps, lanes)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Plays one action on every lane.

        Args:
            actions: A batch, with a row for each lane.

        Returns:
            The observations, rewards, terminations, truncations and infos.

        Raises:
            RiglineError: As for `Env.step`. If any action is invalid, no lane steps.

        Example:
            >>> observations, rewards, terminated, truncated, infos = envs.step([0, 1])
        """
        require_free(self._lanes)
        arrays, steps = self._lanes.step_arrays(actions)
        self._lanes.report_faults(steps)
        return *arrays, self._infos(steps, None)

    def send(self, actions: Any, lanes: Any = None, *, apart: bool = False) -> None:
        """Starts a step and returns at once. `recv` gives the same results that `step` would.

        Args:
            actions: A batch, with a row for each of `lanes`.
            lanes: The lanes to step. By default, all.
            apart: Lets each lane finish by itself, at the cost of a message for each. It suits slow
                lanes, though those that share a Python worker still take turns.

        Raises:
            RiglineError: `invalid_argument` if a lane's last step has not been received.

        Example:
            >>> envs.send([1], lanes=[0])
        """
        send_steps(self._lanes, actions, self._checked_lanes(lanes), apart)

    def recv(
        self, at_least: int = 1, timeout: float | None = None
    ) -> tuple[Array, Any, Array, Array, Array, dict[str, Any]]:
        """Collects the steps that `send` started and that have finished.

        Args:
            at_least: Waits for this many lanes, or for all that are under way.
            timeout: The most seconds to wait. After that it gives what it has, maybe no rows.

        Returns:
            The lanes that finished, and then what `step` gives, with a row for each of them.

        Raises:
            RiglineError: `invalid_action` or `fault`, which frees the lanes that were sent together
                and leaves the other results for the next call. `cancelled` names the lanes whose
                results an earlier Ctrl-C lost.

        Example:
            >>> envs.send([0, 1])
            >>> lanes, observations, rewards, terminated, truncated, infos = envs.recv()
        """
        if timeout is not None and not (isinstance(timeout, int | float) and 0 <= timeout < 1e9):
            raise invalid(f"timeout must be None or a number of seconds, got {timeout!r:.200}.")
        parts = receive_steps(self._lanes, integer("at_least", at_least), timeout)
        finished = row_array([lane for lanes, _ in parts for lane in lanes])
        if not parts:
            nothing = create_empty_array(self.single_observation_space, 0)
            return finished, nothing, np.zeros(0), np.zeros(0, bool), np.zeros(0, bool), {}
        decoder = self._lanes.decoder
        infos = [(len(lanes), decoder.batched_infos(steps, len(lanes))) for lanes, steps in parts]
        joined = join_steps([steps for _, steps in parts])
        return finished, *decoder.arrays(joined, len(finished)), join_infos(infos)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of each lane's own environment, or reads any other attribute.

        "action_masks" is answered from what the last reset or step carried, with no request.

        Args:
            name: The member's name, which is also looked up under the environment's wrappers.
            *args, **kwargs: The method's arguments. An array of objects arrives as a list.

        Returns:
            Each lane's result, which is a copy.

        Raises:
            AttributeError: If there is no such member.
            RiglineError: `fault` if the method raises, or `not_allowed` on a shared server that
                does not list the name.

        Example:
            >>> with rig.make_vec("gym:CartPole-v1", 2) as poles:
            ...     poles.call("gravity")
            (9.8, 9.8)
        """
        return self.call_lanes(None, name, *args, **kwargs)

    def call_lanes(self, lanes: Any, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As `call`, on some lanes.

        Args:
            lanes: A list of lanes. The results come in its order.
            name, *args, **kwargs: As for `call`.

        Returns:
            Each of those lanes' results.

        Raises:
            RiglineError: `invalid_argument` for a lane that is repeated or does not exist, and
                otherwise as for `call`.

        Example:
            >>> with rig.make_vec("gym:CartPole-v1", 2) as poles:
            ...     poles.call_lanes([1], "gravity")
            (9.8,)
        """
        named = self._checked_lanes(lanes)
        masks = None if args or kwargs else self._lanes.carried_masks(name, named)
        return masks or self._use_member(self._lanes.members.call(named, name, args, kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Reads an attribute of each lane's own environment. As in Gymnasium, it is `call(name)`.

        Args:
            name: The attribute's name.

        Returns:
            Each lane's value, which is a copy.

        Raises:
            AttributeError, RiglineError: As for `call`.

        Example:
            >>> with rig.make_vec("gym:CartPole-v1", 2) as poles:
            ...     poles.get_attr("length")
            (0.5, 0.5)
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any, lanes: Any = None) -> None:
        """Sets an attribute of each lane's own environment, for as long as the lanes are open.

        Args:
            name: The attribute's name. As in Gymnasium, one that is missing is created.
            values: A list or tuple with a value for each lane, or else one value for all.
            lanes: The lanes to change. By default, all.

        Raises:
            RiglineError: `invalid_argument` for a wrong number of values or a change to the spaces,
                and otherwise as for `call`.

        Example:
            >>> with rig.make_vec("gym:CartPole-v1", 2) as poles:
            ...     poles.set_attr("gravity", [5.0, 20.0])
            ...     poles.get_attr("gravity")
            (5.0, 20.0)
        """
        self._use_member(self._lanes.members.set(self._checked_lanes(lanes), name, values))

    def has_attr(self, name: str) -> bool:
        """Whether every lane's own environment has a member. A method is not called.

        Args:
            name: The member's name.

        Returns:
            True if all of them have it.

        Example:
            >>> envs.has_attr("action_masks")
            False
        """
        named = self._checked_lanes(None)
        if self._lanes.carried_masks(name, named):
            return True
        return all(self._use_member(self._lanes.members.has(named, name)))

    def render(self) -> tuple[Any, ...]:
        """Draws every lane, in the `render_mode` that `make_vec` was given.

        Returns:
            A frame for each lane. Each is None, with a warning, if there is no `render_mode`.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make_vec("household", 2, render_mode="ansi") as houses:
            ...     _ = houses.reset(seed=0)
            ...     len(houses.render())
            2
        """
        return self._lanes.render()

    def state_view(self) -> tuple[Any, ...]:
        """Reads the plain data that each lane shows to hooks and designers.

        Returns:
            Each lane's state view, or None where the environment offers none.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make_vec("household", 2) as houses:
            ...     _ = houses.reset(seed=0)
            ...     len(houses.state_view())
            2
        """
        return self._lanes.inspect("state_views")

    def valid_actions(self) -> tuple[Any, ...]:
        """Lists the actions that would work now on each lane.

        Returns:
            Each lane's actions, or None where the environment does not list them.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make_vec("household", 2) as houses:
            ...     _ = houses.reset(seed=0)
            ...     ["look" in actions for actions in houses.valid_actions()]
            [True, True]
        """
        return self._lanes.inspect("valid_actions")

    def tools(self) -> tuple[Any, ...]:
        """Lists the tools that an agent may call now on each lane.

        Returns:
            What `Env.tools` gives, for each lane.

        Raises:
            RiglineError: `fault` if the environment raises.

        Example:
            >>> with rig.make_vec("game24", 2) as games:
            ...     _ = games.reset(seed=0)
            ...     names = [tool["name"] for tool in games.tools()[0]]
        """
        return self._lanes.inspect("tools")

    def close_extras(self, **kwargs: Any) -> None:
        """Frees the lanes in the server. It is how Gymnasium implements `close()`.

        Args:
            **kwargs: Ignored.

        Example:
            >>> envs.close()
        """
        # Older Gymnasium closes from `__del__`, even after a failed `__init__`.
        if hasattr(self, "_lanes"):
            self._lanes.close()

    def __repr__(self) -> str:
        return f"<rigline.VectorEnv {self._lanes.description.name}, num_envs={self.num_envs}>"

    def _use_member(self, request: pb.LanesRequest) -> tuple[Any, ...]:
        return self._lanes.members.read(self._lanes.ask(request))

    def _reset_request(self, seed: Any, options: dict[str, Any] | None) -> pb.LanesRequest:
        seeds = self._lane_seeds(seed)
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            if (lanes := self._masked_lanes(options.pop("reset_mask"))) is not None:
                chosen = [seeds[lane] for lane in lanes]
                return self._lanes.reset_request(chosen, options, lanes.tolist())
        return self._lanes.reset_request(seeds, options)

    def _read_reset(self, steps: pb.Steps, lanes: Sequence[int]) -> tuple[Any, dict[str, Any]]:
        """After a masked reset, the other lanes show their latest observations."""
        self._lanes.report_faults(steps, stacklevel=4)
        latest = self._lanes.stream.last_seen.merged() if lanes else steps
        observations = self._lanes.decoder.layout.read(latest.observations, self.num_envs)
        return observations, self._infos(steps, row_array(lanes) if lanes else None)

    def _read_step(self, steps: pb.Steps) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._lanes.report_faults(steps, stacklevel=4)
        return *self._lanes.decoder.arrays(steps, self.num_envs), self._infos(steps, None)

    def _infos(self, steps: pb.Steps, lanes: Array | None) -> dict[str, Any]:
        batcher = self._add_infos if self._lanes.is_plain_gymnasium else None
        return self._lanes.decoder.batched_infos(steps, self.num_envs, lanes, batcher)

    def _add_infos(self, by_lane: Mapping[int, dict[Any, Any]]) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for lane, info in by_lane.items():
            infos = self._add_info(infos, info, lane)
        return infos

    def _checked_lanes(self, lanes: Any) -> list[int]:
        if lanes is None:
            return list(range(self.num_envs))
        array = np.asarray(lanes)
        named: list[int] = array.tolist() if array.ndim == 1 and array.dtype.kind in "iu" else []
        if 0 < len(set(named)) == len(named) and 0 <= min(named) <= max(named) < self.num_envs:
            return named
        last = self.num_envs - 1
        raise invalid(f"lanes must list different integers from 0 to {last}, got {lanes!r:.200}.")

    def _lane_seeds(self, seed: Any) -> list[int | None]:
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
        if not self._lanes.stream.last_seen.has_all_lanes:
            raise RiglineError("needs_reset", "Reset every lane once before using reset_mask.")
        return np.flatnonzero(mask)


def _parse_mode(mode: Any) -> AutoresetMode:
    for known in AutoresetMode:
        if mode is known or str(mode).lower() in (known.value.lower(), known.name.lower()):
            return known
    names = ", ".join(f'"{known.value}"' for known in AutoresetMode)
    raise invalid(f"autoreset_mode must be an AutoresetMode or one of {names}, got {mode!r}.")
