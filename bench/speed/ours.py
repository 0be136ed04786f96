"""Rigline's contenders, each on a server of its own."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import rigline
from bench.speed.contender import Call
from bench.speed.workloads import (
    cartpole_model,
    lessons,
    random_actions,
    stages,
    stepping,
)
from rigline._launch.private_server import ServerProcess

_EPISODES_A_CALL = 2000
_STARTS_OF_EACH_STAGE = 6


def _client(stack: ExitStack, env: str, grpc: bool) -> rigline.Client:
    """With `grpc`, the client of a shared server, over TCP on this machine."""
    if not grpc:
        return stack.enter_context(rigline.serve())
    server = ServerProcess(["--listen", "127.0.0.1:0", "--env", env])
    stack.callback(server.stop)
    return stack.enter_context(rigline.connect(server.address))


def vector(
    stack: ExitStack, env: str, lanes: int, wrappers: Any = None, grpc: bool = False
) -> Call:
    return stepping(_client(stack, env, grpc).make_vec(env, lanes, wrappers=wrappers))


def staged(stack: ExitStack, env: str, lanes: int, size: int) -> Call:
    """It times the steady state, in which each Stage has come up before and so has a snapshot."""
    course = stack.enter_context(rigline.serve()).curriculum("speed", env=f"gym:{env}")
    course.set(stages(env, size))
    envs = course.make_vec(num_envs=lanes)
    for _ in range(_STARTS_OF_EACH_STAGE * size // lanes):
        envs.reset()
    return stepping(envs)


def single(stack: ExitStack, env: str, grpc: bool = False) -> Call:
    one, actions = _client(stack, env, grpc).make(env), random_actions(1)
    has_ended = True

    def call() -> int:
        nonlocal has_ended
        if has_ended:
            one.reset()
        has_ended = not has_ended and any(one.step(next(actions)[0])[2:4])
        return 1

    return call


def curriculum(stack: ExitStack, lanes: int, size: int) -> Call:
    course = stack.enter_context(rigline.serve()).curriculum("speed", env="cartpole")
    course.set(lessons(size))
    return stepping(course.make_vec(num_envs=lanes))


def slow_text(stack: ExitStack, lanes: int) -> Call:
    module = Path(__file__).with_name("slow-text.mjs")
    envs = stack.enter_context(rigline.serve()).make_vec(f"js:{module}", lanes)
    envs.reset(seed=0)
    envs.send(["next"] * lanes, apart=True)

    def call() -> int:
        finished = envs.recv()[0]
        envs.send(["next"] * len(finished), finished, apart=True)
        return len(finished)

    return call


def rollouts(stack: ExitStack, in_python: bool) -> Call:
    rig, model = stack.enter_context(rigline.serve()), cartpole_model()
    policy: Any = _sampler(model) if in_python else model
    return lambda: rig.evaluate("cartpole", policy, seeds=range(_EPISODES_A_CALL)).steps


def policy_loop(stack: ExitStack, lanes: int) -> Call:
    """The same model, as a trainer would run it. Unlike `evaluate`, it picks no episode's seed."""
    envs = stack.enter_context(rigline.serve()).make_vec("cartpole", lanes)
    act, observations = _sampler(cartpole_model()), envs.reset(seed=0)[0]

    def call() -> int:
        nonlocal observations
        observations = envs.step(act(observations))[0]
        return lanes

    return call


def _sampler(model: bytes) -> Callable[[Any], Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, random = onnxruntime.InferenceSession(model, options), np.random.default_rng(0)

    def act(observations: Any) -> Any:
        (logits,) = session.run(None, {"x": observations})
        return (logits + random.gumbel(size=logits.shape)).argmax(1)

    return act


def rounds(stack: ExitStack, env: str) -> Call:
    """A first round, on a new curriculum each time, so that it searches and validates."""
    rig, seeds = stack.enter_context(rigline.serve()), count()

    def call() -> int:
        seed = next(seeds)
        course = rig.curriculum(f"round-{seed}", env=env, seed=seed)
        return course.end_epoch("random", max_steps=40_000).steps

    return call
