"""CartPole-v1 behind OpenEnv's own server. Its async methods skip OpenEnv's thread pool."""

import socket
from typing import Any

import gymnasium as gym
import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app


class Push(Action):
    push: int


class Pole(Observation):
    values: list[float]


class CartPole(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self) -> None:
        super().__init__()
        self._env = gym.make("CartPole-v1", disable_env_checker=True)

    def reset(self, **_: Any) -> Pole:
        return Pole(values=self._env.reset()[0].tolist())

    def step(self, action: Push, **_: Any) -> Pole:
        observation, reward, terminated, truncated, _info = self._env.step(action.push)
        return Pole(values=observation.tolist(), reward=reward, done=terminated or truncated)

    async def reset_async(self, **_: Any) -> Pole:
        return self.reset()

    async def step_async(self, action: Push, **_: Any) -> Pole:
        return self.step(action)

    @property
    def state(self) -> Any:
        return State()


if __name__ == "__main__":
    app = create_fastapi_app(CartPole, Push, Pole, max_concurrent_envs=256)
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    # Contenders wait their turn without answering pings.
    config = uvicorn.Config(
        app,
        log_level="critical",
        loop="uvloop",
        ws_per_message_deflate=False,
        ws_ping_interval=None,
    )
    uvicorn.Server(config).run([listener])
