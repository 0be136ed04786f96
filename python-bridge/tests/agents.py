"""Agent environments for the tests to load with `py:agents:NAME`."""

import os
import time
from dataclasses import dataclass
from types import SimpleNamespace

from rigline.environment import AgentEnvironment, Observation, Reset, Step, Task, Tool, ToolCall

AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}


class Sum(AgentEnvironment):
    """Add up to the task's number. Some commands break it."""

    tools = (Tool("add", "Adds to the total.", AMOUNT),)
    tasks = (Task("3", {"split": "train"}), Task("5", {"split": "test"}))
    step_limit = 4

    def __init__(self, warnings=(), own_process=False):
        self.warnings, self.own_process = warnings, own_process

    def reset(self, seed, task, options):
        self.goal, self.total = int(task), 0
        data = {"seed": seed, "options": options, "process": os.getpid()}
        return Reset(f"Welcome. Reach {task}.", data, task_text=f"Reach {task}.")

    def step(self, action):
        if isinstance(action, ToolCall):
            self.total += action.arguments["amount"]
        elif action == "one":
            self.total += 1
        elif action == "raise":
            raise OSError("The disk is full.")
        elif action == "exit":
            os._exit(3)
        elif action == "garble":
            return "Fine."
        elif action.startswith("sleep "):
            time.sleep(float(action.split()[1]))
        else:
            return Step("What?", invalid=True)
        return Step(self.observe().text, reward=self.verify(), terminated=self.verify())

    def verify(self):
        return self.total == self.goal

    def state_view(self):
        return {"left": self.goal - self.total}

    def valid_actions(self):
        return ["one", ToolCall("add", {"amount": 2})]

    def observe(self):
        return Observation(f"The total is {self.total}.")

    def render(self):
        return "#" * self.total


class Door:
    """It has the methods of EnvHarness's ActionableEnv, which is on no package index."""

    def __init__(self, declares_tools=True):
        self.declares_tools = declares_tools

    def tool_schemas(self):
        parameters = {"type": "object", "properties": {"text": {"type": "string"}}}
        say = {"type": "function", "function": {"name": "say", "parameters": parameters}}
        return [say] * self.declares_tools

    def reset(self, seed=None, options=None):
        self.state = DoorState(options["password"], set())
        return SimpleNamespace(observation=self.observe(), info={})

    def step(self, action):
        self.state.heard.add(action.kwargs.get("text", action.name))
        won = self.evaluate().success
        return SimpleNamespace(
            observation=self.observe(), reward=won, terminated=won, truncated=False, info={}
        )

    def observe(self):
        return SimpleNamespace(text="A door.", data={"admissible_commands": ["knock", "open"]})

    def evaluate(self):
        return SimpleNamespace(success=self.state.password in self.state.heard, score=0.5)

    def get_env_state(self):
        return self.state


@dataclass
class DoorState:
    password: str
    heard: set


class Restless(Sum):
    """Its hidden state differs at every reset. `name` makes it a new environment to the server."""

    def __init__(self, name):
        super().__init__()

    def reset(self, seed, task, options):
        self.luck = os.urandom(8).hex()
        return super().reset(seed, task, options)

    def state_view(self):
        return {"luck": self.luck}
