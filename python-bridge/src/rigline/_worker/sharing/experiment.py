"""Plays a few short episodes on one copy: alone, and then with other copies played beside it.

Only what is the same in every play alone counts. So clocks, counters, caches and generators that
ignore the seed are not taken for shared state.
"""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from time import monotonic, process_time
from typing import Any

from rigline._worker import generators
from rigline._worker.introspection import declared_own_process
from rigline._worker.results import printable
from rigline._worker.sharing.child import MAX_PLAY_SECONDS, Child
from rigline._worker.sharing.markers import emptied_variable
from rigline._worker.sharing.players import Player, player_of

_MIN_EPISODES, _MAX_EPISODES = 3, 12
_MIN_EPISODE_STEPS, _MAX_EPISODE_STEPS = 8, 50
MAX_STEPS = 200
#: Past this much CPU time for one play of all the episodes, only the minimum is played.
_CPU_SECONDS = 0.03
#: Past this much time of any kind, the episodes are fewer and shorter still.
_PASS_SECONDS = 0.25
_SLOW_EPISODES, _SLOW_EPISODE_STEPS = 2, 3
_EPISODES_WITH_VARIABLES = 6
_NEIGHBOURS = 3
#: A constructor that takes longer than this builds only one neighbour.
_SLOW_BUILD_SECONDS = 2
#: How often a difference must come back. A fair coin does so about once in ten million times.
_CONFIRMATIONS = 10
_CONFIRMATION_SECONDS = MAX_PLAY_SECONDS / 5
#: The step under which a copy's variables are recorded, at the end of an episode.
_VARIABLES = -1

#: Values by episode, step and path.
Record = dict[tuple[int, int, str], Any]


@dataclass(frozen=True)
class Finding:
    #: What shows that copies share state.
    shared: str = ""
    #: Why the probe could not tell.
    untested: str = ""
    #: If set, `shared` holds only if another process gives the same signature.
    signature: int | None = None
    drew_while_building: bool = False
    #: Whether those draws change its episodes. None if they may, but each copy needs the same ones.
    draws_matter: bool | None = False
    #: Copies that were built from the same random numbers would be no more alike, or would clash.
    needs_entropy: bool = False


@dataclass
class Script:
    seed: int
    actions: list[Any] = field(default_factory=list)


def experiment(build: Callable[[], Any], max_steps: int | None, child: Child) -> Finding:
    """Runs in the probe's own process, so it closes nothing."""

    def build_player() -> Player:
        child.calling("build")
        return player_of(build(), child)

    began = monotonic()
    try:
        first = build_player()
    except BaseException as error:
        child.stop(f"its constructor raised {_shown(error)}")
    is_slow_to_build = monotonic() - began > _SLOW_BUILD_SECONDS
    child.drew_while_building = has_drawn = generators.current().was_used()
    declared = declared_own_process(first.env)
    if declared and not has_drawn:
        return Finding()

    scripts, is_slow = write_scripts(first, max_steps or MAX_STEPS, child)
    alone = play(first, scripts)
    again = play(first, scripts)
    replays = _outcomes(alone) == _outcomes(again)
    finding = Finding(
        drew_while_building=has_drawn, needs_entropy=child.wrote_while_building or not replays
    )
    if declared:
        return finding

    try:
        neighbour_count = 1 if is_slow or is_slow_to_build else _NEIGHBOURS
        neighbours = [build_player() for _ in range(neighbour_count)]
    except BaseException as error:
        return replace(finding, shared=f"a second copy's constructor raised {_shown(error)}")
    unstable = differences(alone, again)
    if path := _disturbed_path(first, neighbours, scripts, alone, unstable):
        return replace(finding, shared=f"`{path:.200}` changes when another copy is played")
    later = [_outcomes(play(player, scripts)) for player in (first, neighbours[-1])]
    if replays and any(each != _outcomes(alone) for each in later):
        signature = hash(tuple(tuple(each.items()) for each in (_outcomes(alone), *later)))
        why = "its episodes depend on how many copies have been built"
        return replace(finding, shared=why, signature=signature)
    reset_other = partial(neighbours[0].reset, scripts[0].seed)
    if declared is None and (name := emptied_variable(first.roots(), reset_other)):
        return replace(finding, shared=f"each reset empties `{name:.200}`, which all copies use")
    return finding


