"""Experiments, whose config may hold Python objects where a file's names an adapter."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from rigline._arguments import environment_ref, optional_integer, plain_json, text
from rigline._connection.stream import Stream
from rigline._connection.transport import Transport
from rigline._errors import invalid
from rigline._experiments.adapters import Answerer, read_state, state_message
from rigline._experiments.types import ExperimentResult, ExperimentRun
from rigline._fingerprint.code import code_fingerprint
from rigline._wire.messages import pb

_ENTRY_POINTS = ("act", "attempts", "load", "run", "sample", "update")


def _message(name: str, role: str, adapter: Any) -> pb.ClientAdapter:
    message = _describe(name, role, adapter)
    module = str(getattr(adapter, "__module__", "builtins"))
    parts = code_fingerprint({f"the {role}": adapter}, _ENTRY_POINTS, modules=[module])
    message.fingerprint_json = json.dumps(parts)
    return message


def _describe(name: str, role: str, adapter: Any) -> pb.ClientAdapter:
    if isinstance(adapter, type):
        raise invalid(f"The {role} is the class {adapter.__name__}. Pass an instance of it.")
    if role == "updater" and callable(getattr(adapter, "update", adapter)):
        attempts = optional_integer("attempts", getattr(adapter, "attempts", None))
        return pb.ClientAdapter(name=name, kind=role, attempts=attempts)
    if role == "agent" and hasattr(adapter, "run") and not hasattr(adapter, "load"):
        return pb.ClientAdapter(name=name, kind="runner")
    if role == "agent" and callable(getattr(adapter, "load", adapter)):
        return pb.ClientAdapter(name=name, kind=role)
    methods = "update(request)" if role == "updater" else "load(state) or run(state, trials)"
    raise invalid(
        f"An {role} must be a function or an object with {methods}, got {adapter!r:.200}."
    )


class _Adapters:
    """Takes the objects out of a config, and leaves their names."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}
        self.messages: list[pb.ClientAdapter] = []

    def named(self, method: Any) -> Any:
        if not isinstance(method, Mapping):
            return method
        return {key: self._written(key, value) for key, value in method.items()}

    def _written(self, key: str, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if key not in ("agent", "updater") or isinstance(value, str | Mapping):
            return value
        base = name = f"python:{getattr(value, '__name__', type(value).__name__)}"
        while self.objects.setdefault(name, value) is not value:
            name = f"{base}-{len(self.objects)}"
        self.messages.append(_message(name, key, value))
        return name


def run_experiment(transport: Transport, given: Mapping[str, Any]) -> ExperimentResult:
    adapters = _Adapters()
    config = adapters.named({key: value for key, value in given.items() if value is not None})
    accepts = config.pop("accept_changes", False)
    if not isinstance(accepts, bool):
        raise invalid(f"accept_changes must be True or False, got {accepts!r:.200}.")
    start = pb.RunExperimentStart(accept_changes=accepts)
    if isinstance(config.get("methods"), Mapping):
        config["methods"] = {arm: adapters.named(own) for arm, own in config["methods"].items()}
    if isinstance(config.get("splits"), Mapping):
        config["splits"] = {name: _tasks(tasks) for name, tasks in config["splits"].items()}
    if isinstance(config.get("state"), Mapping):
        start.state.CopyFrom(state_message(config.pop("state")))
    if callable(config.get("env")):
        ref = environment_ref(config["env"])
        config["env"], start.python_callable = ref.id, ref.python_callable
    start.config_json = plain_json("the experiment's config", config)
    start.adapters.extend(adapters.messages)

    from tqdm.auto import tqdm

    with (
        closing(Stream(transport, pb.RunExperimentRequest, pb.RunExperimentResponse)) as stream,
        tqdm(unit="update", leave=False, disable=None) as bar,
    ):

        def show(progress: pb.ExperimentProgress) -> None:
            bar.n, bar.total = progress.done, progress.total
            bar.set_description(f"{progress.run}: {progress.phase}")

        request = pb.RunExperimentRequest(start=start)
        result: pb.ExperimentResult = Answerer(stream, request, adapters.objects, show).result()
    runs = {run.name: _read_run(run) for run in result.runs}
    return ExperimentResult(runs, read_state(result.report))


def _tasks(tasks: Any) -> Any:
    is_span = isinstance(tasks, range) and tasks.step == 1 and len(tasks) > 1
    return f"{tasks.start}-{tasks.stop - 1}" if is_span else tasks


def _read_run(run: pb.RunResult) -> ExperimentRun:
    metrics = json.loads(run.metrics_json)
    records = [json.loads(line) for line in run.records_jsonl.split("\n") if line]
    return ExperimentRun(run.name, metrics["verdict"], metrics, records, read_state(run.state))


def serve_updates(transport: Transport, name: str, updater: Any) -> int:
    start = _message(text("name", name), "updater", updater)
    request = pb.ServeUpdatesRequest(start=start)
    with closing(Stream(transport, pb.ServeUpdatesRequest, pb.ServeUpdatesResponse)) as stream:
        return int(Answerer(stream, request, {name: updater}).result())
