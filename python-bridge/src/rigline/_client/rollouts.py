"""Calls in which the server rolls a policy out, and may ask this process for its actions."""

import asyncio
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias, TypeVar

from rigline._arguments import checked_seed, number, optional_integer
from rigline._client.episode_runner import EpisodeRunner, background_loop
from rigline._client.episodes import EpisodePolicy
from rigline._client.policies import LLMAgent, Model, ModelLike
from rigline._client.results import Evaluation
from rigline._connection.stream import Stream
from rigline._connection.transport import Transport, ensure_key
from rigline._errors import FaultWarning, RiglineError
from rigline._stepping.policy_queries import PolicyQueries, ask_policy, takes_masks
from rigline._wire.messages import pb
from rigline._wire.tensors import Array

Q = TypeVar("Q", bound="pb.EvaluateRequest | pb.EndEpochRequest")
R = TypeVar("R", bound="pb.EvaluateResponse | pb.EndEpochResponse")


class StatefulPolicy(Protocol):
    def act(self, observations: Any, lanes: Array, episode_starts: Array, /) -> Any: ...


PolicyLike: TypeAlias = (
    ModelLike | Model | LLMAgent | EpisodePolicy | StatefulPolicy | Callable[..., Any]
)


class Caller:
    """Who a blocking call works for: its own thread, unless `rigline.aio` runs it for a task."""

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs the caller's own code, such as a policy."""
        return function(*arguments)

    def event_loop(self) -> asyncio.AbstractEventLoop:
        """Where the caller's coroutines run."""
        return background_loop()

    def on_cancel(self, stop: Callable[[], None]) -> None:
        """A thread needs no such hook: Ctrl-C unwinds it."""


_THIS_THREAD = Caller()
caller: ContextVar[Caller] = ContextVar("rigline_caller", default=_THIS_THREAD)


class Actor:
    """Any kind of policy, as the protocol names it and as it answers queries."""

    def __init__(self, transport: Transport, policy: Any) -> None:
        self.policy = policy
        self.takes_masks = takes_masks(policy)
        self.model: Model | None = None
        if isinstance(policy, str) and policy == "random":
            self.ref = pb.PolicyRef(random=True)
        elif isinstance(policy, LLMAgent):
            self.ref = pb.PolicyRef(llm=policy._message())
        elif isinstance(policy, EpisodePolicy):
            self.ref = pb.PolicyRef(episodes=pb.EpisodePolicy(concurrency=policy.concurrency))
        elif not isinstance(policy, Model) and (hasattr(policy, "act") or callable(policy)):
            self.ref = pb.PolicyRef(callback=True)
        else:
            self.model = policy if isinstance(policy, Model) else Model(transport, policy)
            self.ref = pb.PolicyRef(model=self.model.name)


def roll_out(
    transport: Transport,
    start: Q,
    response_type: type[R],
    actors: list[Actor],
    on_progress: Callable[[pb.Progress], None] | None = None,
    on_start: Callable[[Stream[Q, R]], None] | None = None,
) -> R:
    """Sends `start`, answers queries, and returns the last response.

    `actors` is the policy, then any baseline. After a lost connection the call begins again.
    """
    ensure_key(start.start)

    def converse() -> R:
        with closing(Stream(transport, type(start), response_type)) as stream, ExitStack() as stack:
            caller.get().on_cancel(stream.close)
            stream.send(start)
            if on_start:
                on_start(stream)
            queries = PolicyQueries()

            def send(answer: pb.PolicyAnswer) -> None:
                stream.send(type(start)(answer=answer))

            loop, unpickle = caller.get().event_loop, transport.private
            runners = {
                place: stack.enter_context(closing(EpisodeRunner(policy, send, loop, unpickle)))
                for place, actor in enumerate(actors)
                if isinstance(policy := actor.policy, EpisodePolicy)
            }
            while True:
                response = stream.receive()
                kind = response.WhichOneof("response")
                if kind == "query" and response.query.HasField("episode"):
                    runners[int(response.query.baseline)].hear(response.query.episode)
                elif kind == "query":
                    send(_answer(queries, response.query, actors))
                elif kind == "progress":
                    if on_progress and isinstance(response, pb.EndEpochResponse):
                        on_progress(response.progress)
                elif kind is not None:
                    if response.error.code == "invalid_policy":
                        for runner in runners.values():
                            runner.raise_if_always_failed()
                    return response

    def attempt() -> R:
        response = converse()
        if response.error.code == "not_found":
            # The server keeps only the models that were used most recently.
            uploaded = [actor.model._upload(transport) for actor in actors if actor.model]
            response = converse() if any(uploaded) else response
        if response.HasField("error"):
            raise RiglineError(response.error.code, response.error.message)
        return response

    return transport.with_retries(attempt)


def _answer(queries: PolicyQueries, query: pb.PolicyQuery, actors: list[Actor]) -> pb.PolicyAnswer:
    rows, actor = len(query.lanes), actors[1 if query.baseline else 0]
    observations = queries.read(query, rows)
    actions = caller.get().run(ask_policy, actor.policy, observations, query, actor.takes_masks)
    answer = pb.PolicyAnswer()
    queries.write(answer.actions, actions, rows)
    return answer


def evaluate(
    transport: Transport,
    source: pb.EvaluateStart,
    policy: PolicyLike,
    episodes: int | None,
    deterministic: bool,
    seed: int,
    action_noise: float,
    max_tokens: int | None,
    max_cost: float | None,
) -> pb.EvaluateResponse:
    start = pb.EvaluateStart(
        episodes=optional_integer("episodes", episodes),
        deterministic=bool(deterministic),
        seed=checked_seed(seed),
        action_noise=number("action_noise", action_noise),
        max_tokens=optional_integer("max_tokens", max_tokens, 0, 2**53 - 1),
        max_cost=None if max_cost is None else number("max_cost", max_cost),
    )
    start.MergeFrom(source)
    actor = Actor(transport, policy)
    start.policy.CopyFrom(actor.ref)
    return roll_out(transport, pb.EvaluateRequest(start=start), pb.EvaluateResponse, [actor])


def warn_of_faults(evaluations: Iterable[Evaluation | None]) -> None:
    causes = [cause for one in evaluations if one for cause in one.fault_causes]
    for cause in dict.fromkeys(causes):
        message = f"An episode faulted, and counts as not won: {cause}"
        warnings.warn(message, FaultWarning, stacklevel=3)
