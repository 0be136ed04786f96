"""One copy of an environment, as the probe plays it."""

import copy
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rigline._wire.tagged_json import loads
from rigline._worker import generators
from rigline._worker.action_masks import MaskReader
from rigline._worker.introspection import layers_of
from rigline._worker.sharing.child import Child
from rigline._worker.sharing.state import Fields, flatten
from rigline.environment import AgentEnvironment, ToolCall


class Player(ABC):
    def __init__(self, env: Any, child: Child) -> None:
        self.env = env
        self.has_ended = True
        self._child = child
        self._generators = generators.Generators()
        self._results: dict[str, Any] = {}

    def reset(self, seed: int) -> None:
        self._enter("reset")
        self._generators.seed(seed)
        self.has_ended = True
        self._results = self._reset(seed)
        self.has_ended = False

    def step(self, action: Any) -> None:
        self._enter("step")
        self.has_ended = True
        self._results = results = self._step(copy.deepcopy(action))
        self.has_ended = bool(results["terminated"] or results["truncated"])

    def results(self) -> Fields:
        """What the last reset or step returned."""
        return flatten(self._results.items())

    def verdict(self) -> Fields:
        return {}

    def roots(self) -> list[tuple[str, Any]]:
        return [(type(layer).__name__, layer) for layer in reversed(layers_of(self.env))]

    def variables(self) -> Fields:
        return flatten(self.roots())

    @abstractmethod
    def choose(self, chance: random.Random, position: float | None) -> Any:
        """A random action, or the one at this position, from 0 to 1, among those allowed."""

    @abstractmethod
    def _reset(self, seed: int) -> dict[str, Any]: ...

    @abstractmethod
    def _step(self, action: Any) -> dict[str, Any]: ...

    def _enter(self, method: str) -> None:
        self._child.calling(method)
        generators.use(self._generators)

    def _look(self, method: Callable[[], Any]) -> Any:
        self._child.calling("look")
        generators.use_copy_of(self._generators)
        return method()


def player_of(env: Any, child: Child) -> Player:
    return (_AgentPlayer if isinstance(env, AgentEnvironment) else _GymnasiumPlayer)(env, child)


class _GymnasiumPlayer(Player):
    def choose(self, chance: random.Random, position: float | None) -> Any:
        space = self.env.action_space
        if isinstance(space, Discrete):
            mask = self._mask()
            allowed = range(space.n) if mask is None else np.flatnonzero(mask)
            return space.start + _pick(allowed, chance, position)
        if isinstance(space, Box) and space.is_bounded() and position is not None:
            return ((1 - position) * space.low + position * space.high).astype(space.dtype)
        # The environment may draw from its own space.
        space = copy.deepcopy(space)
        space.seed(chance.getrandbits(31) if position is None else int(position * 1000))
        info = self._results["info"]
        return self._look(partial(self._masks.allowed_in_place_of, space.sample(), self.env, info))

    @cached_property
    def _masks(self) -> MaskReader:
        return MaskReader(self.env)

    def _mask(self) -> Any:
        if mask := self._look(partial(self._masks.read, self.env, self._results["info"], False)):
            return list(mask)
        observation = self._results["observation"]
        return observation.get("action_mask") if isinstance(observation, Mapping) else None

    def _reset(self, seed: int) -> dict[str, Any]:
        observation, info = self.env.reset(
            seed=seed, options=loads(self._child.options_json or "null")
        )
        return {"observation": observation, "info": info}

    def _step(self, action: Any) -> dict[str, Any]:
        names = "observation", "reward", "terminated", "truncated", "info"
        return dict(zip(names, self.env.step(action), strict=True))


class _AgentPlayer(Player):
    def choose(self, chance: random.Random, position: float | None) -> Any:
        if self._offers("valid_actions") and (valid := self._look(self.env.valid_actions)):
            return _pick(valid, chance, position)
        if self.env.tools:
            tool = _pick(self.env.tools, chance, position)
            return ToolCall(tool.name, _example(tool.parameters or {"type": "object"}, chance))
        # An environment that takes only text often names its commands.
        words = [word.strip(".,:;!?'\"") for word in self._opening.split()]
        return _pick(["1", *filter(None, words)], chance, position)

    def verdict(self) -> Fields:
        return flatten([("verdict", self._offers("verify") and self._look(self.env.verify))])

    def _offers(self, method: str) -> bool:
        return getattr(type(self.env), method) is not getattr(AgentEnvironment, method)

    def _reset(self, seed: int) -> dict[str, Any]:
        ids = [getattr(task, "id", task) for task in self.env.tasks or [None]]
        result = self.env.reset(seed, ids[seed % len(ids)], loads(self._child.options_json or "{}"))
        self._opening, self._steps = result.text, 0
        return dict(vars(result))

    def _step(self, action: Any) -> dict[str, Any]:
        results = dict(vars(self.env.step(action)))
        self._steps += 1
        results["truncated"] = results["truncated"] or self._steps == self.env.step_limit
        return results


def _pick(options: Any, chance: random.Random, position: float | None) -> Any:
    share = chance.random() if position is None else position
    return options[min(int(share * len(options)), len(options) - 1)]


def _example(schema: Any, chance: random.Random) -> Any:
    """A value that fits a simple JSON Schema."""
    if not isinstance(schema, Mapping):
        return "1"
    if "enum" in schema:
        return chance.choice(schema["enum"])
    match schema.get("type"):
        case "object":
            properties = schema.get("properties", {})
            return {name: _example(each, chance) for name, each in properties.items()}
        case "integer" | "number":
            return schema.get("maximum", schema.get("minimum", 0) + chance.randint(1, 3))
        case "boolean":
            return chance.random() < 0.5
        case "array":
            return [_example(schema.get("items"), chance)]
    return "1"
