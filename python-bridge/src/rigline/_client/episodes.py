"""A policy that is the user's own loop, and the episode that the loop is given."""

from __future__ import annotations

import asyncio
import threading
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeAlias

from rigline._arguments import integer
from rigline._errors import RiglineError
from rigline._stepping.action_masks import read_masks
from rigline._stepping.steps import StepDecoder
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads
from rigline._wire.tensors import Array

Step: TypeAlias = tuple[Any, float, bool, bool, dict[str, Any]]

_MAX_CONCURRENCY = 1024


@dataclass(frozen=True)
class EpisodePolicy:
    """A policy that plays whole episodes with your own loop, each at its own pace.

    An episode whose `play` returns before the end is not won. If `play` raises, the episode is a
    fault, which is not won either, and the others go on. If it raises in all of the episodes that
    start first, the first one's exception is raised again.

    Args:
        play: Is called with each `Episode`. A plain function runs on a thread of its own. An
            `async` one runs on the caller's event loop under `rigline.aio`, and otherwise on one
            loop that Rigline keeps in the background.
        concurrency: The most episodes at once, up to 1,024. A heavy environment may allow fewer.

    Raises:
        RiglineError: `invalid_policy` if `play` is not callable, or `invalid_argument`.

    Example:
        >>> async def play(episode):
        ...     while not episode.ended:
        ...         await episode.step(int(episode.observation @ [0.1, 0.5, 10, 2] > 0))
        >>> policy = rigline.EpisodePolicy(play, concurrency=4)
        >>> rig.evaluate("cartpole", policy, seeds=range(2)).success_rate
        1.0
    """

    play: Callable[[Episode], object]
    concurrency: int = 16

    def __post_init__(self) -> None:
        if not callable(self.play):
            problem = f"play must be a function of one episode, got {self.play!r:.200}."
            raise RiglineError("invalid_policy", problem)
        integer("concurrency", self.concurrency, 1, _MAX_CONCURRENCY)


class Episode:
    """One episode, already reset. Get one from an `EpisodePolicy`, as the argument of `play`.

    Attributes:
        observation, info: The latest ones, as a `rigline.Env` gives them.
        ended: Whether the episode has terminated or been truncated.
        tools: A dict of "name", "description" and "parameters" for each tool that may be called.
        action_mask: The latest action mask, or None.
        seed: A seed for the agent's own sampling. It differs between repeats of a task.
        observation_space, action_space: The environment's spaces.
    """

    observation: Any
    info: dict[str, Any]
    ended: bool
    tools: list[dict[str, Any]]
    action_mask: Array | None

    def __init__(
        self,
        start: pb.EpisodeQuery,
        decoder: StepDecoder,
        actions: Layout,
        send: Callable[[pb.PolicyAnswer], None],
    ) -> None:
        self.seed = start.seed
        self.observation_space, self.action_space = decoder.layout.space, actions.space
        self._id, self._decoder, self._actions, self._send = start.id, decoder, actions, send
        self._is_async = False
        self._lock = threading.Lock()
        #: An agent may call tools in parallel, but the server takes one answer at a time.
        self._queued: deque[tuple[pb.PolicyAnswer, Future[Step]]] = deque()
        self._in_flight: Future[Step] | None = None
        #: Why no more steps can be asked for, and what then remains to be said.
        self._closed: RiglineError | None = None
        self._last_answer: pb.PolicyAnswer | None = None
        self._read(start)

    def step(self, action: Any) -> Any:
        """Plays one action. Await it if `play` is `async`. Calls that overlap are played in order.

        Args:
            action: A value of `action_space`.

        Returns:
            The observation, reward, terminated, truncated and info.

        Raises:
            RiglineError: `invalid_action`, after which the episode can go on, `needs_reset` once it
                has ended, or `cancelled` if the evaluation or the round no longer wants it.

        Example:
            >>> def play(episode):
            ...     observation, reward, terminated, truncated, info = episode.step("done")
            >>> rig.evaluate("game24", rigline.EpisodePolicy(play), seeds=[0]).steps
            1
        """
        return self._step_async(action) if self._is_async else self._queue(action).result()

    def __repr__(self) -> str:
        return f"<rigline.Episode {self._id}{', ended' if self.ended else ''}>"

    async def _step_async(self, action: Any) -> Step:
        return await asyncio.wrap_future(self._queue(action))

    def _queue(self, action: Any) -> Future[Step]:
        answer = pb.PolicyAnswer(episode=self._id)
        try:
            self._actions.write_one(answer.actions, action)
        except ValueError as error:
            raise RiglineError("invalid_action", f"Invalid action: {error}") from None
        result: Future[Step] = Future()
        with self._lock:
            if self._closed:
                raise RiglineError(self._closed.code, self._closed.message)
            self._queued.append((answer, result))
            self._send_next()
        return result

    def _read(self, query: pb.EpisodeQuery) -> Step:
        step = self._decoder.single(query.steps)
        self.observation, _, terminated, truncated, self.info = step
        self.ended = terminated or truncated
        masks = read_masks(query.steps.action_masks, 1)
        self.action_mask = None if masks is None else masks[0]
        if query.tools_json:
            self.tools = loads(query.tools_json)
        return step

    def _hear(self, query: pb.EpisodeQuery) -> None:
        """Takes the server's reply to the action in flight."""
        with self._lock:
            if self._in_flight is None:
                raise RiglineError("internal", "The server sent a step that was not asked for.")
            if query.HasField("refusal"):
                self._in_flight.set_exception(
                    RiglineError(query.refusal.code, query.refusal.message)
                )
            else:
                self._in_flight.set_result(self._read(query))
            self._in_flight = None
            if self.ended:
                self._close("needs_reset", "The episode has ended, so it takes no more steps.")
            self._send_next()

    def _finish(self, error: BaseException | None) -> None:
        """Tells the server that `play` has returned or raised."""
        with self._lock:
            self._close("needs_reset", "The episode is over, because its play has returned.")
            self._last_answer = pb.PolicyAnswer(episode=self._id, error=_cause_of(error))
            self._send_next()

    def _drop(self) -> None:
        with self._lock:
            self._close("cancelled", "The evaluation or the round no longer wants this episode.")
            if self._in_flight:
                self._in_flight.set_exception(self._closed)
            self._in_flight = None

    def _close(self, code: str, message: str) -> None:
        self._closed = RiglineError(code, message)
        while self._queued:
            _, result = self._queued.popleft()
            if result.set_running_or_notify_cancel():
                result.set_exception(RiglineError(code, message))

    def _send_next(self) -> None:
        while self._in_flight is None and self._queued:
            answer, result = self._queued.popleft()
            if result.set_running_or_notify_cancel():
                self._in_flight = result
                self._send(answer)
        if self._in_flight is None and self._last_answer is not None:
            self._send(self._last_answer)


def _cause_of(error: BaseException | None) -> str:
    if error is None:
        return ""
    said = "".join(traceback.format_exception_only(error)).strip()
    frames = traceback.extract_tb(error.__traceback__)
    where = f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    # A lone surrogate cannot be sent.
    return f"The agent raised {said:.1000}{where}".encode(errors="replace").decode()
