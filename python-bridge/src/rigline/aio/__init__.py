"""The client for asyncio. Its arguments, results and errors are those of `rigline`."""

from rigline.aio._client import Client, Curriculum, Watch, connect, serve
from rigline.aio._env import Env, Lane, VectorEnv

__all__ = ["Client", "Curriculum", "Env", "Lane", "VectorEnv", "Watch", "connect", "serve"]
