"""The connection to a server, and everything that can be asked of it."""

from __future__ import annotations

import json
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gymnasium.vector import AutoresetMode

from rigline._arguments import (
    EnvLike,
    SuccessLike,
    TasksLike,
    WrappersLike,
    checked_seed,
    environment_ref,
    invalid,
    is_file,
    read_file,
    seconds,
    seeds_or_tasks,
    task_selection,
    text,
    wrappers_message,
)
from rigline._client.curriculum import Curriculum
from rigline._client.curriculum_arguments import WitnessesLike, settings_message, witness_messages
from rigline._client.curriculum_files import import_curriculum
from rigline._client.designers import LLMDesigner, SearchDesigner
from rigline._client.events import Watch
from rigline._client.followers import Follower, list_followers
from rigline._client.openenv import base_url
from rigline._client.policies import Model, ModelLike
from rigline._client.results import (
    Description,
    Evaluation,
    Replay,
    Task,
    read_description,
    read_evaluation,
    show_warning,
)
from rigline._client.rollouts import PolicyLike, evaluate, warn_of_faults
from rigline._connection.tls import TLS, checked_tls
from rigline._connection.transport import KEEPALIVE, RECONNECT_TIMEOUT, Transport
from rigline._experiments.run import run_experiment, serve_updates
from rigline._experiments.types import ExperimentResult
from rigline._launch.private_server import PrivateServer, http_flags
from rigline._stepping.env import Env
from rigline._stepping.lanes import OnFault
from rigline._stepping.vector_env import VectorEnv
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads


def serve(
    data: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    openenv: bool | str = False,
    dashboard: bool | str = False,
) -> Client:
    """Starts a private server, which may load any environment and ends with this process.

    Curricula and traces are stored in the folder `data`, or else in memory. `config` is a
    server's config file, for such things as the settings and prices of language models.
    `openenv` also serves OpenEnv's clients, on a free port or at a loopback "HOST:PORT".
    `dashboard` does the same for the dashboard, whose URL is printed and kept in `dashboard_url`.
    """
    server = PrivateServer(data, config, http_flags(openenv=openenv, dashboard=dashboard))
    transport = Transport(server.address, private=True)
    # Tied to the transport, so that the server lives as long as any environment on it.
    client = Client(transport, weakref.finalize(transport, server.stop))
    client.dashboard_url = server.dashboard_url
    if client.dashboard_url:
        print(f"dashboard on {client.dashboard_url}", file=sys.stderr, flush=True)
    return client


def connect(
    address: str,
    token: str | None = None,
    *,
    tls: bool | TLS = False,
    lazy: bool = False,
    reconnect_timeout: float = RECONNECT_TIMEOUT,
    keepalive: float = KEEPALIVE,
) -> Client:
    """Connects to a running server at "HOST:PORT" or "unix:PATH".

    `tls=True` trusts the usual authorities, and a `rigline.TLS` names your own files.
    With `lazy`, it waits for the first call, so the client can still be handed to a fork.
    If the connection is lost later, a call waits `reconnect_timeout` seconds for it. The server is
    pinged after `keepalive` seconds, and counts as lost if it takes as long again to answer.
    """
    if token is not None:
        token = token.strip() if isinstance(token, str) else ""
        if not (token and token.isascii() and token.isprintable()):
            raise invalid("A token must be a string of printable ASCII characters.")
    transport = Transport(
        text("address", address),
        token,
        reconnect_timeout=seconds("reconnect_timeout", reconnect_timeout, may_be_zero=True),
        keepalive=seconds("keepalive", keepalive),
        tls=checked_tls(tls),
    )
    try:
        if not lazy:
            transport.peer()
    except BaseException:
        transport.close()
        raise
    return Client(transport)


