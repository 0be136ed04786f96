"""One-reply tasks: a dataset whose rows are drawn as they are read, and its reward function."""

from __future__ import annotations

import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from rigline._arguments import integer
from rigline._client.curriculum import Curriculum
from rigline._errors import invalid
from rigline._trainers.agent_lanes import Episode
from rigline._trainers.groups import DEFAULT_TOLERANCE, GroupCounts, count_groups
from rigline._trainers.prefixes import after_prefix, opening
from rigline.trl._environments import batch_figures, gather


class Questions:
    """Pass its `dataset()` and `reward` to `GRPOTrainer`, to train on tasks that take one reply.

    A lesson's prefix starts the model's reply. To TRL it is part of the prompt, so it has no loss.

    Args:
        curriculum: A curriculum on one-reply tasks, such as those of `qa:FILE`.
        tokenizer: The model's. With no chat template, a prompt is the question and a line break.
        prompt: A system prompt, or the messages that go before the question.
        **template: For `apply_chat_template`, such as `enable_thinking=False`.

    Raises:
        RiglineError: `invalid_argument` for a `prompt` with no chat template.

    Example:
        >>> questions = rigline.trl.Questions(curriculum, tokenizer)
    """

    def __init__(
        self,
        curriculum: Curriculum,
        tokenizer: Any,
        *,
        prompt: str | Sequence[Mapping[str, Any]] = (),
        **template: Any,
    ) -> None:
        if not isinstance(curriculum, Curriculum):
            raise invalid(f"Expected a curriculum, got {curriculum!r:.200}.")
        if not hasattr(tokenizer, "apply_chat_template"):
            raise invalid(f"Expected the model's tokenizer, got {tokenizer!r:.200}.")
        self._is_chat = bool(tokenizer.chat_template or template.get("chat_template"))
        if prompt and not self._is_chat:
            raise invalid("prompt= needs a chat template. Set the tokenizer's chat_template.")
        self.groups = GroupCounts()
        """The latest batch's groups, over all processes."""
        self._source = curriculum
        self._tokenizer = tokenizer
        self._prompt = (
            [{"role": "system", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        )
        self._template = template
        self._batches = 0
        self._to_log: dict[str, float] = {}

    def dataset(self, rows: int = 4096) -> Any:
        """Makes the trainer's dataset. Each use of a row draws a new task.

        Args:
            rows: The number of rows.

        Returns:
            A `datasets.Dataset`. A row has a `prompt`, its `prefix`, and the id of its `draw`.

        Example:
            >>> dataset = questions.dataset()
        """
        from datasets import Dataset

        dataset = Dataset.from_dict({"group": range(integer("rows", rows))})
        dataset.set_transform(_LocalTransform(self._draw_rows))
        return dataset

    def reward(
        self,
        completions: Sequence[str],
        draw: Sequence[str] | None = None,
        prefix: Sequence[str] = (),
        log_metric: Callable[[str, float], None] | None = None,
        **_: Any,
    ) -> list[float | None]:
        """The function for `reward_funcs`. It also tells the curriculum the scores.

        Args:
            completions: What the model wrote.
            draw, prefix: The columns of `dataset()`.
            log_metric: Takes the batch's figures, named "rigline/...".

        Returns:
            Each reply's score from 0 to 1, or None for the rows of another dataset.

        Example:
            >>> trainer = GRPOTrainer(
            ...     model, reward_funcs=questions.reward, train_dataset=questions.dataset()
            ... )
        """
        if draw is None:
            return [None] * len(completions)
        self._batches += 1
        replies = [[after_prefix(*pair)] for pair in zip(prefix, completions, strict=True)]
        scores = self._source.grade(list(draw), replies)
        self._source.observe(list(draw), scores)
        own = [score for (score,) in scores]
        rows = [row for share in gather(list(zip(draw, prefix, own, strict=True))) for row in share]
        groups: defaultdict[str, list[Episode]] = defaultdict(list)
        for name, _prefix, score in rows:
            groups[name].append(Episode(reward=score, facts={"success": score == 1}))
        self.groups = count_groups(groups.values(), DEFAULT_TOLERANCE)
        if log_metric:
            figures = batch_figures(groups.values(), self.groups)
            figures["prefix_share"] = fmean(bool(given) for _name, given, _score in rows)
            waiting, self._to_log = self._to_log, {}
            for name, value in (figures | waiting).items():
                log_metric(f"rigline/{name}", value)
        return [*own]

    def _draw_rows(self, rows: Mapping[str, list[int]]) -> dict[str, list[str]]:
        # TRL spreads a group over its processes, and the same seed gives each the same draw.
        draws = {
            row: self._source.draw(1, seed=zlib.crc32(f"{self._batches}/{row}".encode()))[0]
            for row in dict.fromkeys(rows["group"])
        }
        prompts = {
            row: self._render(draw.observation["text"]) + opening(draw.prefix)
            for row, draw in draws.items()
        }
        return {
            "prompt": [prompts[row] for row in rows["group"]],
            "prefix": [draws[row].prefix for row in rows["group"]],
            "draw": [draws[row].id for row in rows["group"]],
        }

    def _render(self, question: str) -> str:
        if not self._is_chat:
            return f"{question}\n"
        messages = [*self._prompt, {"role": "user", "content": question}]
        rendered: str = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, **self._template
        )
        return rendered


class _LocalTransform:
    """Works only in its own process. It still pickles, since `datasets` fingerprints it so."""

    def __init__(self, transform: Callable[[Any], Any] | None = None) -> None:
        self._transform, self._process = transform, os.getpid()

    def __call__(self, rows: Any) -> Any:
        if self._transform is None or os.getpid() != self._process:
            raise invalid("Questions draws in the trainer's process. Set dataloader_num_workers=0.")
        return self._transform(rows)

    def __deepcopy__(self, _: Any) -> _LocalTransform:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _LocalTransform, ()
