"""The environments, wrappers, actions and model that the contenders share."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import cycle
from typing import Any

import gymnasium as gym
import numpy as np

from bench.speed.contender import Call

CARTPOLE = "CartPole-v1"
MINIGRID = "minigrid:MiniGrid-DoorKey-8x8-v0"
HALF_CHEETAH = "HalfCheetah-v5"
POINT_MAZE = "gymnasium_robotics:PointMaze_Medium-v3"
PONG = "bench.speed.workloads:StackedPong-v0"
IMAGES = "bench.speed.workloads:Images-v0"
MAX_STAGE_STEPS = 50
CODE = """export function onAction(action, ctx) {
  return ctx.step > 400 && action === 0 ? ctx.block("late") : action;
}"""


class Images(gym.Env[Any, Any]):
    """Atari's observations at next to no cost, so that moving them is all that is timed."""

    observation_space = gym.spaces.Box(0, 255, (84, 84, 4), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._image = self.np_random.integers(256, size=(84, 84, 4), dtype=np.uint8)
        return self._image, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._image = self._image + np.uint8(1)
        return self._image, float(action), False, False, {}


gym.register("Images-v0", f"{__name__}:Images", max_episode_steps=1000)


def pong() -> gym.Env[Any, Any]:
    """With the usual preprocessing: every fourth frame, in grey at 84x84, in stacks of four."""
    frames = gym.make("ale_py:ALE/Pong-v5", frameskip=1, disable_env_checker=True)
    return gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(frames), 4)


gym.register("StackedPong-v0", f"{__name__}:pong", order_enforce=False)


def make(env: str) -> gym.Env[Any, Any]:
    return gym.make(env)


def make_without_text(env: str) -> gym.Env[Any, Any]:
    """For peers whose shared arrays cannot hold MiniGrid's mission. Rigline does carry it."""
    made = make(env)
    space = made.observation_space
    if not isinstance(space, gym.spaces.Dict):
        return made
    return gym.wrappers.FilterObservation(made, [key for key in space if key != "mission"])


def random_actions(lanes: int, choices: int = 2) -> Iterator[Any]:
    return cycle(np.random.default_rng(0).integers(choices, size=(1021, lanes)))


def stepping(envs: Any) -> Call:
    envs.reset(seed=0)
    lanes, space = int(envs.num_envs), deepcopy(envs.action_space)
    space.seed(0)
    actions = cycle([space.sample() for _ in range(1021)])

    def call() -> int:
        envs.step(next(actions))
        return lanes

    return call


def stages(env: str, count: int) -> list[dict[str, Any]]:
    """Lessons like the rigger's: each starts one task halfway through an episode of random play."""
    made = []
    with make(env) as one:
        for seed in range(count):
            one.reset(seed=seed)
            one.action_space.seed(seed)
            actions: list[Any] = []
            has_ended = False
            while not has_ended and len(actions) < 2 * MAX_STAGE_STEPS:
                actions.append(one.action_space.sample())
                has_ended = any(one.step(actions[-1])[2:4])
            stage = {"actions": [action.tolist() for action in actions[: len(actions) // 2]]}
            made.append({"wrappers": [{"stage": stage}], "seeds": [seed]})
    return made


def three_hooks(variant: int = 0) -> list[dict[str, Any]]:
    return [
        {"contract": {"use": "observation_noise", "std": 0.01 + variant * 1e-6}},
        {"contract": {"use": "step_penalty", "penalty": 0.01 + variant * 1e-6}},
        {"contract": {"use": "max_steps", "steps": 200 + variant % 100}},
    ]


def lessons(count: int, first: int = 0) -> list[dict[str, Any]]:
    """Each has its own Stage and its own three hooks, in one of three orders."""
    made = []
    for variant in range(first, first + count):
        hooks, turn = three_hooks(variant), variant % 3
        # The first has the usual length, so that a curriculum of one does as much work.
        stage = {"stage": {"actions": [variant >> bit & 1 for bit in range(1 + (variant + 1) % 3)]}}
        made.append({"wrappers": [stage, *hooks[turn:], *hooks[:turn]]})
    return made


def cartpole_model() -> bytes:
    """An untrained network with two tanh layers of 64."""
    from onnx import TensorProto, helper, numpy_helper

    random, nodes, weights, name = np.random.default_rng(0), [], [], "x"
    for layer, shape in enumerate([(4, 64), (64, 64), (64, 2)]):
        drawn = 0.1 * random.standard_normal(shape, np.float32)
        weights.append(numpy_helper.from_array(drawn, f"w{layer}"))
        product = "logits" if layer == 2 else f"z{layer}"
        nodes.append(helper.make_node("MatMul", [name, f"w{layer}"], [product]))
        if layer < 2:
            nodes.append(helper.make_node("Tanh", [product], [name := f"h{layer}"]))
    given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 4])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["N", 2])
    graph = helper.make_graph(nodes, "untrained", [given], [logits], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())
