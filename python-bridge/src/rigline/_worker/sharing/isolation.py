"""Decides how an environment's lanes are kept apart: by what it declares, or else by a probe."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rigline._wire.messages import worker_pb
from rigline._worker.agents import declare
from rigline._worker.describe import describe
from rigline._worker.generators import BUILD_SEED, build_seed_for
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.introspection import declared_own_process
from rigline._worker.sharing.child import Child, Stopped, run_in_child
from rigline._worker.sharing.experiment import (
    MAX_STEPS,
    Finding,
    differences,
    experiment,
    play,
    write_scripts,
)
from rigline._worker.sharing.players import Player, player_of
from rigline.environment import AgentEnvironment

#: A probe that a crash or a hang has cut down to fewer steps than this shows too little.
_MIN_STEPS_BEFORE_A_STOP = 8

_DRAWS = "Its constructor draws from a global generator"
_ADVICE = (
    "Draw what should differ between episodes in reset, and what should not from a generator "
    "with a fixed seed."
)
#: With this many other seeds, a constructor's coin flip goes unnoticed about once in a hundred.
_OTHER_SEEDS = 7


def probe(
    build: Callable[[int | None], Any], deadlines: worker_pb.Probe, heartbeat: Heartbeat
) -> Finding:
    """Call it before this process builds any copy, so that each child starts with none."""
    finding = _find_sharing(partial(build, BUILD_SEED), deadlines, heartbeat)
    if finding.needs_entropy or not finding.drew_while_building:
        return finding
    matters = run_in_child(partial(_draws_matter, build), deadlines, heartbeat)
    return replace(finding, draws_matter=None if isinstance(matters, Stopped) else matters)


def _find_sharing(
    build: Callable[[], Any], deadlines: worker_pb.Probe, heartbeat: Heartbeat
) -> Finding:
    def run(max_steps: int | None = None) -> Finding | Stopped:
        return run_in_child(partial(experiment, build, max_steps), deadlines, heartbeat)

    max_steps = None
    result = run()
    if isinstance(result, Stopped) and result.steps >= _MIN_STEPS_BEFORE_A_STOP:
        # Some action crashes or hangs even a lone copy, so the probe stops short of it.
        result = run(max_steps := result.steps)
    if isinstance(result, Stopped):
        return Finding(
            untested=result.reason,
            drew_while_building=result.drew_while_building,
            needs_entropy=result.needs_entropy,
        )
    if result.signature is not None:
        # A difference between copies that comes from real entropy does not come back the same.
        again = run(max_steps)
        if isinstance(again, Stopped) or again.signature != result.signature:
            return replace(result, shared="")
    return result


def isolation_of(env: Any, finding: Finding) -> worker_pb.Isolation:
    declared = declared_own_process(env)
    isolation = worker_pb.Isolation(
        own_process=declared is True,
        shared="" if declared else finding.shared,
        untested=finding.untested if declared is None else "",
        builds_with_entropy=finding.needs_entropy,
        found_at=time.time(),
    )
    # A copy that needs its own process may not be able to share it with a rebuilt one.
    is_apart = declared or isolation.shared or isolation.untested
    if finding.draws_matter and not is_apart:
        isolation.builds_for_each_seed = True
        isolation.warning = f"{_DRAWS}, so a reset with a new seed builds a new copy. {_ADVICE}"
    elif finding.draws_matter is not False:
        isolation.warning = f"{_DRAWS}, and every copy gets the same numbers. {_ADVICE}"
    return isolation


def _draws_matter(build: Callable[[int | None], Any], child: Child) -> bool:
    """Whether a constructor's draws change its episodes. Stops if they change spaces or tasks."""

    def build_player(seed: int | None) -> Player:
        child.calling("build")
        return player_of(build(seed), child)

    # The first constructor may import modules, which draw too.
    scripts, _ = write_scripts(build_player(BUILD_SEED), MAX_STEPS, child)
    first, twin = build_player(BUILD_SEED), build_player(BUILD_SEED)
    expected = play(first, scripts)
    unstable = differences(expected, play(twin, scripts))
    matters = False
    for seed in range(_OTHER_SEEDS):
        other = build_player(build_seed_for(seed))
        if _declaration(other.env) != _declaration(first.env):
            child.stop("its spaces or tasks depend on them")
        matters = matters or bool(differences(expected, play(other, scripts)) - unstable)
    return matters


def _declaration(env: Any) -> Any:
    return declare(env) if isinstance(env, AgentEnvironment) else describe(env)
