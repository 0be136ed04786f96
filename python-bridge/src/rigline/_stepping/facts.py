"""`info["rigline"]`, batched with masks as `VectorEnv._add_info` would.

Episodes start and end on nearly every step of a wide batch, so this works on
whole arrays. Only rare facts are handled row by row.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from rigline._stepping.infos import batch_infos
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads
from rigline._wire.tensors import Array

_FAILURE, _SUCCESS, _FAULT = 1, 2, 3
# Tables for `bytes.translate`, which turn Outcomes into bools.
_IS_WON = bytes(code == _SUCCESS for code in range(256))
_IS_JUDGED = bytes(code in (_FAILURE, _SUCCESS) for code in range(256))
_IS_NOT_FAULT = bytes(code != _FAULT for code in range(256))
_NOTES: dict[str, Literal["blocked", "hand_offs"]] = {"blocked": "blocked", "hand_off": "hand_offs"}
_INT64, _UINT64, _FLOAT64 = np.dtype("<i8"), np.dtype("<u8"), np.dtype("<f8")


class Facts:
    """`lanes` gives the lane of each row, where a request did not cover them all."""

    def __init__(self, count: int, lanes: Array | None = None) -> None:
        self._count = count
        self._lanes = lanes
        self._batched: dict[str, Array] = {}
        self._any: Array | None = None
        self._parameters: dict[int, dict[str, Any]] = {}

    def attach(self, infos: dict[str, Any]) -> None:
        """Adds the facts, if there are any, to a vector environment's infos."""
        if self._any is not None:
            infos["rigline"], infos["_rigline"] = self._batched, self._any
        if self._parameters:
            by_lane = {lane: {"parameters": values} for lane, values in self._parameters.items()}
            infos["rigline"] = self._batched | batch_infos(self._count, by_lane)

    def attach_to_rows(self, infos: Iterable[tuple[int, dict[str, Any]]]) -> None:
        """Adds the facts of each given row, if it has any, to that row's own info."""
        if self._any is None:
            return
        batched = self._batched
        columns = [(key, batched[key], batched["_" + key]) for key in batched if key[0] != "_"]
        for row, info in infos:
            if self._any[row]:
                info["rigline"] = {key: each.item(row) for key, each, mask in columns if mask[row]}
                if row in self._parameters:
                    info["rigline"]["parameters"] = self._parameters[row]

    def add_starts(self, starts: pb.EpisodeStarts) -> None:
        rows = row_array(starts.rows)
        facts: dict[str, Array] = {}
        if seeds := starts.seeds:
            # Every seed's top byte is below 128.
            fits_int64 = seeds[7::8].isascii()
            values = np.frombuffer(seeds, _INT64 if fits_int64 else _UINT64)
            if 0 in (seeded := starts.seeded):
                kept = np.frombuffer(seeded, bool)
                self._add(rows[kept], {"seed": values[kept]})
            else:
                facts["seed"] = values
        if epochs := starts.epochs:
            facts["epoch"] = np.array(epochs[:], _INT64)
        if wrapper_sets := starts.wrapper_sets:
            facts |= self._texts("wrapper_set", rows, wrapper_sets[:])
        if tasks := starts.tasks:
            facts |= self._texts("task", rows, tasks[:])
        if parameters := starts.parameters:
            lanes = rows if self._lanes is None else self._lanes[rows]
            self._parameters.update(zip(lanes.tolist(), map(loads, parameters), strict=True))
        if hook_seeds := starts.hook_seeds:
            values = np.array(hook_seeds[:], _INT64)
            self._add(rows[values >= 0], {"hook_seed": values[values >= 0]})
        self._add(rows, facts)

    def add_ends(self, ends: pb.EpisodeEnds) -> None:
        rows, codes = row_array(ends.rows), ends.outcomes
        won = np.frombuffer(codes.translate(_IS_WON), bool)
        scores = np.frombuffer(ends.scores, _FLOAT64)
        returns = np.frombuffer(ends.env_returns, _FLOAT64)
        facts: dict[str, Array] = {}
        if 0 not in (judged := codes.translate(_IS_JUDGED)):
            facts = {"success": won, "score": scores, "env_return": returns}
        else:
            if 1 in judged:
                kept = np.frombuffer(judged, bool)
                self._add(rows[kept], {"success": won[kept], "score": scores[kept]})
            if 1 in (unfaulted := codes.translate(_IS_NOT_FAULT)):
                kept = np.frombuffer(unfaulted, bool)
                self._add(rows[kept], {"env_return": returns[kept]})
        if legs := ends.legs:
            facts |= self._texts("legs", rows, [text and loads(text) for text in legs])
        if traces := ends.traces:
            facts |= self._texts("trace", rows, traces[:])
        self._add(rows, facts)

    def add_notes(self, key: str, notes: dict[int, Any]) -> None:
        if notes:
            self._add(row_array(list(notes)), {key: _objects(list(notes.values()))})

    def _texts(self, key: str, rows: Array, texts: list[Any]) -> dict[str, Array]:
        """Returns a fact that every row has. One that some rows lack is added here."""
        if all(texts):
            return {key: _objects(texts)}
        kept = np.array([bool(text) for text in texts])
        self._add(rows[kept], {key: _objects(texts)[kept]})
        return {}

    def _add(self, rows: Array, facts: dict[str, Array]) -> None:
        if not facts or not len(rows):
            return
        count, batched = self._count, self._batched
        lanes = rows if self._lanes is None else self._lanes[rows]
        mask = np.zeros(count, bool)
        mask[lanes] = True
        for key, values in facts.items():
            dtype = values.dtype
            # An empty array of objects holds None.
            array = np.empty(count, dtype) if dtype.hasobject else np.zeros(count, dtype)
            array[lanes] = values
            batched[key] = array
            batched["_" + key] = mask.copy()
        if self._any is None:
            self._any = mask
        else:
            self._any[lanes] = True


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def row_array(rows: Sequence[int]) -> Array:
    return np.array(rows[:], np.intp)


def has_facts(steps: pb.Steps) -> bool:
    has = steps.HasField
    return has("ends") or has("starts") or has("blocked") or has("hand_offs") or has("faults")


def collect_facts(steps: pb.Steps, current: Facts, ending: Facts) -> None:
    """Facts about an episode that ended go to `ending`, which may be `current` itself."""
    if steps.HasField("starts"):
        current.add_starts(steps.starts)
    if steps.HasField("ends"):
        ending.add_ends(steps.ends)
    for key, field in _NOTES.items():
        if steps.HasField(field):
            notes: pb.Notes = getattr(steps, field)
            texts = dict(zip(notes.rows[:], notes.texts[:], strict=True))
            if ending is not current:
                ending.add_notes(key, {r: texts.pop(r) for r in steps.ends.rows if r in texts})
            current.add_notes(key, texts)
    if steps.HasField("faults"):
        faults = steps.faults
        now: dict[int, str] = {}
        before = now if ending is current else {}
        for i, row in enumerate(faults.rows):
            (now if faults.at_start and faults.at_start[i] else before)[row] = faults.causes[i]
        current.add_notes("fault", now)
        ending.add_notes("fault", before)
