"""An endless taskset, whose tasks are drawn as the trainer asks for them, and its episodes."""

import itertools
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

import verifiers.v1 as vf
from pydantic import Field

from rigline._errors import RiglineError, invalid
from rigline._trainers.rollouts import DEFAULT_EVERY, Group, Rollouts, shared_rollouts

# A chat endpoint cannot start the model's reply, so a prefix goes in the question.
_CONTINUE = "{question}\n\nContinue this solution from where it stops:\n{prefix}"


class CurriculumConfig(vf.TasksetConfig):
    """The keys under `env.taskset`."""

    # verifiers' command builds a config with no values, so even these two need defaults.
    address: str = ""
    """The address of the Rigline server. Its token is read from `RIGLINE_TOKEN`."""
    curriculum: str = ""
    """The name of a curriculum that it has."""
    turns: int = Field(1, ge=1)
    """The most replies in an episode."""
    every: int = Field(DEFAULT_EVERY, ge=0)
    """An epoch ends once a worker has finished this many of its rollouts. With 0, none does."""
    held_out: bool = False
    """Play the held-out tasks, with no lesson."""


class CurriculumData(vf.TaskData):
    group: Group


class CurriculumTask(vf.Task[CurriculumData]):
    pass


def _rollouts(config: CurriculumConfig) -> Rollouts:
    if not (config.address and config.curriculum):
        raise invalid(
            "Set env.taskset.address to a Rigline server's address, and env.taskset.curriculum to "
            "the name of one of its curricula."
        )
    return shared_rollouts(
        config.address, config.curriculum, config.turns, config.every, config.held_out
    )


class CurriculumTaskset(vf.Taskset[CurriculumTask, CurriculumConfig]):
    """Each task is one group's."""

    INFINITE = True

    def load(self) -> Iterator[CurriculumTask]:
        rollouts = _rollouts(self.config)
        for index in itertools.count():
            group = rollouts.group(str(index) if self.config.held_out else uuid4().hex)
            yield CurriculumTask(CurriculumData(group=group), self.config.task)


class CurriculumEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig()


class CurriculumEnv(vf.Env[CurriculumEnvConfig]):
    """Plays the user's side of an episode, and records its reward as "rigline"."""

    async def run(self, task: CurriculumTask, agents: Any) -> None:
        group = task.data.group
        async with agents.agent.interaction(task) as interaction:

            async def ask(message: str, prefix: str) -> str | None:
                segment = await interaction.turn(
                    _CONTINUE.format(question=message, prefix=prefix) if prefix else message
                )
                if error := interaction.trace.last_error:
                    # An outage says nothing of the model, so the curriculum must not see a loss.
                    raise RiglineError("unavailable", f"The model gave no reply: {error.message}")
                return None if segment.terminated else str(segment.last_reply)

            outcome = await _rollouts(self.config.taskset).play(group, ask)
        if outcome.fault:
            raise RiglineError("fault", outcome.fault)
        interaction.trace.record_reward("rigline", outcome.reward)
        interaction.trace.record_metrics({"won": outcome.won, "prefix": bool(group.prefix)})
