"""What a worker needs for episodes whose parameters differ."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

# Building can cost more than an episode, but each copy that is kept holds memory.
_MAX_SPARES_PER_LANE = 4
_MAX_GOOD_OPTIONS = 1024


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
    """Notices a reset that replaces the environment's spaces, or changes them in place."""

    def __init__(self, first: Any) -> None:
        self._declared = deepcopy(_spaces_of(first))
        # Comparing spaces is slow, so each lane's last good ones are known by identity.
        self._checked: dict[tuple[int, str], Any] = {}
        self._good_options: set[str] = set()

    def check(self, lane: int, env: Any, options: str) -> None:
        for what, space in _spaces_of(env).items():
            is_known = options in self._good_options and space is self._checked.get((lane, what))
            if not is_known and space != self._declared[what]:
                raise ValueError(
                    f"The {what} space became {space}, and was {self._declared[what]}. One policy "
                    "plays every value, so a parameter may not change the spaces."
                )
            self._checked[lane, what] = space
        if len(self._good_options) < _MAX_GOOD_OPTIONS:
            self._good_options.add(options)


def _spaces_of(env: Any) -> dict[str, Any]:
    return {what: getattr(env, f"{what}_space", None) for what in ("observation", "action")}
