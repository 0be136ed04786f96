"""Calls in which the server rolls a policy out, and may ask this process for its actions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from rigline._arguments import checked_seed, number, optional_integer
from rigline._client.caller import caller
from rigline._client.llm import LLMAgent
from rigline._client.policies import Model, ModelLike
from rigline._client.results import Evaluation
from rigline._connection.transport import Stream, Transport
from rigline._errors import FaultWarning, RiglineError
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.space_codec import decode_space
from rigline._wire.tensors import Array


class StatefulPolicy(Protocol):
    def act(self, observations: Any, lanes: Array, episode_starts: Array, /) -> Any: ...


PolicyLike: TypeAlias = ModelLike | Model | LLMAgent | StatefulPolicy | Callable[[Any], Any]


class Actor:
    """Any kind of policy, as the protocol names it and as it answers queries."""

    def __init__(self, transport: Transport, policy: Any) -> None:
        self._policy = policy
        self.model: Model | None = None
        if isinstance(policy, str) and policy == "random":
            self.ref = pb.PolicyRef(random=True)
        elif isinstance(policy, LLMAgent):
            self.ref = pb.PolicyRef(llm=policy._message())
        elif not isinstance(policy, Model) and (hasattr(policy, "act") or callable(policy)):
            self.ref = pb.PolicyRef(callback=True)
        else:
            self.model = policy if isinstance(policy, Model) else Model(transport, policy)
            self.ref = pb.PolicyRef(model=self.model.name)

    def act(self, observations: Any, query: Any) -> Any:
        return ask_policy(self._policy, observations, query)


def ask_policy(policy: Any, observations: Any, query: Any) -> Any:
    if not hasattr(policy, "act"):
        return policy(observations)
    starts = np.frombuffer(query.episode_starts, bool).copy()
    return policy.act(observations, np.array(query.lanes[:], np.int64), starts)


def write_actions(layout: Layout, batch: Any, chosen: Any, rows: int) -> None:
    try:
        layout.write(batch, chosen, rows)
    except ValueError as error:
        message = f"The policy's actions for {rows} observations are invalid: {error}"
        raise RiglineError("invalid_action", message) from None


def roll_out(
    transport: Transport,
    method: str,
    start: Any,
    actors: list[Actor],
    on_progress: Callable[[Any], None] | None = None,
    on_start: Callable[[Stream], None] | None = None,
) -> Any:
    """Sends `start` and returns the result. `actors` is the policy, then any baseline.

    After a lost connection it begins again, unless that could start a second epoch.
    """
    attempt = partial(_converse, transport, method, start, actors, on_progress, on_start)
    ask = partial(_ask, transport, attempt, actors)
    return transport.persist(ask) if transport.key(start.start) else ask()


def _ask(transport: Transport, attempt: Callable[[], Any], actors: list[Actor]) -> Any:
    response = attempt()
    if response.error.code == "not_found":
        # The server keeps only the models that were used most recently.
        uploaded = [actor.model._upload(transport) for actor in actors if actor.model]
        if any(uploaded):
            response = attempt()
    if response.HasField("error"):
        raise RiglineError(response.error.code, response.error.message)
    return getattr(response, response.WhichOneof("response"))


def _converse(
    transport: Transport,
    method: str,
    start: Any,
    actors: list[Actor],
    on_progress: Callable[[Any], None] | None,
    on_start: Callable[[Stream], None] | None,
) -> Any:
    with closing(Stream(transport, method)) as stream:
        caller.get().on_cancel(stream.close)
        stream.send(start)
        if on_start:
            on_start(stream)
        while True:
            response = stream.receive()
            kind = response.WhichOneof("response")
            if kind == "query":
                query = response.query
                if query.HasField("description"):
                    observations = Layout(decode_space(query.description.observation_space))
                    actions = Layout(decode_space(query.description.action_space))
                rows = len(query.lanes)
                actor = actors[1 if query.baseline else 0]
                chosen = caller.get().run(
                    actor.act, observations.read(query.observations, rows), query
                )
                request = type(start)()
                write_actions(actions, request.answer.actions, chosen, rows)
                stream.send(request)
            elif kind == "progress":
                if on_progress:
                    on_progress(response.progress)
            elif kind is not None:
                return response


def evaluate(
    transport: Transport,
    source: dict[str, Any],
    policy: PolicyLike,
    episodes: int | None,
    deterministic: bool,
    seed: int,
    action_noise: float,
    max_tokens: int | None,
    max_cost: float | None,
) -> Any:
    start = pb.EvaluateStart(
        **source,
        episodes=optional_integer("episodes", episodes),
        deterministic=bool(deterministic),
        seed=checked_seed(seed),
        action_noise=number("action_noise", action_noise),
        max_tokens=optional_integer("max_tokens", max_tokens, 0, 2**53 - 1),
        max_cost=None if max_cost is None else number("max_cost", max_cost),
    )
    actor = Actor(transport, policy)
    start.policy.CopyFrom(actor.ref)
    return roll_out(transport, "PolicyService.Evaluate", pb.EvaluateRequest(start=start), [actor])


def warn_of_faults(evaluations: Iterable[Evaluation | None]) -> None:
    causes = [cause for one in evaluations if one for cause in one.fault_causes]
    for cause in dict.fromkeys(causes):
        message = f"An episode faulted, and counts as not won: {cause}"
        warnings.warn(message, FaultWarning, stacklevel=3)
