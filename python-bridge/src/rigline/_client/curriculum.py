"""A curriculum in the server."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, overload

from gymnasium.vector import AutoresetMode

from rigline._arguments import checked_step_timeout, integer, optional_integer, text
from rigline._client import draws
from rigline._client.curriculum_arguments import lesson_messages
from rigline._client.curriculum_files import export_curriculum, read_lessons
from rigline._client.demonstrations import Demonstration, list_demonstrations
from rigline._client.direct_observe import DirectObserver
from rigline._client.draws import Draw, DrawLike
from rigline._client.report import Report, read_report
from rigline._client.results import (
    CurriculumEvaluation,
    Lesson,
    read_curriculum_evaluation,
    read_lesson,
)
from rigline._client.rollouts import Actor, PolicyLike, evaluate, roll_out, warn_of_faults
from rigline._client.round import Retries, Round
from rigline._connection.transport import Transport
from rigline._errors import invalid, show_warning
from rigline._stepping.env import Env
from rigline._stepping.lanes import OnFault, stage_rows
from rigline._stepping.vector_env import VectorEnv
from rigline._wire.messages import pb

_MAX_BUDGET = 2**53 - 1


class Curriculum:
    """A named, stored sequence of epochs, each a set of lessons. Get one from `Client.curriculum`.

    Attributes:
        name: The name under which it is stored.
    """

    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self.name = name
        self._retries = Retries()
        self._observer = DirectObserver(transport)

    @property
    def epoch(self) -> int:
        """The current epoch's number. Another client may change it, so this asks the server."""
        return self._get_epoch(without_lessons=True).number

    @property
    def lessons(self) -> list[Lesson]:
        """The current epoch's lessons. This asks the server each time."""
        return [read_lesson(lesson) for lesson in self._get_epoch().lessons]

    def report(self, epoch: int | None = None) -> Report | None:
        """Fetches the report of the round that started an epoch.

        Args:
            epoch: The epoch's number. By default, the current one.

        Returns:
            The report, or None if the rigger did not start that epoch.

        Raises:
            RiglineError: `not_found` if there is no such epoch.

        Example:
            >>> curriculum.report(0) is None
            True
        """
        found = self._get_epoch(optional_integer("epoch", epoch, low=0), without_lessons=True)
        return read_report(found.report) if found.HasField("report") else None

    def demonstrations(
        self, *, since: int = 0, assisted: bool = False, lucky: bool = False
    ) -> list[Demonstration]:
        """Gives the shortest known win of each training task, for behaviour cloning.

        Wins come from `witnesses=` and from every round so far, rejected candidates included. Each
        is replayed, and one that no longer wins is left out with a `RuntimeWarning`.

        Args:
            since: Leaves out the wins that were known before this epoch.
            assisted: Includes wins that hold only under a lesson that hints or rewrites actions.
            lucky: Includes the rigger's wins whose actions lose most of up to 9 replays with other
                random numbers. Three wins in a row pass, so a row usually costs 4 steps.

        Returns:
            One demonstration for each task that has a win.

        Raises:
            RiglineError: `unavailable` if the server is lost before the last one arrives.

        Example:
            >>> actions = [win.actions for win in curriculum.demonstrations()]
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
        stage_observations: bool | int = False,
    ) -> Env:
        """Opens one environment, each of whose episodes draws a lesson.

        Args:
            render_mode, step_timeout, on_fault, record, stage_observations: As for `Client.make`.

        Returns:
            A `gymnasium.Env`.

        Raises:
            RiglineError: As for `Client.make`.

        Example:
            >>> with curriculum.make() as env:
            ...     env.reset()[1]["rigline"]["epoch"] == curriculum.epoch
            True
        """
        source = self._source(step_timeout, stage_observations)
        return Env(self._transport, source, render_mode, on_fault, record)

    def make_vec(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        step_timeout: float | None = None,
        on_fault: OnFault = "truncate",
        record: bool = False,
        stage_observations: bool | int = False,
    ) -> VectorEnv:
        """Opens many lanes. A new epoch reaches each of them at its next reset.

        Args:
            num_envs, autoreset_mode, render_mode, step_timeout, on_fault, record:
                As for `Client.make_vec`.
            stage_observations: As for `Client.make`.

        Returns:
            A vector environment.

        Raises:
            RiglineError: As for `Client.make`.

        Example:
            >>> with curriculum.make_vec(num_envs=4) as envs:
            ...     observations, infos = envs.reset(seed=0)
        """
        source = self._source(step_timeout, stage_observations)
        return VectorEnv(
            self._transport, source, num_envs, autoreset_mode, render_mode, on_fault, record
        )

    def draw(
        self,
        count: int | None = None,
        *,
        seed: int | None = None,
        groups: Iterable[str] | None = None,
    ) -> list[Draw]:
        """Draws tasks from the current epoch, for a trainer that plays its own episodes.

        The server stores nothing for a draw, so one that is never observed costs nothing.

        Args:
            count: How many to draw, 1 by default. They are independent, so a task may come twice.
            seed: Gives the same draws in every process, within an epoch. Without it each call gets
                new ones, which follow from the curriculum's seed.
            groups: In place of those two, a key for each draw. As on lanes, a key gives the same
                draw in every process, from the epoch in which it was first used.

        Returns:
            The draws, each with its task, parameters, first observation and prefix.

        Raises:
            RiglineError: `fault` if the environment cannot start one of the tasks.

        Example:
            >>> [draw.prefix for draw in curriculum.draw(2)]
            ['', '']
        """
        return draws.draw(self._transport, self.name, count, seed, groups)

    # A string is also an iterable of strings, so the first form has to win.
    @overload
    def grade(self, draw: DrawLike, replies: Iterable[str]) -> list[float]: ...  # type: ignore[overload-overlap]

    @overload
    def grade(
        self, draw: Iterable[DrawLike], replies: Iterable[Iterable[str]]
    ) -> list[list[float]]: ...

    def grade(self, draw: DrawLike | Iterable[DrawLike], replies: Iterable[Any]) -> Any:
        """Scores replies by the environment's own verifier.

        It records no outcome, so pass the scores to `observe`. Where the question has no worked
        solution, a rare win becomes its solution.

        Args:
            draw: A draw or its `id`, or a list of them.
            replies: A list of texts, or such a list for each draw. Each text is what follows the
                draw's prefix, and the two are graded as one.

        Returns:
            A score from 0 to 1 for each reply, in a list of the same shape. A reply on which the
            environment fails twice scores 0.

        Raises:
            RiglineError: `invalid_argument` for another curriculum's draw, or if the environment's
                actions are not text, `no_verdict` if it has no verifier, `unavailable` if its
                judge cannot be reached, or `fault` if it has failed on every reply so far.

        Example:
            >>> cards = rig.curriculum("cards", "game24")
            >>> cards.grade(cards.draw()[0], ["I give up."])
            [0.0]
        """
        return draws.grade(self._transport, self.name, draw, replies)

    def observe(
        self,
        draw: DrawLike | Iterable[DrawLike],
        rewards: float | Iterable[float] | Iterable[Iterable[float]],
    ) -> None:
        """Reports how a draw's episodes went, which steers the next `end_epoch`.

        Any process may call it, at any later time. Each call adds to the earlier ones for the same
        draw. A call that the client repeats after a lost connection counts once.

        Args:
            draw: A draw or its `id`, or a list of them.
            rewards: A number from 0 to 1 for each episode, or such a list for each draw. They may
                be arrays or tensors. Only 1 counts as a win, and the rest are partial scores.

        Raises:
            RiglineError: `invalid_argument` for another curriculum's draw, or a reward that is
                NaN or outside 0 to 1. Nothing of the call is then recorded.

        Example:
            >>> for draw in curriculum.draw(2):
            ...     curriculum.observe(draw, [0, 0.5, 1, 0])
        """
        draws.observe(self._observer, self.name, draw, rewards)

    def set(self, lessons: Iterable[Lesson | Mapping[str, Any]] | str | os.PathLike[str]) -> int:
        """Starts a new epoch with exactly these lessons.

        Args:
            lessons: Items of `lessons`, or dicts of "wrappers", "seeds" or "tasks", "weight" and
                "parameters"; or the path of a lessons.json that `rigline rig` exported. A set that
                already starts with the curriculum's own wrappers does not get them twice. A
                parameter that a lesson leaves out is at its target.

        Returns:
            The new epoch's number.

        Raises:
            RiglineError: `invalid_wrappers` or `invalid_argument`. The epoch then stays as it was.

        Example:
            >>> head_start = [{"stage": {"actions": [1, 0]}}]
            >>> epoch = curriculum.set([{"wrappers": head_start, "weight": 2}])
        """
        if isinstance(lessons, str | os.PathLike):
            lessons = read_lessons(lessons)
        request = pb.SetLessonsRequest(
            curriculum=self.name, lessons=lesson_messages(lessons), without_lessons=True
        )
        self._retries.forget()
        response = self._transport.call(request, pb.SetLessonsResponse)
        show_warning(response.warning)
        return response.epoch.number

    def rollback(self, epoch: int, *, with_state: bool = False) -> int:
        """Starts a new epoch with an old one's lessons.

        Args:
            epoch: The old epoch's number.
            with_state: Also brings back what the rigger knew then: its table, wins and budget. Use
                it when a trainer resumes from a checkpoint. The later epochs stay stored, and
                another such call brings one of them back.

        Returns:
            The new epoch's number.

        Raises:
            RiglineError: `not_found` if there is no such epoch.

        Example:
            >>> curriculum.rollback(0) == curriculum.epoch
            True
        """
        request = pb.RollbackRequest(
            curriculum=self.name,
            number=integer("epoch", epoch, low=0),
            without_lessons=True,
            with_state=bool(with_state),
        )
        self._retries.forget()
        return self._transport.call(request, pb.RollbackResponse).epoch.number

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Writes the definition and every epoch's lessons, for `Client.import_curriculum`.

        Args:
            path: The file to write. Its folder is made if need be.

        Returns:
            The path.

        Raises:
            RiglineError: `conflict` if the path holds stored data, a model or code, or
                `invalid_argument` if it cannot be written.

        Example:
            >>> curriculum.export("poles.json").exists()
            True
        """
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
        """Scores a policy on each lesson and on the held-out tasks.

        It changes no lesson. A server with a data folder or a dashboard stores the result, which
        becomes the dashboard's headline.

        Args:
            policy, deterministic, seed, action_noise, max_tokens, max_cost:
                As for `Client.evaluate`.
            episodes: How many to play. By default it is 20 for each lesson and 100 held out, or a
                whole list of up to ten times as many tasks.

        Returns:
            An evaluation for each lesson, and one for the held-out tasks.

        Raises:
            RiglineError: As for `Client.evaluate`.

        Example:
            >>> curriculum.evaluate("random").held_out.success_rate
            0.0
        """
        source = pb.EvaluateStart(curriculum=self.name)
        options = episodes, deterministic, seed, action_noise, max_tokens, max_cost
        response = evaluate(self._transport, source, policy, *options)
        result = read_curriculum_evaluation(response.curriculum_evaluation)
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
        """Runs one round of the rigger, and starts the next epoch with the lessons that it chose.

        It is safe to call again after an error. A curriculum's rounds run one at a time, in order.

        Args:
            policy: As for `Client.evaluate`. Once there are training episodes or draws it may be
                left out, and the round then plays no rollouts of a policy.
            baseline: A fixed policy that is scored on every candidate too.
            max_steps: Bounds the round's environment steps, in place of `overhead`.
            max_tokens: Bounds the tokens of the llm designer and of LLM policies together.
            deterministic: Makes a model take its likeliest action.
            progress: Shows a progress bar. It needs `wait=True`.
            key: Names the round, for retries across programs: the same key, policy and arguments
                give the stored report, and start no epoch.
            wait: False returns a `Round` once it is queued. A Python policy is then called on a
                background thread, so give one that training does not change. An ONNX file is read
                at the call, and may be overwritten at once.

        Returns:
            The round's report or, with `wait=False`, a future of it.

        Raises:
            RiglineError: `no_verdict` if the environment needs `success=`, `conflict` if `set` or
                `rollback` started an epoch meanwhile, or as for `Client.evaluate`.

        Example:
            >>> curriculum.end_epoch("random", max_steps=1000).epoch == curriculum.epoch
            True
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
            result = roll_out(self._transport, request, pb.EndEpochResponse, actors, show)
        report = read_report(result.report)
        warn_of_faults([report.diagnosis.baseline, report.held_out])
        return report

    def __repr__(self) -> str:
        return f"<rigline.Curriculum {self.name}>"

    def _source(self, step_timeout: float | None, stage_observations: bool | int) -> pb.Open:
        return pb.Open(
            curriculum=self.name,
            step_timeout=checked_step_timeout(step_timeout),
            stage_observations=stage_rows(stage_observations),
        )

    def _get_epoch(self, number: int | None = None, *, without_lessons: bool = False) -> pb.Epoch:
        request = pb.GetEpochRequest(
            curriculum=self.name, number=number, without_lessons=without_lessons
        )
        return self._transport.call(request, pb.GetEpochResponse).epoch


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[pb.Progress], None] | None]:
    if not shown:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(desc="rigger", unit="step", unit_scale=True, leave=False) as bar:

        def show(progress: pb.Progress) -> None:
            bar.total = progress.max_steps or None
            bar.set_description(progress.phase, refresh=False)
            bar.update(progress.steps - bar.n)

        yield show
