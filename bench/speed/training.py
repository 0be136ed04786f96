"""One whole run of Stable-Baselines3's PPO, from starting the environments to closing them."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import rigline
from bench.speed.contender import Call
from bench.speed.workloads import HALF_CHEETAH, make

LANES = 16
STEPS = 200_000


def on_rigline(stack: ExitStack) -> Any:
    from rigline.sb3 import VecEnv

    return VecEnv(stack.enter_context(rigline.serve()), f"gym:{HALF_CHEETAH}", num_envs=LANES)


def on_dummy(_stack: ExitStack) -> Any:
    from stable_baselines3.common.env_util import make_vec_env

    return make_vec_env(partial(make, HALF_CHEETAH), LANES)


def on_subprocesses(_stack: ExitStack) -> Any:
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    return make_vec_env(
        partial(make, HALF_CHEETAH),
        LANES,
        vec_env_cls=SubprocVecEnv,
        vec_env_kwargs={"start_method": "fork"},
    )


def ppo(_stack: ExitStack, open_envs: Callable[[ExitStack], Any]) -> Call:
    import torch
    from stable_baselines3 import PPO

    # More threads only slow a network this small.
    torch.set_num_threads(1)

    def call() -> int:
        with ExitStack() as stack, closing(open_envs(stack)) as envs:
            model = PPO("MlpPolicy", envs, n_steps=256, batch_size=512, seed=0, device="cpu")
            return int(model.learn(STEPS).num_timesteps)

    return call
