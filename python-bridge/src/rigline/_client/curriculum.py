"""A curriculum in the server."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, overload

from gymnasium.vector import AutoresetMode

from rigline._arguments import checked_step_timeout, integer, invalid, optional_integer, text
from rigline._client.curriculum_arguments import lesson_messages
from rigline._client.curriculum_files import export_curriculum
from rigline._client.demonstrations import Demonstration, list_demonstrations
from rigline._client.lessons_file import read_lessons
from rigline._client.report import Report, read_report
from rigline._client.results import (
    CurriculumEvaluation,
    Lesson,
    read_curriculum_evaluation,
    read_lesson,
    show_warning,
)
from rigline._client.rollouts import Actor, PolicyLike, evaluate, roll_out, warn_of_faults
from rigline._client.round import END_EPOCH, Retries, Round
from rigline._connection.transport import Transport
from rigline._stepping.env import Env
from rigline._stepping.lanes import OnFault
from rigline._stepping.vector_env import VectorEnv
from rigline._wire.messages import pb

_MAX_BUDGET = 2**53 - 1


class Curriculum:
    """A named, stored sequence of epochs. Get one from `curriculum`."""

    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self.name = name
        self._retries = Retries(transport)

    @property
    def epoch(self) -> int:
        """The current epoch's number. Another client may change it, so this asks the server."""
        return int(self._get_epoch(without_lessons=True).number)

    @property
    def lessons(self) -> list[Lesson]:
        """The current epoch's lessons."""
        return [read_lesson(lesson) for lesson in self._get_epoch().lessons]

    def report(self, epoch: int | None = None) -> Report | None:
        """The report of the round that started an epoch, or None if the rigger did not."""
        found = self._get_epoch(optional_integer("epoch", epoch, low=0), without_lessons=True)
        return read_report(found.report) if found.HasField("report") else None

    def demonstrations(
        self, *, since: int = 0, assisted: bool = False, lucky: bool = False
    ) -> list[Demonstration]:
        """The shortest known win of each training task, replayed to get its observations.

        `since` leaves out those known before that epoch. `assisted` lets in wins that hold only
        under a lesson that hints, or rewrites actions. `lucky` lets in wins that the rigger found,
        and whose actions mostly lose when the environment gets fresh chance.
        """
        request = pb.ListDemonstrationsRequest(
            curriculum=self.name,
            since=integer("since", since, low=0),
            assisted=bool(assisted),
            lucky=bool(lucky),
        )
        return list_demonstrations(self._transport, request)

    def make(
        self,
        *,
        render_mode: str | None = None,
        step_timeout: float | None = None,
        on_fault: OnFault = "truncate",
        record: bool = False,
    ) -> Env:
        """One environment, each of whose episodes draws a lesson."""
        return Env(self._transport, self._source(step_timeout), render_mode, on_fault, record)

    def make_vec(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        step_timeout: float | None = None,
        on_fault: OnFault = "truncate",
        record: bool = False,
    ) -> VectorEnv:
        """Many lanes. A new epoch reaches each of them at its next reset."""
        source = self._source(step_timeout)
        return VectorEnv(
            self._transport, source, num_envs, autoreset_mode, render_mode, on_fault, record
        )

    def set(self, lessons: Iterable[Lesson | Mapping[str, Any]] | str | os.PathLike[str]) -> int:
        """Starts a new epoch with exactly these lessons, and returns its number.

        They may be the path of a lessons.json that `rigline rig` exported.
        """
        if isinstance(lessons, str | os.PathLike):
            lessons = read_lessons(lessons)
        request = pb.SetLessonsRequest(
            curriculum=self.name, lessons=lesson_messages(lessons), without_lessons=True
        )
        self._retries.forget()
        response = self._transport.call("CurriculumService.SetLessons", request)
        show_warning(response)
        return int(response.epoch.number)

    def rollback(self, epoch: int) -> int:
        """Starts a new epoch with an old one's lessons, and returns its number."""
        request = pb.RollbackRequest(
            curriculum=self.name, number=integer("epoch", epoch, low=0), without_lessons=True
        )
        self._retries.forget()
        return int(self._transport.call("CurriculumService.Rollback", request).epoch.number)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Writes the definition and every epoch's lessons, for `import_curriculum` elsewhere."""
        return export_curriculum(self._transport, self.name, path)

    def evaluate(
        self,
        policy: PolicyLike,
        *,
        episodes: int | None = None,
        deterministic: bool = False,
        seed: int = 0,
        action_noise: float = 0.0,
        max_tokens: int | None = None,
        max_cost: float | None = None,
    ) -> CurriculumEvaluation:
        """Scores a policy on each lesson and on the held-out tasks, and changes nothing."""
        source = {"curriculum": self.name}
        result = read_curriculum_evaluation(
            evaluate(
                self._transport,
                source,
                policy,
                episodes,
                deterministic,
                seed,
                action_noise,
                max_tokens,
                max_cost,
            )
        )
        warn_of_faults([*result.lessons, result.held_out])
        return result

    @overload
    def end_epoch(
        self,
        policy: PolicyLike | None = None,
        *,
        baseline: PolicyLike | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        deterministic: bool = False,
        progress: bool = False,
        key: str | None = None,
        wait: Literal[True] = True,
    ) -> Report: ...

    @overload
    def end_epoch(
        self,
        policy: PolicyLike | None = None,
        *,
        baseline: PolicyLike | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        deterministic: bool = False,
        progress: bool = False,
        key: str | None = None,
        wait: Literal[False],
    ) -> Round: ...

    def end_epoch(
        self,
        policy: PolicyLike | None = None,
        *,
        baseline: PolicyLike | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        deterministic: bool = False,
        progress: bool = False,
        key: str | None = None,
        wait: bool = True,
    ) -> Report | Round:
        """Runs one round of the rigger on `policy`, and starts the next epoch.

        Once there are training episodes it needs no policy, and then plays no rollouts of one.
        `max_steps` bounds the round's environment steps, in place of the curriculum's `overhead`,
        and `max_tokens` the tokens of the llm designer and of LLM policies together.

        With `wait=False` it returns a future at once, and a Python policy is called on a
        background thread, so give one that training does not change.

        It is safe to call again after an error. To be safe across programs too, name the round
        with `key`: the same key, policy and arguments give the stored report, and start no epoch.
        With other weights or arguments, the call is a new round.
        """
        if progress and not wait:
            raise invalid("progress=True needs wait=True. Read the returned round's .progress.")
        start = pb.EndEpochStart(
            curriculum=self.name,
            max_steps=optional_integer("max_steps", max_steps, 0, _MAX_BUDGET),
            max_tokens=optional_integer("max_tokens", max_tokens, 0, _MAX_BUDGET),
            deterministic=bool(deterministic),
            key=None if key is None else text("key", key),
        )
        actors = []
        if policy is not None:
            actors.append(Actor(self._transport, policy))
            start.policy.CopyFrom(actors[0].ref)
        if baseline is not None:
            if policy is None:
                raise invalid("baseline= is compared with a policy, so give a policy too.")
            actors.append(Actor(self._transport, baseline))
            start.baseline.CopyFrom(actors[1].ref)
        request = pb.EndEpochRequest(start=start)
        if not wait:
            return Round(self._transport, request, actors, self._retries)
        with _progress_bar(progress) as show, self._retries.keyed(request.start, actors):
            result = roll_out(self._transport, END_EPOCH, request, actors, show)
        report = read_report(result)
        warn_of_faults([report.diagnosis.baseline, report.held_out])
        return report

    def __repr__(self) -> str:
        return f"<rigline.Curriculum {self.name}>"

    def _source(self, step_timeout: float | None) -> dict[str, Any]:
        return {"curriculum": self.name, "step_timeout": checked_step_timeout(step_timeout)}

    def _get_epoch(self, number: int | None = None, *, without_lessons: bool = False) -> Any:
        request = pb.GetEpochRequest(
            curriculum=self.name, number=number, without_lessons=without_lessons
        )
        return self._transport.call("CurriculumService.GetEpoch", request).epoch


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[Any], None] | None]:
    if not shown:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(desc="rigger", unit="step", unit_scale=True, leave=False) as bar:

        def show(progress: Any) -> None:
            bar.total = progress.max_steps or None
            bar.set_description(progress.phase, refresh=False)
            bar.update(progress.steps - bar.n)

        yield show
