"""Answers an experiment's queries with this process's agents, runners and updaters."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from rigline._arguments import number, optional_integer, plain_json, text
from rigline._connection.stream import Stream
from rigline._errors import FaultWarning, RiglineError, invalid
from rigline._experiments.types import (
    State,
    StateLike,
    Step,
    Trajectory,
    Trial,
    Update,
    UpdateRequest,
)
from rigline._stepping.policy_queries import PolicyQueries, ask_policy, takes_masks
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads


def state_message(state: Any) -> pb.State:
    if not isinstance(state, Mapping):
        raise invalid(f"A state must be a dict of file names to bytes or text, got {state!r:.200}.")
    message = pb.State()
    for name, content in state.items():
        if not isinstance(content, str | bytes | bytearray):
            raise invalid(f"The state's {name!r} must be bytes or text, got {content!r:.200}.")
        data = content.encode() if isinstance(content, str) else bytes(content)
        message.files.add(name=text("A state's file name", name), content=data)
    return message


def read_state(message: pb.State) -> State:
    return {file.name: file.content for file in message.files}


def _read_trajectories(json: str) -> list[Trajectory]:
    def build(kind: Any, fields: dict[str, Any]) -> Any:
        # A newer server may send more.
        return kind(**{name: fields[name] for name in kind.__dataclass_fields__})

    return [
        build(Trajectory, {**one, "steps": [build(Step, step) for step in one["steps"]]})
        for one in loads(json)
    ]


class _Stop(BaseException):
    """Carries what ends the call past any `except Exception` in an updater that is in `play`."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Answerer:
    """Answers the queries of one call. `adapters` holds the objects, by the server's names."""

    def __init__(
        self,
        stream: Stream[Any, Any],
        start: pb.RunExperimentRequest | pb.ServeUpdatesRequest,
        adapters: Mapping[str, Any],
        on_progress: Callable[[pb.ExperimentProgress], None] | None = None,
    ) -> None:
        self._stream, self._start, self._adapters = stream, start, adapters
        self._on_progress = on_progress
        self._handlers: dict[str, Callable[[Any, Any], pb.AdapterAnswer]] = {
            "act": self._act,
            "trials": self._run,
            "update": self._update,
        }
        self._has_answered: set[str] = set()
        self._warned: set[str] = set()
        self._state: State = {}
        self._policy: Any = None
        self._queries = PolicyQueries()

    def result(self) -> Any:
        self._stream.send(self._start)
        try:
            return self._answer_until("result")
        except _Stop as stop:
            failure = stop.error
        raise failure

    def _answer_until(self, wanted: str) -> Any:
        while True:
            response = self._stream.receive()
            kind = response.WhichOneof("response")
            if kind == wanted:
                return getattr(response, kind)
            if kind == "error":
                raise RiglineError(response.error.code, response.error.message)
            if kind == "warning":
                self._warn(response.warning, UserWarning)
            elif kind == "progress" and self._on_progress:
                self._on_progress(response.progress)
            elif kind in self._handlers:
                self._send(self._answer(kind, getattr(response, kind)))

    def _send(self, answer: pb.AdapterAnswer) -> None:
        self._stream.send(type(self._start)(answer=answer))

    def _warn(self, message: str, category: type[Warning]) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, category, stacklevel=2)

    def _answer(
        self, kind: str, query: pb.ActQuery | pb.TrialsQuery | pb.UpdateQuery
    ) -> pb.AdapterAnswer:
        try:
            answer = self._handlers[kind](self._adapters[query.adapter], query)
        except Exception as error:
            # An agent that fails at once has a bug, and one that fails later may have a bad state.
            if kind != "update" and query.adapter not in self._has_answered:
                raise
            self._warn(f"{query.adapter} raised:\n{traceback.format_exc()}", FaultWarning)
            cause = f"{type(error).__name__}: {error}"
            return pb.AdapterAnswer(error=cause.encode(errors="replace").decode())
        self._has_answered.add(query.adapter)
        return answer

    def _act(self, agent: Any, asked: pb.ActQuery) -> pb.AdapterAnswer:
        query, rows = asked.query, len(asked.draws)
        observations = self._queries.read(query, rows)
        if asked.HasField("state"):
            self._state, self._policy = read_state(asked.state), None
        if self._policy is None:
            self._policy = getattr(agent, "load", agent)(dict(self._state))
        policy = self._policy
        if hasattr(policy, "sample"):
            chosen = policy.sample(observations, np.array(asked.draws[:]))
        else:
            chosen = ask_policy(policy, observations, query, takes_masks(policy))
        answer = pb.AdapterAnswer()
        self._queries.write(answer.actions, chosen, rows)
        return answer

    def _run(self, runner: Any, query: pb.TrialsQuery) -> pb.AdapterAnswer:
        names = Trial.__dataclass_fields__
        trials = [Trial(**{name: one[name] for name in names}) for one in loads(query.trials_json)]
        outcomes = list(runner.run(read_state(query.state), trials))
        if len(outcomes) != len(trials):
            raise invalid(f"A runner gave {len(outcomes)} outcomes for {len(trials)} trials.")
        given = [
            {key: value for key, value in one.items() if value is not None} for one in outcomes
        ]
        return pb.AdapterAnswer(outcomes_json=plain_json("a runner's outcomes", given))

    def _update(self, updater: Any, query: pb.UpdateQuery) -> pb.AdapterAnswer:
        is_open = True

        def play(state: StateLike, task_ids: Iterable[str]) -> list[Trajectory]:
            if not is_open:
                raise RiglineError(
                    "not_allowed",
                    "This update has ended. Call request.play() only inside update().",
                )
            return self._play(state, task_ids)

        state, trajectories = read_state(query.state), _read_trajectories(query.trajectories_json)
        request = UpdateRequest(state, trajectories, query.index, query.total, query.seed, play)
        try:
            made = getattr(updater, "update", updater)(request)
        finally:
            is_open = False
        update = made if isinstance(made, Update) else Update(made)
        tokens = ("input_tokens", "cache_tokens", "output_tokens")
        updated = pb.Updated(
            state=state_message(update.state),
            summary_json=plain_json("an update's summary", update.summary or {}),
            cost_usd=None if update.cost_usd is None else number("cost_usd", update.cost_usd),
            **{
                name: optional_integer(name, getattr(update, name), 0, 2**53 - 1) for name in tokens
            },
        )
        return pb.AdapterAnswer(updated=updated)

    def _play(self, state: StateLike, task_ids: Iterable[str]) -> list[Trajectory]:
        if isinstance(task_ids, str):
            raise invalid(f"task_ids must be a list of ids, got {task_ids!r:.200}.")
        play = pb.Play(state=state_message(state), task_ids=[text("An id", id) for id in task_ids])
        try:
            self._send(pb.AdapterAnswer(play=play))
            played: pb.Played = self._answer_until("played")
        except Exception as error:
            raise _Stop(error) from None
        if played.HasField("error"):
            raise RiglineError(played.error.code, played.error.message)
        return _read_trajectories(played.trajectories_json)
