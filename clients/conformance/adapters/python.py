"""rigline conformance -- python clients/conformance/adapters/python.py [--asyncio]"""

import asyncio
import inspect
import sys
import warnings
from contextlib import suppress

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import iterate

import rigline.aio
from rigline._wire.tagged_json import dumps_plain, loads

API = rigline.aio if "--asyncio" in sys.argv else rigline


class PolicyError(Exception):
    pass


async def got(result):
    """What a call gave, in either client."""
    return await result if inspect.isawaitable(result) else result


def show_space(space):
    match space:
        case spaces.Box():
            bounds = {"low": space.low.ravel(), "high": space.high.ravel()}
            return {"kind": "box", "dtype": space.dtype.name, "shape": space.shape, **bounds}
        case spaces.Discrete():
            return {"kind": "discrete", "n": space.n, "start": space.start}
        case spaces.MultiDiscrete():
            return {"kind": "multi_discrete", "shape": space.shape, "nvec": space.nvec}
        case spaces.MultiBinary():
            return {"kind": "multi_binary", "shape": space.shape}
        case spaces.Dict():
            return {"kind": "dict", "keys": [*space], "spaces": [*map(show_space, space.values())]}
        case spaces.Tuple() | spaces.OneOf():
            kind = "tuple" if isinstance(space, spaces.Tuple) else "one_of"
            return {"kind": kind, "spaces": [*map(show_space, space.spaces)]}
        case spaces.Sequence():
            return {"kind": "sequence", "feature": show_space(space.feature_space)}
        case spaces.Graph():
            node, edge = show_space(space.node_space), show_space(space.edge_space)
            return {"kind": "graph", "node": node, "edge": edge}
        case rigline.spaces.AgentAction():
            return {"kind": "agent_action", "tools": [tool["name"] for tool in space.tools]}
        case spaces.Text():
            return {"kind": "text"}
        case rigline.spaces.Json():
            return {"kind": "json"}


def show_spaces(observations, actions):
    return {"observation_space": show_space(observations), "action_space": show_space(actions)}


def show_row(observation, *rest):
    """From what one environment's reset or step returned."""
    *flags, info = rest
    row = dict(zip(("reward", "terminated", "truncated"), flags, strict=False))
    if "final_obs" in info:
        row["final"] = show_row(info.pop("final_obs"), info.pop("final_info"))
    return {**row, "observation": observation, "facts": info.pop("rigline", {}), "info": info}


def info_of(infos, lane):
    return {
        key: info_of(value, lane) if isinstance(value, dict) else value[lane]
        for key, value in infos.items()
        if f"_{key}" in infos and infos[f"_{key}"][lane]
    }


def batched(space, values):
    """Values, one a lane, as a vector environment takes them. Nothing is cast."""
    match space:
        case spaces.Dict():
            return {key: batched(part, [v[key] for v in values]) for key, part in space.items()}
        case spaces.Tuple():
            return tuple(batched(part, [v[i] for v in values]) for i, part in enumerate(space))
        case spaces.Graph():
            return [spaces.GraphInstance(**value) for value in values]
    return values


def policy_of(onnx=None, echo=False, constant=None, fail=None):
    def act(observations):
        if fail:
            raise PolicyError(fail)
        return observations if echo else np.full(len(observations), constant)

    return onnx or act


class Adapter:
    client = course = env = None

    async def connect(self, address, token=None):
        if self.client:
            await got(self.client.close())
        self.client = await got(API.connect(address, token))

    async def describe(self, env, **options):
        found = await got(self.client.describe(env, **options))
        shown = show_spaces(found.observation_space, found.action_space)
        return {**shown, "step_limit": found.step_limit}

    async def tasks(self, env, **options):
        return {"tasks": [vars(task) for task in await got(self.client.tasks(env, **options))]}

    async def open(self, curriculum=False, lanes=None, autoreset="next_step", **options):
        maker = self.course if curriculum else self.client
        self.is_single = lanes is None
        if self.is_single:
            self.env = await got(maker.make(**options))
            return show_spaces(self.env.observation_space, self.env.action_space)
        self.env = await got(maker.make_vec(num_envs=lanes, autoreset_mode=autoreset, **options))
        return show_spaces(self.env.single_observation_space, self.env.single_action_space)

    async def reset(self, seeds=None, lanes=None, options=None, groups=None):
        options = {**(options or {}), **({"group": groups} if groups else {})}
        if lanes:
            by_lane = dict(zip(lanes, seeds or (), strict=False))
            seeds = [by_lane.get(lane) for lane in range(self.env.num_envs)]
            options["reset_mask"] = np.isin(range(self.env.num_envs), lanes)
        seed = seeds[0] if seeds and self.is_single else seeds
        return self._rows(await got(self.env.reset(seed=seed, options=options or None)), lanes)

    async def step(self, actions):
        given = actions[0] if self.is_single else batched(self.env.single_action_space, actions)
        return self._rows(await got(self.env.step(given)))

    async def step_apart(self, lanes, actions):
        if API is rigline:
            return {"unsupported": True}
        calls = (self.env.lanes[i].step(one) for i, one in zip(lanes, actions, strict=True))
        return {"rows": [show_row(*result) for result in await asyncio.gather(*calls)]}

    async def abandon(self, lane, action):
        if API is rigline:
            return {"unsupported": True}
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self.env.lanes[lane].step(action), 0.05)

    async def curriculum(self, name, **options):
        self.course = await got(self.client.curriculum(name, **options))
        return await self._epoch(self.course.epoch if API is rigline else self.course.epoch())

    async def set(self, lessons):
        return await self._epoch(self.course.set(lessons))

    async def rollback(self, epoch):
        return await self._epoch(self.course.rollback(epoch))

    async def end_epoch(self, policy, max_steps):
        report = await got(self.course.end_epoch(policy_of(**policy), max_steps=max_steps))
        return {"epoch": report.epoch, "held_out_success_rate": report.held_out.success_rate}

    async def evaluate(self, policy, curriculum=False, **options):
        if curriculum:
            result = await got(self.course.evaluate(policy_of(**policy)))
            rates = [lesson.success_rate for lesson in result.lessons]
            return {"lesson_success_rates": rates, "held_out_episodes": result.held_out.episodes}
        result = await got(self.client.evaluate(policy=policy_of(**policy), **options))
        return {key: getattr(result, key) for key in ("episodes", "faults", "success_rate")}

    async def _epoch(self, number):
        number = await got(number)
        lessons = self.course.lessons if API is rigline else await self.course.lessons()
        return {"epoch": number, "lessons": [vars(lesson) for lesson in lessons]}

    def _rows(self, result, lanes=None):
        if self.is_single:
            return {"rows": [show_row(*result)]}
        observations, *flags, infos = result
        rows = [
            show_row(observation, *(flag[lane] for flag in flags), info_of(infos, lane))
            for lane, observation in enumerate(iterate(self.env.observation_space, observations))
        ]
        return {"rows": [rows[lane] for lane in lanes] if lanes else rows}


async def main():
    warnings.simplefilter("ignore", rigline.FaultWarning)
    adapter = Adapter()
    for line in sys.stdin.buffer:
        request = loads(line.decode())
        try:
            answer = await getattr(adapter, request.pop("op"))(**request)
        except rigline.RiglineError as error:
            answer = {"error": {"code": error.code, "message": error.message}}
        except PolicyError as error:
            answer = {"error": {"code": "policy", "message": str(error)}}
        print(dumps_plain(answer or {}), flush=True)


asyncio.run(main())
