"""Environments written for OpenEnv, each served by its `create_app` under a path of its own."""

import random
import socket
import time
import uuid
from enum import Enum

import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastmcp import FastMCP
from openenv.core.env_server import Action, Environment, Observation, State, create_app
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation


class Key(str, Enum):
    RED = "red"
    BLUE = "blue"


class Turn(Action):
    key: Key


class Sight(Observation):
    text: str
    won: bool = False


class Locks(Environment):
    """Six locks, each opened by the key of its colour. A wrong key loses."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        super().__init__()
        self.locks, self.episode = [], None

    def reset(self, seed=None, count=6):
        self.locks = random.Random(seed).choices(["red", "blue"], k=count)
        self.episode = str(uuid.uuid4())
        return Sight(text=f"Locks: {' '.join(self.locks)}", metadata={"deep": {"seed": seed}})

    def step(self, action):
        if action.key != self.locks.pop(0):
            return Sight(text="It jams.", done=True, reward=False)
        won = not self.locks
        return Sight(text=f"Locks: {' '.join(self.locks)}", done=won, reward=0.5, won=won)

    @property
    def state(self):
        return State(episode_id=self.episode, left=len(self.locks))


class Unseeded(Locks):
    def reset(self):
        return super().reset()


class Division(Action):
    top: int
    bottom: int
    seconds: float = 0


class Quotient(Observation):
    value: float = 0
    time: float


class Divider(Locks):
    def reset(self, seed=None):
        return Quotient(time=time.time())

    def step(self, action):
        time.sleep(action.seconds)
        return Quotient(value=action.top / action.bottom, time=time.time())


class Counter(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        tools = FastMCP("counter")
        self.total = 0

        @tools.tool
        def add(amount: int) -> str:
            """Adds to the total."""
            if amount < 0:
                raise ValueError("It only goes up.")
            self.total += amount
            return f"The total is {self.total}."

        super().__init__(tools)

    def reset(self, seed=None, **_):
        self.total = 0
        return Observation(metadata={"task": "Count to 5."})

    def _step_impl(self, action, timeout_s=None, **_):
        raise NotImplementedError

    async def step_async(self, action, **kwargs):
        observation = await super().step_async(action, **kwargs)
        observation.reward = observation.done = self.total == 5
        return observation

    @property
    def state(self):
        return State(total=self.total)


def build():
    app = FastAPI()
    app.get("/moved/schema")(lambda: RedirectResponse("/locks/schema"))
    for path, parts, sessions in [
        ("/locks", (Locks, Turn, Sight), 4),
        ("/single", (Locks, Turn, Sight), 1),
        ("/unseeded", (Unseeded, Turn, Sight), 4),
        ("/divider", (Divider, Division, Quotient), 4),
        ("/counter", (Counter, CallToolAction, CallToolObservation), 4),
    ]:
        app.mount(path, create_app(*parts, max_concurrent_envs=sessions))
    return app


if __name__ == "__main__":
    import sys

    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    config = uvicorn.Config(build(), log_level="critical")
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(config).run([listener])
