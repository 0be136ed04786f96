"""Reads, sets and calls the members of each lane's copy, and reports which uses changed it."""

import traceback
from collections.abc import Callable
from typing import Any

from rigline._errors import RiglineError, invalid
from rigline._wire.messages import pb, worker_pb
from rigline._wire.space_codec import encode_space
from rigline._wire.tagged_json import dumps_typed, loads_from_client
from rigline._worker.changes import get_member, read_arguments, set_member
from rigline._worker.copies import Copies
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.results import printable
from rigline._worker.state_digest import changes_shared_state, digest_state, effect_of

#: By the conventions of Gymnasium, its GoalEnv and Rigline, these change nothing. So they are
#: spared the digests, which matters for those that a trainer calls at every gradient step.
_READ_ONLY = {
    "action_masks",
    "compute_reward",
    "compute_terminated",
    "compute_truncated",
    "render",
    "state_view",
    "valid_actions",
}
#: The server keeps account of each episode, so these must go through it.
_RESERVED = {"reset", "step", "close"}


def use_member(
    copies: Copies, message: worker_pb.MemberRequest, heartbeat: Heartbeat
) -> worker_pb.MemberOutcomes:
    request, reply = message.request, worker_pb.MemberOutcomes()
    values = request.values_json[:] or [""]
    has_shared_change = False
    for row, lane in enumerate(request.lanes):
        heartbeat.beat_if_due()
        outcome = reply.outcomes.add()
        use = _Use(copies, lane, request.name, message.is_trusted, outcome, has_shared_change)
        try:
            use.run(request.use, values[row % len(values)])
        except RiglineError as error:
            outcome.result.error.CopyFrom(pb.Error(code=error.code, message=printable(str(error))))
        except BaseException:
            cause = printable(f'"{request.name}" failed. {traceback.format_exc()}')
            outcome.result.error.CopyFrom(pb.Error(code="fault", message=cause))
        has_shared_change |= outcome.is_shared
    return reply


class _Use:
    """One use of one lane's member. An exception from the member leaves the copy in place."""

    def __init__(
        self,
        copies: Copies,
        lane: int,
        name: str,
        is_trusted: bool,
        outcome: worker_pb.MemberOutcome,
        follows_shared_change: bool,
    ) -> None:
        self._copies, self._lane, self._name = copies, lane, name
        self._is_trusted, self._outcome = is_trusted, outcome
        # An earlier lane's call may already have made the change that this one would.
        self._follows_shared_change = follows_shared_change

    def run(self, use: int, text: str) -> None:
        if self._name in _RESERVED and use != pb.MemberUse.MEMBER_USE_HAS:
            raise invalid(f'Call "{self._name}" on the vector environment itself, not as a member.')
        self._outcome.was_discarded = True
        self._env = self._copies.enter_or_build(self._lane)
        self._outcome.was_discarded = False
        if use == pb.MemberUse.MEMBER_USE_SET:
            self._set(text)
            return
        # A property must not use up the episode's random numbers.
        self._copies.enter(self._lane, only_looks=True)
        try:
            member = get_member(self._env, self._name)
        except AttributeError as error:
            if use == pb.MemberUse.MEMBER_USE_HAS:
                self._answer(False)
                return
            problem = f'The environment has no member "{self._name}"'
            raise RiglineError("not_found", f"{problem}: {error}") from None
        if use == pb.MemberUse.MEMBER_USE_HAS:
            self._answer(True)
        elif not callable(member):
            self._answer(member)
        elif use != pb.MemberUse.MEMBER_USE_GET:
            self._answer(self._call(member, text))

    def _answer(self, value: Any) -> None:
        self._outcome.result.value_json = dumps_typed(value)

    def _set(self, text: str) -> None:
        value = self._read(loads_from_client, text)
        spaces = _spaces_of(self._env)
        set_member(self._env, self._name, value, self._is_trusted)
        self._note_change(spaces)

    def _call(self, method: Any, text: str) -> Any:
        args, kwargs = self._read(read_arguments, text)
        if self._name in _READ_ONLY:
            return method(*args, **kwargs)
        self._copies.enter(self._lane)
        spaces, before = _spaces_of(self._env), digest_state(self._env, method)
        is_for_its_effect = False
        try:
            value = method(*args, **kwargs)
            # Its effect may lie where no digest can see, as in a native simulator.
            is_for_its_effect = value is None
            return value
        finally:
            after = digest_state(self._env, method)
            self._outcome.effect = effect_of(before, after)
            self._outcome.is_shared = changes_shared_state(before, after)
            if self._outcome.effect or is_for_its_effect or self._follows_shared_change:
                self._note_change(spaces)

    def _read(self, read: Callable[[str, bool], Any], text: str) -> Any:
        try:
            return read(text, self._is_trusted)
        except RiglineError:
            raise
        except Exception as error:
            raise invalid(f'What was sent to "{self._name}" cannot be read: {error!r}') from None

    def _note_change(self, spaces: list[Any]) -> None:
        copies, outcome = self._copies, self._outcome
        if _spaces_of(self._env) != spaces:
            copies.discard(self._lane)
            outcome.was_discarded = True
            raise invalid(
                f'"{self._name}" changed the environment\'s spaces, which are fixed while it is '
                "open. The change was undone, and the lane's episode is lost. Open another "
                "environment with env_kwargs= instead."
            )
        copies.drop_spares(self._lane)
        outcome.result.is_change = True
        outcome.result.after_reset = copies.was_reset(self._lane)
        if outcome.result.after_reset and copies.masks.has_method:
            # A change that is meant for the next episode may not fit this one.
            outcome.action_mask = copies.masks.read(self._env, {}, has_ended=True)


def _spaces_of(env: Any) -> list[Any]:
    spaces = (getattr(env, name, None) for name in ("observation_space", "action_space"))
    try:
        return [None if space is None else encode_space(space) for space in spaces]
    except ValueError:
        return []
