"""What ALFWorld and TextWorld share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from rigline._adapters.games.files import Listing
from rigline._errors import invalid
from rigline.environment import AgentEnvironment, Observation, Task, Verdict


class TextGame(AgentEnvironment):
    """A subclass keeps `text`, `commands` and `won` up to date."""

    text: str
    commands: list[str]
    won: bool

    def __init__(self, max_steps: int | None) -> None:
        if max_steps is not None and (type(max_steps) is not int or max_steps < 1):
            problem = f"expected a whole number from 1 up, or null, got {max_steps!r}."
            raise invalid(f"env_kwargs.max_steps: {problem}")
        self.step_limit = max_steps

    @property
    @abstractmethod
    def listing(self) -> Listing:
        """Only the copy that describes the environment is asked for it."""

    @property
    def tasks(self) -> Sequence[Task]:  # type: ignore[override]
        return self.listing.tasks

    @property
    def warnings(self) -> Sequence[str]:  # type: ignore[override]
        return self.listing.warnings

    def data(self) -> dict[str, Any]:
        return {"admissible_commands": self.commands}

    def verify(self) -> bool | Verdict:
        return self.won

    def valid_actions(self) -> list[str]:
        return self.commands

    def observe(self) -> Observation:
        return Observation(self.text, self.data())

    def render(self) -> str:
        return self.text
