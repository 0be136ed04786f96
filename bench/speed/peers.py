"""What users would pick instead. One that is not installed raises ImportError."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing.connection import Connection

import gymnasium as gym

from bench.speed.contender import Call, timed
from bench.speed.workloads import make, make_without_text, random_actions, stepping

_FREE_SECONDS = 0.25
_STEPS_A_LOOP = 16


def _use_fork() -> None:
    """Forking is the fastest way for these peers to start, but a spawned process would spawn."""
    multiprocessing.set_start_method("fork", force=True)


def sync_vector(stack: ExitStack, env: str, lanes: int) -> Call:
    envs = gym.vector.SyncVectorEnv([partial(make, env)] * lanes, copy=False)
    return stepping(stack.enter_context(closing(envs)))


def async_vector(stack: ExitStack, env: str, lanes: int) -> Call:
    _use_fork()
    envs = gym.vector.AsyncVectorEnv([partial(make_without_text, env)] * lanes, copy=False)
    return stepping(stack.enter_context(closing(envs)))


def puffer(stack: ExitStack, env: str, lanes: int, workers: int) -> Call:
    """A batch of all the lanes makes each step wait for every one, as the others' steps do."""
    # Importing PufferLib leaves a link in the current folder.
    os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
    from pufferlib import emulation, vector

    _use_fork()
    envs = vector.make(
        partial(emulation.GymnasiumPufferEnv, env_creator=lambda: make_without_text(env)),
        backend=vector.Multiprocessing,
        num_envs=lanes,
        batch_size=lanes,
        num_workers=workers,
        overwork=True,
    )
    return stepping(stack.enter_context(closing(envs)))


def free_running(stack: ExitStack, env: str, lanes: int, parts: int) -> Call:
    """The limit: a `SyncVectorEnv` on each core, which neither waits for nor talks to anyone."""
    _use_fork()
    pipes = []
    for _ in range(parts):
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.Process(target=_run_free, args=(env, lanes // parts, theirs))
        process.start()
        theirs.close()
        stack.callback(process.terminate)
        pipes.append(ours)

    def call() -> int:
        for pipe in pipes:
            pipe.send(_FREE_SECONDS)
        return sum(pipe.recv() for pipe in pipes)

    return call


def _run_free(env: str, lanes: int, pipe: Connection) -> None:
    call = sync_vector(ExitStack(), env, lanes)
    while True:
        pipe.send(timed(call, pipe.recv()).steps)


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


def open_env(stack: ExitStack) -> Call:
    import uvloop
    from openenv.core.generic_client import GenericEnvClient

    address = _start(stack, [sys.executable, "-m", "bench.speed.openenv_server"])
    loop = uvloop.new_event_loop()
    client = GenericEnvClient(base_url=f"http://{address}")
    has_ended, actions = True, random_actions(1)

    async def run() -> int:
        nonlocal has_ended
        # Entering the loop costs more than a task, so several steps share that.
        for _ in range(_STEPS_A_LOOP):
            push = {"push": int(next(actions)[0])}
            has_ended = (await (client.reset() if has_ended else client.step(push))).done
        return _STEPS_A_LOOP

    async def close() -> None:
        await client.close()

    stack.callback(lambda: loop.run_until_complete(close()))
    return lambda: int(loop.run_until_complete(run()))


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


def _start(stack: ExitStack, command: list[str]) -> str:
    """Starts a server that prints its address."""
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    address = server.stdout.readline().strip() if server.stdout else ""
    if not address:
        raise RuntimeError(f"{command[-1]} did not start.")
    return address
