"""The changes that a stream has made through members, for the stream that takes over from it."""

from collections.abc import Sequence

from rigline._wire.messages import pb

# The server keeps as many for each lane.
_MAX_CHANGES = 10_000


class MemberChanges:
    def __init__(self, count: int) -> None:
        self._count = count
        self._changes: list[pb.MemberChange] = []
        self._is_complete = True

    def add(self, request: pb.UseMember, results: Sequence[pb.MemberResult]) -> None:
        values, is_call = request.values_json[:], request.use != pb.MemberUse.MEMBER_USE_SET
        lanes = request.lanes[:] or range(self._count)
        groups: dict[tuple[str, bool, bool], list[int]] = {}
        for row, (lane, result) in enumerate(zip(lanes, results, strict=True)):
            if result.is_change and self._is_complete:
                key = values[row % len(values)], result.after_reset, result.HasField("error")
                groups.setdefault(key, []).append(lane)
        if not is_call:
            self._drop_assignments(
                request.name, {lane for some in groups.values() for lane in some}
            )
        for (value, after_reset, raised), some in groups.items():
            change = pb.MemberChange(lanes=some, name=request.name, value_json=value)
            change.is_call, change.after_reset, change.raised = is_call, after_reset, raised
            self._changes.append(change)
        if len(self._changes) > _MAX_CHANGES * self._count:
            self._changes, self._is_complete = [], False

    def write(self, resume: pb.Resume) -> None:
        resume.changes.extend(self._changes)
        resume.lacks_changes = not self._is_complete

    def _drop_assignments(self, name: str, lanes: set[int]) -> None:
        """An assignment replaces an earlier one, unless a call in between may have read that."""
        for index in reversed(range(len(self._changes))):
            change = self._changes[index]
            if not lanes:
                return
            if change.is_call or change.name == name:
                others = [lane for lane in change.lanes if lane not in lanes]
                lanes = lanes.difference(change.lanes)
                if not change.is_call:
                    change.lanes[:] = others
                    if not others:
                        del self._changes[index]
