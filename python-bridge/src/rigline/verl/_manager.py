"""The manager that verl-agent's rollout loop drives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rigline._arguments import EnvLike, checked_seed, integer
from rigline._client.curriculum import Curriculum
from rigline._client.rollouts import StatefulPolicy
from rigline._closing import Closing
from rigline._errors import RiglineError, invalid
from rigline._stepping.lanes import OnFault
from rigline._trainers.agent_lanes import AgentLanes, Episode, Turn, starting_epoch, survive_reset
from rigline._trainers.groups import DEFAULT_TOLERANCE, GroupCounts, checked_tolerance, count_groups
from rigline._trainers.prompts import (
    DEFAULT_PROMPT,
    Dialogue,
    Projection,
    PromptedPolicy,
    Transcript,
)
from rigline._trainers.source import Source
from rigline._wire.tensors import Array


class Manager(Closing):
    """Lanes as verl-agent's environment manager. The lanes of one group play the same episode.

    Args:
        source, env: A curriculum, or a client and one of its agent environments.
        groups, group_size: The number of groups, and the lanes in each.
        seed: Seeds the draw of tasks.
        held_out: Plays a curriculum's held-out tasks with no lesson, the same at every reset.
        prompt: The text that opens each prompt.
        history: The latest steps that a prompt shows, after the first observation.
        tools: False leaves the tools out of prompts.
        projection: verl-agent's function from replies to actions and their validity. By default
            the action is what lies between `<action>` and `</action>`.
        tolerance: Rewards that differ by at most this count as equal in `groups`.
        on_fault: As for `Client.make`.
        **options: For the source's `make_vec`.

    Raises:
        RiglineError: `invalid_argument` if it is not an agent environment.

    Example:
        >>> manager = rigline.verl.Manager(rig, "household", groups=1, group_size=2)
    """

    def __init__(
        self,
        source: Source,
        env: EnvLike | None = None,
        *,
        groups: int,
        group_size: int = 1,
        seed: int = 0,
        held_out: bool = False,
        prompt: str = DEFAULT_PROMPT,
        history: int = 2,
        tools: bool = True,
        projection: Projection | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
        on_fault: OnFault = "truncate",
        **options: Any,
    ) -> None:
        self.groups = GroupCounts()
        """The groups that `success_evaluator` last saw."""
        self._size = integer("group_size", group_size)
        self._all_lanes = range(integer("groups", groups) * self._size)
        self._tolerance = checked_tolerance(tolerance)
        self._on_fault = on_fault
        self._held_out = held_out
        self._run = f"{checked_seed(seed)}/{starting_epoch(source)}"
        self._resets = 0
        history = integer("history", history, 0)
        if not held_out:
            self._lanes = AgentLanes.open(source, env, len(self._all_lanes), on_fault, options)
        elif isinstance(source, Curriculum) and env is None and not options:
            self._lanes = AgentLanes.held_out(source, len(self._all_lanes), on_fault)
        else:
            raise invalid("held_out=True takes a curriculum, with no env and no arguments for one.")
        self._dialogue = Dialogue(prompt, self._lanes.tools if tools else [], history, projection)
        self._transcripts: list[Transcript] = []

    @property
    def episodes(self) -> list[Episode]:
        """Each lane's episode, as it stands."""
        return self._lanes.episodes

    def reset(self, kwargs: Any = None) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Starts an episode on every lane.

        Args:
            kwargs: The dataset's `env_kwargs`. They are unused, since the server draws the tasks.

        Returns:
            The observations, with each lane's prompt under "text", and the infos.

        Example:
            >>> observations, infos = manager.reset()
        """
        turns = self._start()
        history = self._dialogue.history
        self._transcripts = [Transcript(episode.text, history) for episode in self.episodes]
        return self._observations(), [self._info(lane, turns[lane]) for lane in self._all_lanes]

    def step(
        self, text_actions: Sequence[str]
    ) -> tuple[dict[str, Any], Array, Array, list[dict[str, Any]]]:
        """Plays one reply on each lane. A finished lane ignores it, earns nothing and stays done.

        Args:
            text_actions: The model's reply for each lane.

        Returns:
            The observations, rewards, done flags and infos.

        Raises:
            RiglineError: `needs_reset` before the first reset.

        Example:
            >>> observations, rewards, dones, infos = manager.step(["<action>look</action>"] * 2)
        """
        episodes = self._started()
        moves = self._dialogue.read(text_actions, len(episodes))
        running = [lane for lane in self._all_lanes if not episodes[lane].done]
        turns = self._lanes.step({lane: moves[lane][0] for lane in running})
        rewards = np.zeros(len(episodes), np.float32)
        infos = [self._info(lane, turns.get(lane)) for lane in self._all_lanes]
        for lane, turn in turns.items():
            action, is_well_formed = moves[lane]
            self._transcripts[lane].add(action, episodes[lane].text)
            rewards[lane] = turn.reward
            infos[lane]["is_action_valid"] = is_well_formed and turn.took_effect
        dones = np.array([episode.done for episode in episodes])
        return self._observations(), rewards, dones, infos

    def success_evaluator(
        self, *, total_batch_list: Any = None, episode_rewards: Array | None = None, **_: Any
    ) -> dict[str, Array]:
        """Scores the episodes. One that faulted is not won, and is kept out of training.

        Args:
            total_batch_list: Each lane's steps. A faulted lane's are marked inactive.
            episode_rewards: Each lane's return. A faulted lane's becomes its group's median.

        Returns:
            Figures for the log, each with a value for every lane.

        Raises:
            RiglineError: `fault` if every episode faulted.

        Example:
            >>> won = manager.success_evaluator()["success_rate"]
        """
        episodes = self._started()
        blocks = [episodes[first : first + self._size] for first in self._all_lanes[:: self._size]]
        self.groups = count_groups(blocks, self._tolerance)
        if all(episode.fault is not None for episode in episodes):
            raise RiglineError("fault", f"Every episode faulted. The first: {episodes[0].fault}")
        success = np.array([episode.won for episode in episodes], float)
        for lane, episode in enumerate(episodes):
            if episode.fault is None:
                continue
            # This entry cannot be removed, so it takes a value that changes no advantage.
            if episode_rewards is not None:
                peers = [episode_rewards[each] for each in self._unfaulted_peers(lane)]
                episode_rewards[lane] = np.median(peers) if peers else 0
            # verl-agent trains only on the steps that are marked active.
            for step in total_batch_list[lane] if total_batch_list else ():
                step["active_masks"] = False
        figures = {"faults": self.groups.faults / len(episodes)}
        if self._size > 1:
            shares = self.groups.shares()
            for name in ("equal", "all_fail", "all_pass"):
                figures[f"groups_{name}"] = shares.get(name, np.nan)
        # It logs only the keys that hold "success_rate".
        named = {f"success_rate/{name}": value for name, value in figures.items()}
        return {"success_rate": success} | {
            name: np.full(len(episodes), value) for name, value in named.items()
        }

    def policy(self, generate: Callable[[list[str]], Sequence[str]]) -> StatefulPolicy:
        """Makes a policy for `end_epoch` that prompts the model as training does.

        Args:
            generate: A function from a list of prompts to a list of replies.

        Returns:
            The policy.

        Example:
            >>> policy = manager.policy(lambda prompts: ["<action>look</action>"] * len(prompts))
        """
        return PromptedPolicy(self._dialogue, generate)

    def close(self) -> None:
        """Frees the lanes.

        Example:
            >>> rigline.verl.Manager(rig, "household", groups=1, group_size=2).close()
        """
        self._lanes.close()

    def _start(self, attempt: int = 1) -> dict[int, Turn]:
        blocks = [lane // self._size for lane in self._all_lanes]
        self._resets += 1
        keys = [f"{self._run}/{self._resets}/{block}" for block in blocks]
        try:
            if self._held_out:
                return self._lanes.reset(None, blocks)
            return self._lanes.reset({"group": keys})
        except RiglineError as error:
            survive_reset(error, self._on_fault, attempt)
        return self._start(attempt + 1)

    def _started(self) -> list[Episode]:
        if not self.episodes:
            raise RiglineError("needs_reset", "The manager has no episodes yet. Call reset first.")
        return self.episodes

    def _unfaulted_peers(self, lane: int) -> list[int]:
        first = lane - lane % self._size
        block = range(first, first + self._size)
        return [each for each in block if self.episodes[each].fault is None]

    def _observations(self) -> dict[str, Any]:
        return {
            "text": [self._dialogue.ask(transcript) for transcript in self._transcripts],
            "image": None,
            "anchor": [episode.text for episode in self.episodes],
        }

    def _info(self, lane: int, turn: Turn | None) -> dict[str, Any]:
        info = turn.info if turn else {}
        return {**info, "won": self.episodes[lane].won, "is_action_valid": True}


def make_envs(config: Any, curriculum: Curriculum, **options: Any) -> tuple[Manager, Manager]:
    """Stands in for verl-agent's own `make_envs`.

    Args:
        config: verl-agent's config, which has the batch sizes, the group size and the seed.
        curriculum: A curriculum on an agent environment.
        **options: For both managers.

    Returns:
        The managers for training and for validation. The second plays the held-out tasks.

    Raises:
        RiglineError: As for `Manager`.

    Example:
        >>> envs, val_envs = rigline.verl.make_envs(config, curriculum)  # doctest: +SKIP
    """
    options = {"history": getattr(config.env, "history_length", 2), **options}
    training = Manager(
        curriculum,
        groups=config.data.train_batch_size,
        group_size=max(config.env.rollout.n, 1),
        seed=config.env.seed,
        **options,
    )
    options.pop("record", None)
    try:
        validation = Manager(
            curriculum, groups=config.data.val_batch_size, held_out=True, **options
        )
    except BaseException:
        training.close()
        raise
    return training, validation
