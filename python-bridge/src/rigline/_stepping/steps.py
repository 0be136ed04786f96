"""Decodes the response to a reset or a step. Every kind of environment and adapter uses this."""

from collections.abc import Callable, Sequence
from functools import partial
from struct import Struct
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Space

from rigline._stepping.facts import Facts, collect_facts, has_facts, row_array
from rigline._stepping.fast_path.info_columns import with_tables
from rigline._stepping.infos import batch_infos
from rigline._wire.batches import Layout
from rigline._wire.fast_path.info_tables import Table
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads
from rigline._wire.tensors import Array

Info: TypeAlias = dict[str, Any]
#: A batch's observations, rewards, terminations and truncations.
Transition: TypeAlias = tuple[Any, Array, Array, Array]
#: Batches the infos of some lanes as Gymnasium does, where the first lane chooses each dtype.
GymnasiumBatcher: TypeAlias = Callable[[dict[int, Info]], Info]

_FLOAT64, _BOOL = np.dtype("<f8"), np.dtype(bool)
_ONE_REWARD = Struct("<d")


class StepDecoder:
    """Reads a `pb.Steps`, which has a row for each lane that its request named.

    With `same_step`, a row whose episode ended already holds the start of the next episode. The
    last observation and info of the episode that ended are its "finals".
    """

    def __init__(self, observation_space: Space[Any], *, same_step: bool, unpickle: bool) -> None:
        self.layout = Layout(observation_space)
        self._same_step = same_step
        self._unpickle = unpickle

    def arrays(self, steps: pb.Steps, rows: int) -> Transition:
        return (
            self.layout.read(steps.observations, rows),
            np.frombuffer(steps.rewards, _FLOAT64).copy(),
            np.frombuffer(steps.terminated, _BOOL).copy(),
            np.frombuffer(steps.truncated, _BOOL).copy(),
        )

    def single(self, steps: pb.Steps) -> tuple[Any, float, bool, bool, Info]:
        """The only row, as `gymnasium.Env.step` returns it."""
        (info,), finals = self.row_infos(steps, 1)
        if finals:
            info["final_obs"], info["final_info"] = finals[0]
        (observation,) = self.layout.read_rows(steps.observations, 1)
        (reward,) = _ONE_REWARD.unpack(steps.rewards)
        return observation, reward, any(steps.terminated), any(steps.truncated), info

    def row_infos(
        self, steps: pb.Steps, rows: int
    ) -> tuple[list[Info], dict[int, tuple[Any, Info]]]:
        """Each row's info with its own types, and the finals by row."""
        infos = self._read_infos(steps.infos, rows)
        for table in steps.info_tables:
            for row, info in Table(table, None).by_row().items():
                infos[row] = info
        if not has_facts(steps):
            return infos, {}
        facts, final_facts = self._facts(steps, rows, None)
        facts.attach_to_rows(enumerate(infos))
        if final_facts is facts:
            return infos, {}
        ended = steps.ends.rows[:]
        observations = self.layout.read_rows(steps.ends.final_observations, len(ended))
        final_infos = self._read_infos(steps.ends.final_infos, len(ended))
        final_facts.attach_to_rows(zip(ended, final_infos, strict=True))
        return infos, dict(zip(ended, zip(observations, final_infos, strict=True), strict=True))

    def batched_infos(
        self,
        steps: pb.Steps,
        size: int,
        lanes: Array | None = None,
        batcher: GymnasiumBatcher | None = None,
    ) -> Info:
        """A vector environment's infos, as arrays of `size`. `lanes` places the rows in them."""
        infos = self._batch(steps.infos, steps.info_tables, size, lanes, batcher)
        facts, final_facts = self._facts(steps, size, lanes)
        if final_facts is not facts:
            ends = steps.ends
            ended = row_array(ends.rows)
            observations = self.layout.read_rows(ends.final_observations, len(ended))
            final_obs, mask = np.empty(size, object), np.zeros(size, bool)
            final_obs[ended], mask[ended] = np.fromiter(observations, object, len(ended)), True
            infos["final_obs"], infos["_final_obs"] = final_obs, mask
            infos["final_info"] = self._batch(ends.final_infos, (), size, ended, batcher)
            infos["_final_info"] = mask.copy()
            final_facts.attach(infos["final_info"])
        facts.attach(infos)
        return infos

    def _facts(self, steps: pb.Steps, size: int, lanes: Array | None) -> tuple[Facts, Facts]:
        """The facts for the infos and for the final infos. With no finals, they are one object."""
        facts = Facts(size, lanes)
        final_facts = Facts(size) if self._same_step and steps.ends.rows else facts
        collect_facts(steps, facts, final_facts)
        if steps.HasField("starts") and (replayed := steps.starts.stage_observations):
            batches = {
                each.row: self.layout.read(each.observations, each.length) for each in replayed
            }
            facts.add_notes("stage_observations", batches)
        return facts, final_facts

    def _read_infos(self, texts: Sequence[str], rows: int) -> list[Info]:
        unpickle = self._unpickle
        return [loads(text, unpickle=unpickle) if text else {} for text in texts[:] or [""] * rows]

    def _batch(
        self,
        texts: Sequence[str],
        tables: Sequence[pb.InfoTable],
        size: int,
        lanes: Array | None,
        batcher: GymnasiumBatcher | None,
    ) -> Info:
        if not texts and not tables:
            return {}
        by_lane = {
            row if lanes is None else int(lanes[row]): loads(text, unpickle=self._unpickle)
            for row, text in enumerate(texts[:])
            if text
        }
        batch = batcher or partial(batch_infos, size)
        if not tables:
            return batch(by_lane)
        decoded = [Table(table, lanes) for table in tables]
        return with_tables(size, by_lane, decoded, batch, boxes_bools=batcher is not None)
