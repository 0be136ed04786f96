"""What a worker needs for episodes whose parameters differ."""

from dataclasses import dataclass
from typing import Any

# Building can cost more than an episode, but each copy that is kept holds memory.
_MAX_SPARES_PER_LANE = 4


@dataclass
class Spare:
    """A copy that waits for its lane's next episode with the same constructor arguments."""

    env: Any
    built_for: int | None
    snapshots: Any


class SpareCopies:
    """A lane never gets another's copy, so its episodes do not depend on its neighbours."""

    def __init__(self) -> None:
        self._by_lane: dict[int, dict[str, Spare]] = {}

    def swap(
        self, lane: int, old_kwargs: str, old: Spare | None, kwargs: str
    ) -> tuple[Spare | None, Spare | None]:
        """Keeps `old`. Returns the copy for `kwargs`, and one to close, where there are such."""
        spares = self._by_lane.setdefault(lane, {})
        wanted = spares.pop(kwargs, None)
        if old is not None:
            spares[old_kwargs] = old
        is_over = len(spares) > _MAX_SPARES_PER_LANE
        return wanted, spares.pop(next(iter(spares))) if is_over else None

    def would_grow(self, lane: int, kwargs: str) -> bool:
        spares = self._by_lane.get(lane, {})
        return kwargs not in spares and len(spares) < _MAX_SPARES_PER_LANE

    def take(self, lane: int) -> list[Any]:
        return [spare.env for spare in self._by_lane.pop(lane, {}).values()]

    def drain(self) -> list[Any]:
        by_lane, self._by_lane = self._by_lane, {}
        return [spare.env for spares in by_lane.values() for spare in spares.values()]


class SpaceCheck:
    """Notices a reset that replaces the environment's spaces."""

    def __init__(self, first: Any) -> None:
        self._declared = _spaces_of(first)
        # Comparing spaces is slow, so each lane's last good ones are known by identity.
        self._checked: dict[tuple[int, str], Any] = {}

    def check(self, lane: int, env: Any) -> None:
        for what, space in _spaces_of(env).items():
            if space is not self._checked.get((lane, what)) and space != self._declared[what]:
                raise ValueError(
                    f"The {what} space became {space}, and was {self._declared[what]}. One policy "
                    "plays every value, so a parameter may not change the spaces."
                )
            self._checked[lane, what] = space


def _spaces_of(env: Any) -> dict[str, Any]:
    return {what: getattr(env, f"{what}_space", None) for what in ("observation", "action")}
