"""Joins the workers' notes on a step into the fields of a `pb.Steps`."""

import struct
from collections.abc import Sequence

import numpy as np

from rigline._wire.messages import pb
from rigline._wire.shared_arrays import Notes, Row, read_notes

_SEED_BYTES = 8
_WON = pb.Outcome.OUTCOME_SUCCESS
_LISTED_FACTS = ("epochs", "wrapper_sets", "tasks", "hook_seeds", "parameters")
_NOTHING = pb.Steps()


def read_extras(
    memories: Sequence[memoryview],
    count: int,
    lease: pb.Lease,
    columns: Sequence[pb.Column],
) -> tuple[pb.Steps, dict[int, list[str]]]:
    """All of a step but its arrays, as a message that must not be changed, and its columns of text.

    `columns` describe the observations, and are kept up to date.
    """
    found = [notes for memory in memories if (notes := read_notes(memory))]
    if not found:
        return _NOTHING, {}
    notes, steps = _join(found), pb.Steps()
    for index in notes.numpy_scalars:
        columns[index].numpy_scalars = True
    if notes.ends:
        _write_ends(steps.ends, notes, columns)
    if notes.starts and (handed_out := lease.starts).rows:
        _write_starts(steps.starts, sorted(notes.starts), handed_out)
    if notes.starts and (replayed := lease.replayed_steps):
        skipped = lease.skipped_steps
        steps.replayed_steps = sum([replayed[number] for _, number in notes.starts])
        steps.skipped_steps = sum([skipped[number] for _, number in notes.starts])
    if notes.tables:
        _write_tables(steps, notes)
    if notes.infos:
        steps.infos.extend([notes.infos.get(lane, "") for lane in range(count)])
    if notes.masks:
        allows_all = b"\1" * len(next(iter(notes.masks.values())))
        steps.action_masks = b"".join(notes.masks.get(lane, allows_all) for lane in range(count))
    texts = {index: [each[lane] for lane in range(count)] for index, each in notes.texts.items()}
    return steps, texts


def _join(found: list[Notes]) -> Notes:
    joined = found[0]
    for ends, starts, tables, numpy_scalars, infos, masks, finals, texts in found[1:]:
        joined.ends.extend(ends)
        joined.starts.extend(starts)
        joined.tables.extend(tables)
        joined.numpy_scalars.extend(numpy_scalars)
        joined.infos.update(infos)
        joined.masks.update(masks)
        joined.finals.update(finals)
        for index, column in texts.items():
            joined.texts[index].update(column)
    return joined


def _write_ends(ends: pb.EpisodeEnds, notes: Notes, columns: Sequence[pb.Column]) -> None:
    lanes, outcomes, returns = zip(*sorted(notes.ends), strict=True)
    floats = f"<{len(lanes)}d"
    ends.rows.extend(lanes)
    ends.outcomes = bytes(outcomes)
    ends.scores = struct.pack(floats, *[outcome == _WON for outcome in outcomes])
    ends.env_returns = struct.pack(floats, *returns)
    if notes.finals:
        rows, infos = zip(*[notes.finals[lane] for lane in lanes], strict=True)
        _write_rows(ends.final_observations, rows, columns)
        ends.final_infos.extend(infos if any(infos) else ())


def _write_rows(batch: pb.Batch, rows: Sequence[Row], columns: Sequence[pb.Column]) -> None:
    batch.columns.extend(columns)
    for column, values in zip(batch.columns, zip(*rows, strict=True), strict=True):
        if column.dtype:
            column.data = b"".join(values)
        else:
            column.texts.extend(values)


def _write_starts(
    starts: pb.EpisodeStarts, started: list[tuple[int, int]], handed_out: pb.EpisodeStarts
) -> None:
    lanes, numbers = zip(*started, strict=True)
    seeds, seeded = handed_out.seeds, handed_out.seeded
    starts.rows.extend(lanes)
    starts.seeds = b"".join([seeds[_SEED_BYTES * n : _SEED_BYTES * (n + 1)] for n in numbers])
    starts.seeded = bytes([seeded[number] for number in numbers])
    for name in _LISTED_FACTS:
        if values := getattr(handed_out, name):
            getattr(starts, name).extend([values[number] for number in numbers])


def _write_tables(steps: pb.Steps, notes: Notes) -> None:
    """Tables with the same fields become one, whose rows rise."""
    by_fields: dict[str, tuple[list[int], bytes]] = {}
    for fields, lanes, records in notes.tables:
        earlier_lanes, earlier_records = by_fields.get(fields, ([], b""))
        by_fields[fields] = earlier_lanes + lanes, earlier_records + records
    for fields, (lanes, records) in by_fields.items():
        rows = np.ndarray((len(lanes), len(records) // len(lanes)), np.uint8, records)
        in_order = rows.take(np.array(lanes).argsort(), 0).tobytes()
        steps.info_tables.add(rows=sorted(lanes), fields_json=fields, records=in_order)