class Client:
    """A connection to one server. Get one from `serve` or `connect`."""

    def __init__(self, transport: Transport, stop: Callable[[], object] | None = None) -> None:
        self._transport = transport
        self._stop = stop
        self.dashboard_url: str | None = None
        """Set by `serve(dashboard=True)`. Whoever has it can read all that the server holds."""

    @property
    def address(self) -> str:
        return self._transport.address

    def make(
        self,
        env: EnvLike,
        *,
        wrappers: WrappersLike | None = None,
        success: SuccessLike | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        step_timeout: float | None = None,
        on_fault: OnFault = "raise",
        record: bool = False,
    ) -> Env:
        """One environment, as a `gymnasium.Env`."""
        source = _source(env, wrappers, success, env_kwargs, max_episode_steps, step_timeout)
        return Env(self._transport, source, render_mode, on_fault, record)

    def make_vec(
        self,
        env: EnvLike,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        wrappers: WrappersLike | None = None,
        success: SuccessLike | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        step_timeout: float | None = None,
        on_fault: OnFault = "truncate",
        record: bool = False,
    ) -> VectorEnv:
        """Many lanes of one environment, as a `gymnasium.vector.VectorEnv`."""
        source = _source(env, wrappers, success, env_kwargs, max_episode_steps, step_timeout)
        return VectorEnv(
            self._transport, source, num_envs, autoreset_mode, render_mode, on_fault, record
        )

    def curriculum(
        self,
        name: str,
        env: EnvLike | None = None,
        *,
        seed: int | None = None,
        tasks: TasksLike | None = None,
        held_out: TasksLike | None = None,
        witnesses: WitnessesLike | None = None,
        designer: str | SearchDesigner | LLMDesigner | None = None,
        wrappers: WrappersLike | None = None,
        success: SuccessLike | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        step_timeout: float | None = None,
        band: tuple[float, float] | None = None,
        baseline_rollouts: int | None = None,
        validation_rollouts: int | None = None,
        tasks_per_round: int | None = None,
        held_out_episodes: int | None = None,
        protocol: str | None = None,
        max_validation_rollouts: int | None = None,
        overhead: float | None = None,
        cell: Sequence[str] | None = None,
        scheduler: Mapping[str, float] | None = None,
        accept_changes: bool = False,
    ) -> Curriculum:
        """Creates a curriculum, or reopens it. Whatever is left out keeps its stored value.

        If the environment's code or data has changed, reopening is a `conflict` that says what
        differs. `accept_changes=True` keeps the curriculum, for an edit that you know is harmless.

        `overhead` is the most that the rigger may spend while a trainer has lanes open, as a share
        of all steps, and is 0.3 by default. `cell` names the parts of the observation or info that
        tell places apart in search. With `[]`, search chooses for itself. `scheduler` sets the
        numbers of the rule that weighs lessons, as in `{"plain_floor": 0.2}`.
        """
        environment = environment_ref(env, success, env_kwargs, max_episode_steps, step_timeout)
        request = pb.OpenCurriculumRequest(
            name=text("A curriculum's name", name),
            environment=environment if environment.ListFields() else None,
            wrappers=wrappers_message(wrappers),
            seed=None if seed is None else checked_seed(seed),
            tasks=task_selection("tasks", tasks),
            held_out=task_selection("held_out", held_out),
            witnesses=witness_messages(witnesses),
            settings=settings_message(
                designer,
                band,
                held_out_episodes,
                protocol,
                overhead,
                cell,
                scheduler,
                max_validation_rollouts=max_validation_rollouts,
                baseline_rollouts=baseline_rollouts,
                validation_rollouts=validation_rollouts,
                tasks_per_round=tasks_per_round,
            ),
            without_lessons=True,
            accept_changes=bool(accept_changes),
        )
        show_warning(self._transport.call("CurriculumService.OpenCurriculum", request))
        return Curriculum(self._transport, name)

    def import_curriculum(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        env: Callable[..., Any] | None = None,
    ) -> Curriculum:
        """Creates a curriculum from a file that `export` wrote. Pass `env` if it was a callable.

        A private server loads whatever environment the file names, so read a stranger's first.
        """
        return Curriculum(self._transport, import_curriculum(self._transport, path, name, env))

    def evaluate(
        self,
        env: EnvLike,
        policy: PolicyLike,
        *,
        wrappers: WrappersLike | None = None,
        seeds: Iterable[int] | None = None,
        tasks: TasksLike | None = None,
        episodes: int | None = None,
        deterministic: bool = False,
        seed: int = 0,
        action_noise: float = 0.0,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        success: SuccessLike | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        step_timeout: float | None = None,
    ) -> Evaluation:
        """Scores a policy over `episodes` episodes of each task, and changes nothing."""
        source = _source(env, wrappers, success, env_kwargs, max_episode_steps, step_timeout)
        source["tasks"] = seeds_or_tasks(seeds, tasks)
        result = read_evaluation(
            evaluate(
                self._transport,
                source,
                policy,
                episodes,
                deterministic,
                seed,
                action_noise,
                max_tokens,
                max_cost,
            )
        )
        warn_of_faults([result])
        return result

    def experiment(self, env: EnvLike | None = None, **config: Any) -> ExperimentResult:
        """Runs an experiment. The arguments are the keys of an experiment's file.

        An `agent` or an `updater`, in `methods` too, may be a Python object, which runs on this
        thread. `state` may be a dict of files. With a `name`, a server that has a data folder keeps
        the results, and the same call resumes. If the code of the environment, the agent or the
        updater has changed, that is a `conflict`, unless `accept_changes=True`.
        """
        return run_experiment(self._transport, {"env": env, **config})

    def serve_updates(self, name: str, updater: Any) -> int:
        """Makes the updates of another client's experiment, and returns how many once it ends.

        That experiment has `updater: {use: remote, name: NAME}`. This call needs only the role
        trainer, and is sent nothing but states and train episodes.
        """
        return serve_updates(self._transport, name, updater)

    def policy(self, model: ModelLike) -> Model:
        """Uploads an ONNX model, or names one that the server's operator configured."""
        return Model(self._transport, model)

    def environments(self) -> list[str]:
        """The built-in ids, then the ids and globs that the operator allowed."""
        request = pb.ListEnvironmentsRequest()
        listed = self._transport.call("EnvironmentService.ListEnvironments", request)
        return [*listed.built_in, *listed.allowed]

    def followers(self) -> list[Follower]:
        """The servers that now follow this one, or its lead."""
        return list_followers(self._transport)

    def describe(self, env: EnvLike, *, env_kwargs: Mapping[str, Any] | None = None) -> Description:
        """An environment's spaces, step limit and success rule."""
        request = pb.DescribeEnvironmentRequest(environment=environment_ref(env, None, env_kwargs))
        response = self._transport.call("EnvironmentService.DescribeEnvironment", request)
        return read_description(response.description, self._transport.private)

    def tasks(self, env: EnvLike, *, env_kwargs: Mapping[str, Any] | None = None) -> list[Task]:
        """An environment's named tasks. One whose tasks are only seeds has none."""
        request = pb.ListTasksRequest(environment=environment_ref(env, None, env_kwargs))
        response = self._transport.call("EnvironmentService.ListTasks", request)
        show_warning(response)
        return [Task(task.id, loads(task.attributes_json or "{}")) for task in response.tasks]

    def validate(
        self,
        wrappers: WrappersLike,
        env: EnvLike | None = None,
        *,
        env_kwargs: Mapping[str, Any] | None = None,
    ) -> str:
        """Checks a wrapper set without running it, and returns its hash."""
        request = pb.CheckWrappersRequest(
            wrappers=wrappers_message(wrappers),
            environment=None if env is None else environment_ref(env, None, env_kwargs),
        )
        return str(self._transport.call("EnvironmentService.CheckWrappers", request).hash)

    def wrapper_set(self, hash: str) -> list[dict[str, Any]]:
        """The wrapper set with the hash that an episode, a lesson or `validate` gave."""
        request = pb.GetWrappersRequest(hash=text("hash", hash))
        return list(loads(self._transport.call("EnvironmentService.GetWrappers", request).json))

    def openenv_url(self, source: Curriculum | str) -> str:
        """The `base_url` at which OpenEnv's clients find a curriculum or an environment.

        Where the endpoint needs a token the URL holds it, so keep it out of logs.
        """
        return base_url(self._transport, source)

    def watch(self, curriculum: str | Curriculum | None = None) -> Watch:
        """Every event from now on, or only one curriculum's."""
        name = curriculum.name if isinstance(curriculum, Curriculum) else curriculum
        return Watch(self._transport, None if name is None else text("curriculum", name))

    def trace(self, id: str) -> dict[str, Any]:
        """A recorded episode. Tagged values stay tagged, so `json.dump` saves it exactly."""
        request = pb.GetTraceRequest(id=text("id", id), paged=True)
        page = self._transport.call("TraceService.GetTrace", request)
        trace = dict(json.loads(page.json))
        while page.next:
            request.after = page.next
            page = self._transport.call("TraceService.GetTrace", request)
            trace["arrays"] |= json.loads(page.json)["arrays"]
        return trace

    def replay(
        self,
        trace: str | os.PathLike[str] | Mapping[str, Any],
        env: Callable[..., Any] | None = None,
    ) -> Replay:
        """Runs a trace again, from its id, data or file. Pass `env` if it was a callable."""
        request = pb.ReplayRequest(python_callable=environment_ref(env).python_callable)
        try:
            if isinstance(trace, Mapping):
                # The steps hold the arrays' hashes, which are all that a replay compares.
                rest = {key: value for key, value in trace.items() if key != "arrays"}
                request.json = json.dumps(rest, allow_nan=False)
            elif isinstance(trace, os.PathLike) or is_file(text("trace", trace)):
                request.json = read_file(trace, "trace", "not_found").decode("utf-8-sig")
            else:
                request.id = trace
        except (TypeError, ValueError) as error:
            raise invalid(f"A trace must be JSON: {error}") from None
        response = self._transport.call("TraceService.Replay", request)
        difference = response.difference or None
        return Replay(difference is None, difference, json.loads(response.json or "{}"))

    def close(self) -> None:
        """Ends every stream, and the server too if `serve` started it."""
        self._transport.close()
        if self._stop is not None:
            self._stop()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy in another process connects afresh, and does not own the server.
        return Client, (self._transport,)

    def __repr__(self) -> str:
        return f"<rigline.Client {self.address}>"


def _source(
    env: EnvLike,
    wrappers: WrappersLike | None,
    success: SuccessLike | None,
    env_kwargs: Mapping[str, Any] | None,
    max_episode_steps: int | None,
    step_timeout: float | None,
) -> dict[str, Any]:
    return {
        "environment": environment_ref(env, success, env_kwargs, max_episode_steps, step_timeout),
        "wrappers": wrappers_message(wrappers),
    }
