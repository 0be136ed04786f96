"""The warm start, GRPO, supervised training, and the score."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean, stdev

import torch

from .model import Transformer, prompt_for
from .tasks import Problem, Task

GROUPS, GROUP_SIZE, LEARNING_RATE = 8, 8, 3e-4
WARM_BATCH, WARM_LEARNING_RATE = 32, 2e-3


@dataclass(frozen=True)
class Batch:
    """`reward` scores each question's replies, which follow its prefix."""

    questions: list[str]
    prefixes: list[str]
    reward: Callable[[list[list[str]]], list[list[float]]]


@dataclass(frozen=True)
class Group:
    prompt: str
    replies: list[str]
    rewards: Sequence[float]

    @property
    def tokens(self) -> int:
        return sum(len(self.prompt) + len(reply) for reply in self.replies)

    @property
    def is_mixed(self) -> bool:
        return max(self.rewards) > min(self.rewards)


class Learner:
    def __init__(self, model: Transformer, learning_rate: float = LEARNING_RATE) -> None:
        self._model = model
        self._optimizer = torch.optim.Adam(model.parameters(), learning_rate, fused=True)

    def imitate(self, problems: Sequence[Problem]) -> int:
        """Takes one supervised step, and returns its tokens."""
        pairs = [(prompt_for(each.question), f"{each.solution}.") for each in problems]
        self._step(pairs, [1.0] * len(pairs), sum(len(reply) for _, reply in pairs))
        return sum(len(prompt) + len(reply) for prompt, reply in pairs)

    def reinforce(self, groups: Sequence[Group]) -> None:
        """Takes one step of GRPO. Its replies are on-policy, so there is no ratio to clip."""
        # Like replies share a forward pass, and a group of equal rewards needs none.
        advantages: defaultdict[tuple[str, str], float] = defaultdict(float)
        for group in filter(lambda each: each.is_mixed, groups):
            mean, spread = fmean(group.rewards), stdev(group.rewards) + 1e-4
            for reply, reward in zip(group.replies, group.rewards, strict=True):
                advantages[group.prompt, reply] += (reward - mean) / spread
        if advantages:
            tokens = sum(len(reply) for group in groups for reply in group.replies)
            self._step(list(advantages), list(advantages.values()), tokens)

    def _step(self, pairs: list[tuple[str, str]], weights: list[float], tokens: int) -> None:
        loss = -(self._model.log_likelihoods(pairs) * torch.tensor(weights)).sum() / tokens
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0, foreach=True)
        self._optimizer.step()


def warm_start(task: Task, seed: int) -> Transformer:
    """Supervised training on mostly easy problems, which stands in for pretraining."""
    torch.manual_seed(seed)
    model, random = Transformer(), Random(f"warm start {seed}")
    learner = Learner(model, WARM_LEARNING_RATE)
    levels = range(1, task.warm_levels + 1)
    weights = [task.warm_ratio**level for level in levels]
    for _ in range(task.warm_steps):
        chosen = random.choices(levels, weights, k=WARM_BATCH)
        learner.imitate([task.problem(level, random) for level in chosen])
    return model


def grpo(
    model: Transformer, task: Task, batches: Iterator[Batch], refill: bool = False
) -> Iterator[int]:
    """Yields each batch's tokens. With `refill`, a step waits for a full batch of mixed groups."""
    learner = Learner(model)
    waiting: list[Group] = []
    for batch in batches:
        prompts = list(map(prompt_for, batch.questions, batch.prefixes))
        limits = [max(task.reply_tokens - len(prefix), 1) for prefix in batch.prefixes]
        sampled = model.sample(prompts, limits, GROUP_SIZE)
        rewards = batch.reward([[reply.removesuffix(".") for reply in each] for each in sampled])
        groups = list(map(Group, prompts, sampled, rewards))
        waiting += [group for group in groups if group.is_mixed or not refill]
        if len(waiting) >= GROUPS:
            learner.reinforce(waiting[:GROUPS])
            waiting = waiting[GROUPS:]
        yield sum(group.tokens for group in groups)


def score(model: Transformer, task: Task, level: int, count: int, seed: int) -> float:
    """The share of unaided problems that one sample at temperature 1 solves. It steers nothing."""
    random = Random(f"score {seed} {level}")
    problems = [task.problem(level, random, held_out=True) for _ in range(count)]
    prompts = [prompt_for(each.question) for each in problems]
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        sampled = model.sample(prompts, [task.reply_tokens] * count, 1)
    return fmean(
        task.solves(problem, reply.removesuffix("."))
        for problem, (reply,) in zip(problems, sampled, strict=True)
    )
