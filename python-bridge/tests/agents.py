"""Agent environments for the tests to load with `py:agents:NAME`."""

import os
import time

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
