"""The connection to a server, and everything that can be asked of it."""

from __future__ import annotations

import os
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
from rigline._client.openenv import base_url
from rigline._client.parameters import parameter_messages
from rigline._client.policies import Model, ModelLike
from rigline._client.results import Evaluation, Follower, Replay, read_evaluation, read_fields
from rigline._client.rollouts import PolicyLike, evaluate, warn_of_faults
from rigline._client.traces import get_trace, replay
from rigline._closing import Closing
from rigline._connection.transport import Transport
from rigline._errors import show_warning
from rigline._experiments.run import run_experiment, serve_updates
from rigline._experiments.types import ExperimentResult
from rigline._ranges import Levels, Range
from rigline._stepping.description import Description, read_description
from rigline._stepping.env import Env
from rigline._stepping.lanes import OnFault, stage_rows
from rigline._stepping.vector_env import VectorEnv
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads
from rigline.environment import Task


class Client(Closing):
    """A connection to one server, from `serve` or `connect`. It is a context manager.

    A client, its curricula and its environments can be pickled for another process.

    Attributes:
        dashboard_url: Set by `serve(dashboard=True)`, and otherwise None. Whoever has it can read
            all that the server holds.
    """

    def __init__(self, transport: Transport, stop: Callable[[], object] | None = None) -> None:
        self._transport = transport
        self._stop = stop
        self.dashboard_url: str | None = None

    @property
    def address(self) -> str:
        """The server's address, as `connect` takes it."""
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
        stage_observations: bool | int = False,
    ) -> Env:
        """Opens one environment in the server.

        Args:
            env: An id such as "gym:CartPole-v1" or, on a private server, a callable.
            wrappers: A wrapper set: a list, innermost first, or the path of a YAML or JSON file.
            success: The success rule, in place of the environment's default.
            env_kwargs: Arguments for `gymnasium.make` or the factory: plain data, tuples, bytes
                and NumPy values. Put any other object inside a callable.
            render_mode: Passed to the environment. `render()` returns its frames.
            max_episode_steps: A time limit on the agent's steps, as Gymnasium's `TimeLimit` sets.
            step_timeout: The seconds after which a reset or step faults. The server has a default.
            on_fault: "raise", or "truncate" to warn and end the episode with its last good
                observation and no reward. A reset's fault, or three in a row, always raises.
            record: Stores a trace of each episode, whose id is in `info["rigline"]["trace"]`.
            stage_observations: Puts the observations that an episode's Stages replayed in its first
                `info["rigline"]["stage_observations"]`, to warm up a recurrent policy. True gives
                all of them, and a number gives that many of the last.

        Returns:
            A `gymnasium.Env`.

        Raises:
            RiglineError: `unknown_environment`, `not_allowed`, `invalid_wrappers`, or `fault` if
                the environment cannot be built.

        Example:
            >>> with rig.make("cartpole", max_episode_steps=100) as env:
            ...     observation, info = env.reset(seed=0)
        """
        environment = environment_ref(env, success, env_kwargs, max_episode_steps, step_timeout)
        source = pb.Open(environment=environment, wrappers=wrappers_message(wrappers))
        source.stage_observations = stage_rows(stage_observations)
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
        stage_observations: bool | int = False,
    ) -> VectorEnv:
        """Opens many lanes (sub-environments) of one environment in the server.

        Args:
            env: As for `make`.
            num_envs: The number of lanes.
            autoreset_mode: One of Gymnasium's three modes, or its name, such as "SameStep".
            wrappers, success, env_kwargs, render_mode, max_episode_steps, step_timeout, record:
                As for `make`.
            stage_observations: As for `make`.
            on_fault: As for `make`. With "truncate", the other lanes go on.

        Returns:
            A vector environment whose results equal `SyncVectorEnv`'s bit for bit.

        Raises:
            RiglineError: As for `make`.

        Example:
            >>> with rig.make_vec("cartpole", num_envs=8) as envs:
            ...     envs.reset(seed=0)[0].shape
            (8, 4)
        """
        environment = environment_ref(env, success, env_kwargs, max_episode_steps, step_timeout)
        source = pb.Open(environment=environment, wrappers=wrappers_message(wrappers))
        source.stage_observations = stage_rows(stage_observations)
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
        parameters: Mapping[str, Range | Levels] | None = None,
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

        Args:
            name: The name under which it is stored.
            env: As for `make`. A new curriculum needs one.
            seed: Seeds the curriculum's draws.
            tasks: The training tasks: seeds, ids, or a filter such as `{"split": "train"}`.
            held_out: The tasks that are only ever evaluated. They may not overlap `tasks`.
            parameters: The environment's parameters that the rigger moves from easy values to their
                targets, each a `Range` or `Levels`. Plain and held-out episodes use the targets.
            witnesses: Known winning trajectories: `{seed or task id: actions}`, or a list of dicts
                with "actions" and either "seed" or "task". It may also be a `minari.MinariDataset`,
                whose episodes are replayed now, and must all win.
            designer: "search" (the default), "llm", a `SearchDesigner` or an `LLMDesigner`. "none"
                makes a control, whose rounds score the held-out tasks and write no lessons.
            wrappers, success, env_kwargs, max_episode_steps, step_timeout:
                As for `make`. They apply under every lesson and on held-out tasks.
            band: The success rates that a lesson may have, (0.2, 0.8) by default.
            baseline_rollouts: The rollouts that observe a task, 5 by default.
            validation_rollouts: The rollouts that validate a candidate lesson, 5 by default.
            tasks_per_round: The tasks that a round looks at, 16 by default.
            held_out_episodes: The held-out episodes that a round reports on, 20 by default.
            protocol: The rule for giving more rollouts to a candidate whose result is unclear.
            max_validation_rollouts: The most rollouts that one candidate may get.
            overhead: The most that the rigger may spend while a trainer has lanes open, as a share
                of all steps: at least 0, below 1, and 0.3 by default.
            cell: The parts of the observation or info that tell places apart in search, such as
                `["achieved_goal"]`. By default, and with `[]`, search chooses.
            scheduler: The settings of the rule that weighs lessons, such as `{"plain_floor": 0.2}`.
                They replace all the stored ones.
            accept_changes: Reopens it even though the environment's code or data has changed, or
                with other `env_kwargs` if the stored ones do not load.

        Returns:
            The curriculum.

        Raises:
            RiglineError: `conflict` if the stored one has another environment, success rule, seed,
                wrapper set, parameters or choice of tasks, or if the environment's code or data has
                changed. `not_found` if there is no such curriculum and no `env`. `invalid_argument`
                if the environment refuses a parameter's value, or changes its spaces for one.

        Example:
            >>> rig.curriculum("balance", "cartpole", seed=0, tasks=range(100)).epoch
            0
        """
        environment = environment_ref(env, success, env_kwargs, max_episode_steps, step_timeout)
        request = pb.OpenCurriculumRequest(
            name=text("A curriculum's name", name),
            environment=environment if environment.ListFields() else None,
            wrappers=wrappers_message(wrappers),
            seed=None if seed is None else checked_seed(seed),
            tasks=task_selection("tasks", tasks),
            held_out=task_selection("held_out", held_out),
            parameters=parameter_messages(parameters),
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
        show_warning(self._transport.call(request, pb.OpenCurriculumResponse).warning)
        return Curriculum(self._transport, name)

    def import_curriculum(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        env: Callable[..., Any] | None = None,
    ) -> Curriculum:
        """Creates a curriculum from a file that `Curriculum.export` wrote.

        A private server loads whatever environment the file names, so read a stranger's first.

        Args:
            path: The file.
            name: The new curriculum's name. By default it is the one in the file.
            env: The environment, if it was a callable.

        Returns:
            The curriculum.

        Raises:
            RiglineError: `not_found` for an unreadable file, or `conflict` if the name is taken.

        Example:
            >>> rig.import_curriculum(curriculum.export("poles.json"), name="copy").name
            'copy'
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
        """Scores a policy, and changes nothing. A faulted episode warns, and counts as not won.

        Args:
            env: As for `make`.
            policy: To run in the server: "random", an ONNX path or bytes, a `Model`, the name of a
                model in the server's config, or an `LLMAgent`. To run on this thread: a callable
                from a batch of observations to a batch of actions, or an object with
                `act(observations, lanes, episode_starts)`, whose two arrays say whose state each
                row uses and when to clear it. To play whole episodes with your own loop: an
                `EpisodePolicy`.
            wrappers, success, env_kwargs, max_episode_steps, step_timeout: As for `make`.
            seeds: The seeds to play. With neither these nor `tasks`, it plays the task that a Stage
                is bound to, else up to 100 named tasks, else the seeds 0 to 99.
            tasks: Task ids, tasks, or a filter such as `{"split": "test"}`, in place of `seeds`.
            episodes: The episodes for each task, 1 by default.
            deterministic: Makes a model take its likeliest action.
            seed: Seeds the policy's sampling.
            action_noise: The chance that each action is replaced by a random one.
            max_tokens: A hard cap on an LLM agent's tokens.
            max_cost: A hard cap on an LLM agent's cost, by the prices in the server's config.

        Returns:
            The evaluation.

        Raises:
            RiglineError: `invalid_policy`, `invalid_action`, or `unavailable` after an outage.
                A Python policy's own exception cancels the call and is raised unchanged.

        Example:
            >>> def balance(observations):
            ...     return (observations @ np.array([0.1, 0.5, 10, 2]) > 0).astype(int)
            >>> rig.evaluate("cartpole", balance, seeds=range(5)).success_rate
            1.0
        """
        source = pb.EvaluateStart(
            environment=environment_ref(env, success, env_kwargs, max_episode_steps, step_timeout),
            wrappers=wrappers_message(wrappers),
            tasks=seeds_or_tasks(seeds, tasks),
        )
        options = episodes, deterministic, seed, action_noise, max_tokens, max_cost
        result = read_evaluation(evaluate(self._transport, source, policy, *options).evaluation)
        warn_of_faults([result])
        return result

    def experiment(self, env: EnvLike | None = None, **config: Any) -> ExperimentResult:
        """Runs an experiment, which tests whether an updater makes an agent better.

        With a `name`, a server that has a data folder keeps the results, and the same call resumes.

        Args:
            env: As for `make`.
            **config: The keys of an experiment's file. An `agent` may be a function from a state to
                a policy, or an object with `load(state)` or `run(state, trials)`. An `updater` may
                be a function of an `UpdateRequest`, or an object with `update(request)`. These run
                on this thread. `state` may be a dict of files. `accept_changes=True` resumes even
                though code has changed.

        Returns:
            The runs and their report.

        Raises:
            RiglineError: `conflict` if the code of the environment, the agent or the updater has
                changed since the stored run, or `not_allowed` for a key that the server refuses.

        Example:
            >>> splits = {"train": range(2), "test": range(100, 104)}
            >>> list(rig.experiment("cartpole", agent="random", splits=splits).runs)
            ['main']
        """
        return run_experiment(self._transport, {"env": env, **config})

    def serve_updates(self, name: str, updater: Any) -> int:
        """Makes the updates of another client's experiment, until that ends.

        It needs only the role `trainer`, and is sent nothing but states and train episodes.

        Args:
            name: The NAME in that experiment's `updater: {use: remote, name: NAME}`.
            updater: A function of an `UpdateRequest`, or an object with `update(request)`.

        Returns:
            The number of updates.

        Raises:
            RiglineError: `conflict` if another client already serves this name.

        Example:
            >>> rig.serve_updates("mine", lambda request: request.state)  # doctest: +SKIP
        """
        return serve_updates(self._transport, name, updater)

    def policy(self, model: ModelLike) -> Model:
        """Uploads an ONNX model, or names one that the server's operator configured.

        Args:
            model: An ONNX path or bytes, or a name in the server's config.

        Returns:
            A policy for `evaluate` and `end_epoch`, which can also `act` on a batch.

        Raises:
            RiglineError: `invalid_policy` if the model is missing or cannot be loaded.

        Example:
            >>> model = rig.policy("policy.onnx")
        """
        return Model(self._transport, model)

    def environments(self) -> list[str]:
        """Lists what the server can load.

        Returns:
            The built-in ids, then the ids and globs that the operator allowed.

        Raises:
            RiglineError: `unavailable` if the server cannot be reached.

        Example:
            >>> "cartpole" in rig.environments()
            True
        """
        request = pb.ListEnvironmentsRequest()
        listed = self._transport.call(request, pb.ListEnvironmentsResponse)
        return [*listed.built_in, *listed.allowed]

    def followers(self) -> list[Follower]:
        """Lists the servers that now follow this one, or its lead.

        Returns:
            One entry for each follower.

        Raises:
            RiglineError: `unavailable` if the server cannot be reached.

        Example:
            >>> rig.followers()
            []
        """
        listed = self._transport.call(pb.ListFollowersRequest(), pb.ListFollowersResponse).followers
        return [read_fields(Follower, follower) for follower in listed]

    def describe(self, env: EnvLike, *, env_kwargs: Mapping[str, Any] | None = None) -> Description:
        """Describes an environment without opening lanes.

        Args:
            env, env_kwargs: As for `make`.

        Returns:
            Its spaces, step limit, success rule and metadata.

        Raises:
            RiglineError: As for `make`.

        Example:
            >>> rig.describe("cartpole").action_space
            Discrete(2)
        """
        request = pb.DescribeEnvironmentRequest(environment=environment_ref(env, None, env_kwargs))
        response = self._transport.call(request, pb.DescribeEnvironmentResponse)
        return read_description(response.description, self._transport.private)

    def tasks(self, env: EnvLike, *, env_kwargs: Mapping[str, Any] | None = None) -> list[Task]:
        """Lists an environment's named tasks. Choose one with `reset(options={"task": ID})`.

        Args:
            env, env_kwargs: As for `make`.

        Returns:
            The tasks. An environment whose tasks are only seeds has none.

        Raises:
            RiglineError: As for `make`.

        Example:
            >>> rig.tasks("cartpole")
            []
        """
        request = pb.ListTasksRequest(environment=environment_ref(env, None, env_kwargs))
        response = self._transport.call(request, pb.ListTasksResponse)
        show_warning(response.warning)
        return [Task(task.id, loads(task.attributes_json or "{}")) for task in response.tasks]

    def validate(
        self,
        wrappers: WrappersLike,
        env: EnvLike | None = None,
        *,
        env_kwargs: Mapping[str, Any] | None = None,
    ) -> str:
        """Checks a wrapper set without running it.

        Args:
            wrappers: As for `make`.
            env, env_kwargs: An environment that the set must also fit.

        Returns:
            The set's hash.

        Raises:
            RiglineError: `invalid_wrappers`, naming the wrapper and what is wrong with it.

        Example:
            >>> len(rig.validate([{"stage": {"actions": [1, 0]}}], "cartpole"))
            16
        """
        request = pb.CheckWrappersRequest(
            wrappers=wrappers_message(wrappers),
            environment=None if env is None else environment_ref(env, None, env_kwargs),
        )
        return self._transport.call(request, pb.CheckWrappersResponse).hash

    def wrapper_set(self, hash: str) -> list[dict[str, Any]]:
        """Looks up a stored wrapper set.

        Args:
            hash: The hash that an episode, a lesson or `validate` gave.

        Returns:
            The set, in its canonical form.

        Raises:
            RiglineError: `not_found` if the server has no such set.

        Example:
            >>> rig.wrapper_set(rig.validate([{"stage": {"actions": [1]}}]))
            [{'stage': {'actions': [1]}}]
        """
        request = pb.GetWrappersRequest(hash=text("hash", hash))
        return list(loads(self._transport.call(request, pb.GetWrappersResponse).json))

    def openenv_url(self, source: Curriculum | str) -> str:
        """Gives the `base_url` at which OpenEnv's clients find a curriculum or an environment.

        Args:
            source: A curriculum, or an environment's id.

        Returns:
            The URL. It holds the token if the endpoint needs one, so keep it out of logs.

        Raises:
            RiglineError: `unavailable` if the server was started without an OpenEnv endpoint.

        Example:
            >>> rig.openenv_url(curriculum).endswith("/curricula/poles")
            True
        """
        return base_url(self._transport, source)

    def watch(self, curriculum: str | Curriculum | None = None) -> Watch:
        """Subscribes to the server's events. The subscription is in place when this returns.

        Args:
            curriculum: Only this curriculum's events. By default, all.

        Returns:
            An iterator of events, which ends when it is closed.

        Raises:
            RiglineError: `unavailable` if the server cannot be reached.

        Example:
            >>> with rig.watch(curriculum) as events:
            ...     epoch = curriculum.set([{"seeds": [1]}])
            ...     next(event for event in events if event.kind == "epoch").data["number"] == epoch
            True
        """
        name = curriculum.name if isinstance(curriculum, Curriculum) else curriculum
        return Watch(self._transport, None if name is None else text("curriculum", name))

    def trace(self, id: str) -> dict[str, Any]:
        """Fetches a recorded episode.

        Args:
            id: From `info["rigline"]["trace"]`, at the end of an episode under `record=True`.

        Returns:
            The trace. Tagged values stay tagged, so `json.dump` saves it exactly.

        Raises:
            RiglineError: `not_found` if the server has no such trace.

        Example:
            >>> with rig.make("cartpole", max_episode_steps=1, record=True) as env:
            ...     _ = env.reset()
            ...     trace = rig.trace(env.step(0)[4]["rigline"]["trace"])
        """
        return get_trace(self._transport, id)

    def replay(
        self,
        trace: str | os.PathLike[str] | Mapping[str, Any],
        env: Callable[..., Any] | None = None,
    ) -> Replay:
        """Plays a recorded episode again, and compares the two.

        Args:
            trace: A trace's id, its data, or the path of its file.
            env: The environment, if it was a callable.

        Returns:
            Whether the two are identical, where they first differ, and the new trace.

        Raises:
            RiglineError: `not_found` for an unknown id or file, or `invalid_argument`.

        Example:
            >>> with rig.make("cartpole", max_episode_steps=1, record=True) as env:
            ...     _ = env.reset()
            ...     rig.replay(env.step(0)[4]["rigline"]["trace"]).identical
            True
        """
        return replay(self._transport, trace, env)

    def close(self) -> None:
        """Ends every stream, and the server too if `serve` started it.

        Example:
            >>> other = rigline.connect(rig.address)
            >>> other.close()
        """
        self._transport.close()
        if self._stop is not None:
            self._stop()

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy in another process connects afresh, and does not own the server.
        return Client, (self._transport,)

    def __repr__(self) -> str:
        return f"<rigline.Client {self.address}>"
