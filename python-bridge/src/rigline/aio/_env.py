"""Environments whose reset and step are awaited. The blocking ones encode and decode for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rigline
from rigline._arguments import checked_seed
from rigline._closing import AsyncClosing
from rigline._stepping.lanes import StageCounts
from rigline._wire.messages import pb
from rigline._wire.tensors import Array
from rigline.aio._exchange import Exchange


class _Rows:
    """Some lanes of a stream. None named means all."""

    def __init__(self, exchange: Exchange, named: Sequence[int] = ()) -> None:
        self._exchange = exchange
        self._lanes = exchange.lanes
        self._named = named

    async def _render(self) -> tuple[Any, ...]:
        if not self._lanes.can_render():
            return (None,) * self._lanes.count
        request = pb.LanesRequest(render=pb.Render(lanes=self._named))
        return self._lanes.read_frames(await self._exchange.ask(request))

    async def _inspect(self, field: str) -> tuple[Any, ...]:
        request = pb.LanesRequest(inspect=pb.Inspect(lanes=self._named))
        return self._lanes.read_inspection(await self._exchange.ask(request), field)


class _Owner(StageCounts, AsyncClosing, _Rows):
    async def close(self) -> None:
        """Frees the lanes. Calls that are still waiting fail with the code "cancelled".

        Example:
            >>> async def main():
            ...     async with await rigline.aio.connect(rig.address) as client:
            ...         env = await client.make("cartpole")
            ...         await env.close()
            >>> asyncio.run(main())
        """
        self._exchange.close()


class Lane(_Rows):
    """One lane of a vector environment, which steps without waiting for the others.

    Get one from `VectorEnv.lanes`. Its methods are those of `rigline.Env`, awaited, except for
    `action_masks`, which asks nothing of the server. Cancelling a task does not take back its reset
    or step: only the result is dropped.
    """

    def __init__(self, exchange: Exchange, index: int) -> None:
        super().__init__(exchange, [index])
        self.observation_space = self._lanes.description.observation_space
        self.action_space = self._lanes.description.action_space

    async def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seeds = [None if seed is None else checked_seed(seed)]
        request = self._lanes.reset_request(seeds, options, self._named)
        observation, *_, info = await self._play(request)
        return observation, info

    async def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        request = self._lanes.step_request(action, batched=False)
        request.step.lanes.extend(self._named)
        return await self._play(request)

    async def render(self) -> Any:
        return (await self._render())[0]

    async def state_view(self) -> Any:
        return (await self._inspect("state_views"))[0]

    async def valid_actions(self) -> Any:
        return (await self._inspect("valid_actions"))[0]

    async def tools(self) -> Any:
        return (await self._inspect("tools"))[0]

    def action_masks(self) -> Array | None:
        masks = self._lanes.carried_masks("action_masks", self._named)
        return masks[0] if masks else None

    async def _play(
        self, request: pb.LanesRequest
    ) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        steps = (await self._exchange.ask(request, self._named)).steps
        self._lanes.report_faults(steps, stacklevel=4)
        return self._lanes.decoder.single(steps)


class Env(Lane, _Owner):
    """A `rigline.Env` whose methods are awaited. Get one from `make`."""

    def __init__(self, blocking: rigline.Env) -> None:
        super().__init__(Exchange(blocking._lanes), 0)
        self.metadata = blocking.metadata
        self.render_mode = blocking.render_mode


class VectorEnv(_Owner):
    """A `rigline.VectorEnv` whose methods are awaited. Get one from `make_vec`.

    Attributes:
        lanes: A `Lane` for each lane, to step them one by one.
    """

    def __init__(self, blocking: rigline.VectorEnv) -> None:
        super().__init__(Exchange(blocking._lanes))
        self._blocking = blocking
        self.num_envs = blocking.num_envs
        self.autoreset_mode = blocking.autoreset_mode
        self.single_observation_space = blocking.single_observation_space
        self.single_action_space = blocking.single_action_space
        self.observation_space = blocking.observation_space
        self.action_space = blocking.action_space
        self.metadata = blocking.metadata
        self.render_mode = blocking.render_mode
        self.lanes = tuple(Lane(self._exchange, index) for index in range(self.num_envs))

    async def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        request = self._blocking._reset_request(seed, options)
        lanes = request.reset.lanes[:]
        return self._blocking._read_reset((await self._exchange.ask(request, lanes)).steps, lanes)

    async def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        request = self._lanes.step_request(actions, batched=True)
        return self._blocking._read_step((await self._exchange.ask(request)).steps)

    async def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return await self.call_lanes(None, name, *args, **kwargs)

    async def call_lanes(
        self, lanes: Any, name: str, /, *args: Any, **kwargs: Any
    ) -> tuple[Any, ...]:
        named = self._blocking._checked_lanes(lanes)
        masks = None if args or kwargs else self._lanes.carried_masks(name, named)
        return masks or await self._use_member(self._lanes.members.call(named, name, args, kwargs))

    async def get_attr(self, name: str) -> tuple[Any, ...]:
        return await self.call(name)

    async def set_attr(self, name: str, values: Any, lanes: Any = None) -> None:
        named = self._blocking._checked_lanes(lanes)
        await self._use_member(self._lanes.members.set(named, name, values))

    async def has_attr(self, name: str) -> bool:
        named = self._blocking._checked_lanes(None)
        if self._lanes.carried_masks(name, named):
            return True
        return all(await self._use_member(self._lanes.members.has(named, name)))

    async def _use_member(self, request: pb.LanesRequest) -> tuple[Any, ...]:
        return self._lanes.members.read(await self._exchange.ask(request))

    async def render(self) -> tuple[Any, ...]:
        return await self._render()

    async def state_view(self) -> tuple[Any, ...]:
        return await self._inspect("state_views")

    async def valid_actions(self) -> tuple[Any, ...]:
        return await self._inspect("valid_actions")

    async def tools(self) -> tuple[Any, ...]:
        return await self._inspect("tools")


for _awaited, _blocking in ((Lane, rigline.Env), (VectorEnv, rigline.VectorEnv)):
    for _name in ("reset", "step", "render", "state_view", "valid_actions", "tools"):
        getattr(_awaited, _name).__doc__ = getattr(_blocking, _name).__doc__
for _name in ("call", "call_lanes", "get_attr", "set_attr", "has_attr"):
    getattr(VectorEnv, _name).__doc__ = getattr(rigline.VectorEnv, _name).__doc__
Lane.action_masks.__doc__ = rigline.Env.action_masks.__doc__
