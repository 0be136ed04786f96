"""The least that a dm_env_rpc server of CartPole-v1 does for a step: no specs, and no checks."""

import os
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import gymnasium as gym
from dm_env_rpc.v1 import dm_env_rpc_pb2, dm_env_rpc_pb2_grpc
from dm_env_rpc.v1.tensor_utils import pack_tensor, unpack_tensor


class CartPole:
    def Process(self, requests: Iterator[Any], _context: Any) -> Iterator[Any]:
        env, has_ended = gym.make("CartPole-v1", disable_env_checker=True), True
        for request in requests:
            if has_ended:
                observation, reward, has_ended = env.reset()[0], 0.0, False
            else:
                observation, gained, *flags, _ = env.step(unpack_tensor(request.step.actions[1]))
                reward, has_ended = float(gained), any(flags)
            step = dm_env_rpc_pb2.StepResponse(
                state="TERMINATED" if has_ended else "RUNNING",
                observations={1: pack_tensor(observation), 2: pack_tensor(reward)},
            )
            yield dm_env_rpc_pb2.EnvironmentResponse(step=step)


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(1))
    dm_env_rpc_pb2_grpc.add_EnvironmentServicer_to_server(CartPole(), server)
    # A Unix socket, as Rigline's private server has.
    address = f"unix:{tempfile.gettempdir()}/rigline-dm-env-rpc-{os.getpid()}.sock"
    server.add_insecure_port(address)
    server.start()
    signal.signal(signal.SIGTERM, lambda *_: server.stop(0))
    print(address, flush=True)
    server.wait_for_termination()
