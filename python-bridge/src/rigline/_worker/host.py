"""Turns each of the server's requests into one reply."""

from __future__ import annotations

import math
import select
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rigline._errors import RiglineError
from rigline._wire.fast_path.fields import Parts, delimited
from rigline._wire.messages import pb, worker_pb
from rigline._wire.tagged_json import dumps_plain, dumps_typed
from rigline._worker.agents import answer_call, declare
from rigline._worker.copies import Copies
from rigline._worker.describe import describe, state_view_of
from rigline._worker.fingerprint import was_edited_since
from rigline._worker.generators import BUILD_SEED, Generators, use
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.leases.trainer import TrainerLink
from rigline._worker.loading import find_factory, is_known_to_share_nothing
from rigline._worker.members import use_member
from rigline._worker.memory import Growth
from rigline._worker.play_ahead import play_ahead
from rigline._worker.results import printable
from rigline._worker.sharing.experiment import Finding
from rigline._worker.sharing.isolation import isolation_of, probe
from rigline.environment import AgentEnvironment

# The number of that field of a Reply.
_STEPS = 3


class Host:
    """`send` is for the frames that come before a reply. `poll` is what the worker waits on."""

    def __init__(self, send: Callable[[Parts], None], poll: select.poll) -> None:
        self._copies: Copies | None = None
        self._poll = poll
        self.trainer: TrainerLink | None = None
        self.heartbeat = Heartbeat(send)
        self._growth = Growth()

    def answer(self, request: worker_pb.Request) -> Parts:
        self.heartbeat.restart()
        kind = request.WhichOneof("request")
        try:
            if played := self.trainer and self.trainer.end_lease(request):
                parts = delimited(_STEPS, played)
            elif kind == "step":
                parts = delimited(_STEPS, self._loaded().step(request.step))
            elif kind == "play_ahead":
                parts = delimited(_STEPS, play_ahead(self._loaded(), request.play_ahead))
            elif kind == "reset":
                parts = delimited(_STEPS, self._loaded().reset(request.reset))
            else:
                parts = [self._reply(kind, request).SerializeToString()]
        except RiglineError as error:
            return _error(error.code, error.message)
        except BaseException:
            return _error("fault", traceback.format_exc())
        if megabytes := self._growth.megabytes():
            parts.append(worker_pb.Reply(growth_megabytes=megabytes).SerializeToString())
        return parts

    def close(self) -> None:
        if self.trainer is not None:
            self.trainer.close()
            self.trainer = None
        if self._copies is not None:
            self._copies.close()
            self._copies = None

    def _reply(self, kind: str | None, request: worker_pb.Request) -> worker_pb.Reply:
        reply = worker_pb.Reply()
        match kind:
            case "call":
                reply.answer_json = answer_call(self._loaded(), request.call)
            case "reseed":
                if not (self.trainer and self.trainer.has_reseeded(request.unfinished_step)):
                    for lane, seed in zip(request.reseed.lanes, request.reseed.seeds, strict=True):
                        self._loaded().reseed(lane, seed)
                reply.reseeded = True
            case "member":
                reply.members.CopyFrom(use_member(self._loaded(), request.member, self.heartbeat))
            case "change_logs":
                self._loaded().change_logs.update(request.change_logs)
                reply.logged = True
            case "lease":
                self.trainer = self.trainer or TrainerLink(
                    request.lease, self._loaded(), self._poll, self.heartbeat, self._growth
                )
                self.trainer.begin_lease(request.lease)
                reply.is_leased = True
            case "revoke":
                reply.is_leased = False
            case "render":
                envs = self._each(request.render.lanes)
                frames = (None if env is None else env.render() for env in envs)
                reply.frames.frames.extend([dumps_typed(frame) for frame in frames])
            case "inspect":
                views = map(state_view_of, self._each(request.inspect.lanes))
                reply.inspection.state_views.extend([dumps_plain(v and v()) for v in views])
            case "load":
                self.close()
                with self._growth.excused():
                    self._load(request.load, reply)
            case "unload":
                self.close()
                self._growth.unloaded()
                reply.unloaded = True
            case _:
                raise RiglineError(
                    "internal",
                    "The Python worker got a request that it does not know. "
                    "Install the version of the `rigline` package that matches the server.",
                )
        return reply

    def _load(self, load: worker_pb.Load, reply: worker_pb.Reply) -> None:
        self.heartbeat.seconds = load.beat_seconds or math.inf
        is_per_seed = load.builds_for_each_seed
        seed = None if load.builds_with_entropy else BUILD_SEED

        def build(seed: int | None, kwargs: str = "") -> Any:
            use(Generators(seed))
            return factory(kwargs)

        use(Generators(seed))
        factory, finding = find_factory(load), Finding()
        last = load.probe.last_found_at
        is_due = load.HasField("probe") and (not last or was_edited_since(last))
        if is_due and not is_known_to_share_nothing(load.environment):
            finding = probe(build, load.probe, self.heartbeat)
            seed = None if finding.needs_entropy else BUILD_SEED
        first = build(seed)
        if is_due:
            reply.isolation.CopyFrom(isolation_of(first, finding))
            is_per_seed = reply.isolation.builds_for_each_seed
        build_copy = build if is_per_seed else lambda _, kwargs: build(seed, kwargs)
        self._copies = Copies(first, build_copy, is_per_seed, self.heartbeat, self._growth, load)
        if isinstance(first, AgentEnvironment):
            reply.agent_json = declare(first)
        else:
            reply.loaded.CopyFrom(describe(first))

    def _each(self, lanes: Iterable[int]) -> Iterator[Any]:
        for lane in lanes:
            self.heartbeat.beat_if_due()
            yield self._loaded().enter(lane, only_looks=True)

    def _loaded(self) -> Copies:
        if self._copies is None:
            raise RiglineError("internal", "The Python worker has no environment loaded.")
        return self._copies


def _error(code: str, message: str) -> Parts:
    reply = worker_pb.Reply(error=pb.Error(code=code, message=printable(message)))
    return [reply.SerializeToString()]
