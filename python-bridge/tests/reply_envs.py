"""Environments that take one reply."""

import os
import random

from rigline.environment import AgentEnvironment, Reset, Step, Verdict


class Reverse(AgentEnvironment):
    """The solution is the answer itself. With `solves=False` it gives only the answer."""

    def __init__(self, solves=True):
        self.solves = solves

    def reset(self, seed, task, options):
        digits = "".join(random.Random(seed).choices("0123456789", k=options.get("length", 10)))
        self.answer, self.reply = digits[::-1], ""
        return Reset(digits, solution=self.answer if self.solves else None, answer=self.answer)

    def step(self, action):
        if action == "raise":
            raise ValueError("The reply broke the verifier.")
        if action == "exit":
            os._exit(1)
        self.reply = action
        return Step("", terminated=True)

    def verify(self):
        return Verdict(False, 0.5) if self.reply == "half" else self.reply == self.answer


class Lenient(Reverse):
    def verify(self):
        return self.reply.strip() != ""


class Unjudged(AgentEnvironment):
    def reset(self, seed, task, options):
        return Reset("Say anything.")

    def step(self, action):
        return Step("", terminated=True)
