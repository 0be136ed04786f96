"""The messages of trainers that play their own episodes."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

from rigline._arguments import checked_seed, integer, text
from rigline._client.direct_observe import DirectObserver
from rigline._client.parameters import read_parameters
from rigline._connection.transport import Transport
from rigline._errors import invalid
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.space_codec import decode_space
from rigline._wire.tagged_json import loads

_DRAWS_IN_A_CALL = 8192


@dataclass(frozen=True)
class Draw:
    """The start of an episode that the trainer plays itself. Get one from `Curriculum.draw`.

    Attributes:
        id: Text that stands for the draw in `grade` and `observe`, in any process and at any time.
        task: The task's id, or None if the environment does not name its tasks.
        seed: The seed that the environment was reset with.
        parameters: The values of the curriculum's parameters, which is empty if it has none.
        observation: The first observation. It does not hold the prefix.
        prefix: The first part of a solution, or "". Start each reply with it, or put it in the
            prompt, and leave it out of the loss.
        epoch: The epoch that it was drawn in.
        wrappers: Its lesson's wrapper set, as `Client.make` takes it.
    """

    id: str
    task: str | None
    seed: int
    parameters: dict[str, Any]
    observation: Any
    prefix: str
    epoch: int
    wrappers: list[dict[str, Any]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Draw) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)


DrawLike: TypeAlias = Draw | str


def draw(
    transport: Transport, name: str, count: int | None, seed: int | None, groups: Any
) -> list[Draw]:
    if groups is not None:
        if count is not None or seed is not None:
            raise invalid("groups= decides the draws, so give no count and no seed with it.")
        keys = [text("A group's key", key) for key in _listed("group keys", groups)]
        request = pb.DrawRequest(curriculum=name, groups=keys)
        return _read_draws(transport.call(request, pb.DrawResponse))
    count = 1 if count is None else integer("count", count, low=0)
    seed = None if seed is None else checked_seed(seed)
    draws: list[Draw] = []
    while len(draws) < count:
        size = min(_DRAWS_IN_A_CALL, count - len(draws))
        request = pb.DrawRequest(curriculum=name, count=size, seed=seed, skip=len(draws))
        draws += _read_draws(transport.call(request, pb.DrawResponse))
    return draws


def _read_draws(response: pb.DrawResponse) -> list[Draw]:
    layout = Layout(decode_space(response.observation_space))
    observations = layout.read_rows(response.observations, len(response.draws))
    wrappers = [loads(each.wrappers_json) for each in response.wrapper_sets]
    values = [read_parameters(each.parameters_json) or {} for each in response.wrapper_sets]
    return [
        Draw(
            id=each.id,
            task=each.task or None,
            seed=each.seed,
            parameters=dict(values[each.wrapper_set]),
            observation=observation,
            prefix=each.prefix,
            epoch=each.epoch,
            wrappers=list(wrappers[each.wrapper_set]),
        )
        for each, observation in zip(response.draws, observations, strict=True)
    ]


def grade(transport: Transport, name: str, draws: Any, replies: Any) -> Any:
    request = pb.GradeRequest(curriculum=name)
    for draw_id, group in _groups(draws, "replies", replies):
        request.groups.add(draw=draw_id, replies=map(_reply, _listed("replies", group)))
    scores = iter(transport.call(request, pb.GradeResponse).scores)
    by_draw = [list(islice(scores, len(group.replies))) for group in request.groups]
    return by_draw[0] if isinstance(draws, Draw | str) else by_draw


def observe(observer: DirectObserver, name: str, draws: Any, rewards: Any) -> None:
    request = pb.LanesRequest()
    request.observe.curriculum = name
    for draw_id, given in _groups(draws, "rewards", rewards):
        group = _plain(given)
        listed = [group] if isinstance(group, numbers.Real) else _listed("rewards", group)
        request.observe.groups.add(draw=draw_id, rewards=map(_reward, listed))
    observer.send(request)


def _groups(draws: Any, name: str, groups: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(draws, Draw | str):
        return [(_id_of(draws), groups)]
    ids = [_id_of(each) for each in _listed("draws", draws)]
    listed = _listed(name, groups)
    if len(listed) != len(ids):
        raise invalid(
            f"There are {len(ids)} draws, so {name} needs {len(ids)} lists, one for each, "
            f"but it has {len(listed)} items."
        )
    return zip(ids, listed, strict=True)


def _id_of(draw: Any) -> str:
    if isinstance(draw, Draw):
        return draw.id
    if isinstance(draw, str):
        return draw
    raise invalid(f"Expected a draw from Curriculum.draw, or its id, got {draw!r:.200}.")


def _plain(value: Any) -> Any:
    """NumPy's arrays and scalars, and PyTorch's tensors, as Python's lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _listed(name: str, items: Any) -> list[Any]:
    items = _plain(items)
    if type(items) is list:
        return items
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise invalid(f"Expected a list of {name}, got {items!r:.200}.")
    return list(items)


def _reply(reply: Any) -> str:
    if not isinstance(reply, str):
        raise invalid(f"A reply must be a string, got {reply!r:.200}. Decode its tokens first.")
    # A model that stops within a character can leave half of a surrogate pair.
    return reply if reply.isascii() else reply.encode(errors="replace").decode()


def _reward(reward: Any) -> float:
    if type(reward) in (float, int, bool):
        return float(reward)
    if not isinstance(_plain(reward), numbers.Real):
        raise invalid(f"A reward must be a number from 0 to 1, got {reward!r:.200}.")
    return float(reward)
