"""What users would pick instead. One that is not installed raises ImportError."""

import asyncio
import multiprocessing
import subprocess
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import gymnasium as gym

from bench.speed.contender import Call
from bench.speed.workloads import random_actions, stepping


def sync_vector(stack: ExitStack, env: str, lanes: int) -> Call:
    return _vector(stack, gym.vector.SyncVectorEnv(_makers(env, lanes), copy=False))


def async_vector(stack: ExitStack, env: str, lanes: int) -> Call:
    # Forking is Gymnasium's default on Linux, which this spawned process would not inherit.
    context = "fork" if "fork" in multiprocessing.get_all_start_methods() else None
    makers = _makers(env, lanes)
    envs = gym.vector.AsyncVectorEnv(makers, shared_memory=True, copy=False, context=context)
    return _vector(stack, envs)


def _makers(env: str, lanes: int) -> list[Any]:
    return [lambda: gym.make(env, disable_env_checker=True)] * lanes


def _vector(stack: ExitStack, envs: Any) -> Call:
    stack.callback(envs.close)
    return stepping(envs)


def env_pool(_stack: ExitStack, lanes: int, threads: int, parts: int) -> Call:
    import envpool

    warnings.filterwarnings("ignore", ".*precision lowered")
    size = lanes // parts
    envs = envpool.make_gymnasium(
        "CartPole-v1", num_envs=lanes, batch_size=size, num_threads=threads
    )
    actions = random_actions(size)
    envs.async_reset()

    def call() -> int:
        envs.send(next(actions), envs.recv()[-1]["env_id"])
        return size

    return call


def open_env(stack: ExitStack, sessions: int) -> Call:
    import uvloop
    from openenv.core.generic_client import GenericEnvClient

    address = _start(stack, [sys.executable, "-m", "bench.speed.openenv_server"])
    loop = uvloop.new_event_loop()
    clients = [GenericEnvClient(base_url=f"http://{address}") for _ in range(sessions)]
    has_ended, actions = [True] * sessions, random_actions(sessions)

    async def step(lane: int, action: int) -> None:
        client = clients[lane]
        result = await (client.reset() if has_ended[lane] else client.step({"push": action}))
        has_ended[lane] = result.done

    async def step_all() -> None:
        await asyncio.gather(*map(step, range(sessions), next(actions).tolist()))

    async def close_all() -> None:
        for client in clients:
            await client.close()

    async def run_alone() -> None:
        # Entering the loop costs more than a task, so one session shares that over some steps.
        for _ in range(16):
            await step(0, int(next(actions)[0]))

    def call() -> int:
        loop.run_until_complete(step_all() if sessions > 1 else run_alone())
        return sessions if sessions > 1 else 16

    stack.callback(lambda: loop.run_until_complete(close_all()))
    return call


def dm_env_rpc(stack: ExitStack) -> Call:
    import grpc
    from dm_env_rpc.v1 import connection, dm_env_rpc_pb2, tensor_utils

    address = _start(stack, [sys.executable, "-m", "bench.speed.dm_env_rpc_server"])
    link = connection.Connection(stack.enter_context(grpc.insecure_channel(address)))
    actions = random_actions(1)

    def call() -> int:
        push = tensor_utils.pack_tensor(next(actions)[0])
        request = dm_env_rpc_pb2.StepRequest(actions={1: push}, requested_observations=[1, 2])
        for tensor in link.send(request).observations.values():
            tensor_utils.unpack_tensor(tensor)
        return 1

    return call


def echo(stack: ExitStack) -> Call:
    """Empty messages on one stream to grpc-js, over a Unix socket as to a private server."""
    import grpc

    address = _start(stack, ["node", str(Path(__file__).with_name("echo-server.mjs"))])
    options = [("grpc.default_authority", "localhost")]
    channel = stack.enter_context(grpc.insecure_channel(address, options))
    requests: SimpleQueue[bytes | None] = SimpleQueue()
    method: Any = channel.stream_stream("/Echo/Echo")
    responses = method(iter(requests.get, None))
    stack.callback(requests.put, None)

    def call() -> int:
        requests.put(b"")
        next(responses)
        return 1

    return call


def _start(stack: ExitStack, command: list[str]) -> str:
    """Starts a server that prints its address."""
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    address = server.stdout.readline().strip() if server.stdout else ""
    if not address:
        raise RuntimeError(f"{command[-1]} did not start.")
    return address