def write_scripts(player: Player, max_steps: int, child: Child) -> tuple[list[Script], bool]:
    """Chooses the episodes' actions, skipping any that raise, and says if time ran out."""
    scripts: list[Script] = []
    chance, failure, began, deadline = random.Random(0), "", process_time(), math.inf
    for index in range(_MAX_EPISODES):
        is_spent = index >= _MIN_EPISODES and process_time() > began + _CPU_SECONDS
        is_late = index >= _SLOW_EPISODES and monotonic() > deadline
        if (child.steps and (is_spent or is_late)) or child.steps == max_steps:
            break
        # Repeating one action moves a shared total further than random actions do.
        position = (0.0, 1.0)[index] if index < 2 else chance.random() if index % 2 else None
        script, until = Script(index), process_time() + _CPU_SECONDS / _MIN_EPISODES
        try:
            player.reset(script.seed)
            scripts.append(script)
            for step in range(min(_MAX_EPISODE_STEPS, max_steps - child.steps)):
                is_spent = step >= _MIN_EPISODE_STEPS and process_time() > until
                is_late = step >= _SLOW_EPISODE_STEPS and monotonic() > deadline
                if player.has_ended or is_spent or is_late:
                    break
                action = player.choose(chance, position)
                player.step(action)
                script.actions.append(action)
                child.steps += 1
                # The time runs from here, since the first calls may load what later ones use.
                deadline = min(deadline, monotonic() + _PASS_SECONDS)
        except BaseException as error:
            failure = _shown(error)
    if not child.steps:
        child.stop(f"every episode raised an exception, such as {failure}")
    # From here on, a crash or a hang is not the fault of an action.
    child.steps = 0
    return scripts, monotonic() > deadline


def _disturbed_path(
    first: Player,
    neighbours: list[Player],
    scripts: list[Script],
    alone: Record,
    unstable: set[Any],
) -> str | None:
    """Finds a value that never varies when the copy is alone, but always differs with others."""
    # Neighbours in step with the copy add to its sums, and those out of step overwrite its start.
    for stride in (1, 0):
        crowded = partial(play, first, scripts, neighbours, stride)
        suspects = differences(alone, crowded()) - unstable
        until = monotonic() + _CONFIRMATION_SECONDS
        for _ in range(_CONFIRMATIONS):
            if suspects:
                suspects -= differences(alone, play(first, scripts))
            if not suspects or monotonic() > until:
                break
            suspects &= differences(alone, crowded())
        if suspects:
            return min(suspects, key=lambda key: (key[1] != _VARIABLES, len(key[2]), key))[2]
    return None


def play(
    player: Player, scripts: list[Script], neighbours: list[Player] | None = None, stride: int = 0
) -> Record:
    record: Record = {}
    for index, script in enumerate(scripts):
        crowd = [
            _moves(neighbour, scripts[(index + stride * place) % len(scripts)])
            for place, neighbour in enumerate(neighbours or (), start=1)
        ]
        moments = []
        try:
            player.reset(script.seed)
            moments.append(player.results())
            _advance(crowd)
            for action in script.actions:
                if player.has_ended:
                    break
                _advance(crowd)
                player.step(action)
                moments.append(player.results())
            # Shared variables may be harmless, which their author can say with own_process = False.
            if index < _EPISODES_WITH_VARIABLES and declared_own_process(player.env) is None:
                variables = player.variables().items()
                record.update(((index, _VARIABLES, path), value) for path, value in variables)
            moments.append(player.verdict())
        except BaseException as error:
            moments.append({"the exception that it raises": type(error).__name__})
        for step, fields in enumerate(moments):
            record.update(((index, step, path), value) for path, value in fields.items())
    return record


def _moves(player: Player, script: Script) -> Iterator[None]:
    """Plays the script again and again, one call at a time. Its own exceptions do not matter."""
    calls = [partial(player.step, action) for action in script.actions]
    for position, call in cycle(enumerate([partial(player.reset, script.seed), *calls])):
        if position == 0 or not player.has_ended:
            with suppress(BaseException):
                call()
            yield


def _advance(crowd: list[Iterator[None]]) -> None:
    for moves in crowd:
        next(moves)


def differences(one: Record, other: Record) -> set[tuple[int, int, str]]:
    return {key for key, _ in one.items() ^ other.items()}


def _outcomes(record: Record) -> Record:
    """Keeps the values that must be the same in a replay. Infos may hold timings."""
    return {
        key: value
        for key, value in record.items()
        if key[1] != _VARIABLES and not key[2].startswith("info")
    }


def _shown(error: BaseException) -> str:
    return printable(f"{error!r:.200}")
