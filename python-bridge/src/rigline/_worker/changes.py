"""Changes to a copy through its members, and how a lane's next copy repeats them."""

from contextlib import suppress
from typing import Any

from rigline._wire.messages import worker_pb
from rigline._wire.tagged_json import loads, loads_from_client
from rigline._worker.heartbeat import Heartbeat
from rigline.environment import AgentEnvironment


def get_member(env: Any, name: str) -> Any:
    return env.get_wrapper_attr(name) if hasattr(env, "get_wrapper_attr") else getattr(env, name)


def set_member(env: Any, name: str, value: Any, is_trusted: bool) -> None:
    if not is_trusted:
        with suppress(AttributeError):
            if callable(get_member(env, name)):
                raise TypeError(f"{name} is a method, which only a private server can replace.")
    if hasattr(env, "set_wrapper_attr"):
        env.set_wrapper_attr(name, value)
    else:
        setattr(env, name, value)


def read_arguments(text: str, is_trusted: bool) -> tuple[list[Any], dict[str, Any]]:
    given = loads_from_client(text or "{}", is_trusted)
    return list(given.get("args", ())), dict(given.get("kwargs", {}))


class ChangeLogs:
    """The server's record of each lane's changes, as it last sent it."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._changes: dict[int, list[worker_pb.LoggedChange]] = {}
        self._incomplete: set[int] = set()

    def update(self, request: worker_pb.ChangeLogs) -> None:
        for update in request.updates:
            self._changes.setdefault(update.lane, [])[update.kept :] = update.added
            if not update.is_complete:
                self._incomplete.add(update.lane)

    def repeat(self, lane: int, env: Any, options: str) -> bool:
        """Repeats the lane's changes on a new copy, and says whether that needed a reset."""
        if lane in self._incomplete:
            raise RuntimeError(
                "This lane needs a new copy of the environment, but more calls changed the old one "
                "than Rigline keeps. Open the environment again. For a value that changes at every "
                "step, use set_attr, of which only the latest is kept."
            )
        was_reset = False
        for logged in self._changes.get(lane, ()):
            self._heartbeat.beat_if_due()
            try:
                if logged.change.after_reset and not was_reset:
                    _reset(env, loads(options) if options else None)
                    was_reset = True
                _repeat(env, logged)
            except Exception as error:
                raise RuntimeError(
                    f'The change through "{logged.change.name}" cannot be repeated on a new copy '
                    f"of the environment: {error}"
                ) from error
        return was_reset


def _repeat(env: Any, logged: worker_pb.LoggedChange) -> None:
    change, is_trusted = logged.change, logged.is_trusted
    if not change.is_call:
        set_member(env, change.name, loads_from_client(change.value_json, is_trusted), is_trusted)
        return
    args, kwargs = read_arguments(change.value_json, is_trusted)
    with suppress(*[Exception] if change.raised else []):
        get_member(env, change.name)(*args, **kwargs)


def _reset(env: Any, options: Any) -> None:
    if isinstance(env, AgentEnvironment):
        task = next(iter(env.tasks or ()), None)
        env.reset(0, task if task is None or isinstance(task, str) else task.id, options or {})
    else:
        env.reset(seed=0, options=options)
