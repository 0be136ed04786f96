"""One lane's browser task."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import gymnasium
from playwright.sync_api import Error

from rigline._adapters.browser.actions import PAGE_TOOLS, SITE_TOOLS, Hands
from rigline._adapters.browser.chromium import Chromium, find_chromium
from rigline._adapters.browser.pages import listed_actions, page_text
from rigline._adapters.browser.sites import BLOCKED, Sites
from rigline._adapters.browser.suites import PREFIX, Suite, load_suite, task_names
from rigline._errors import RiglineError, invalid
from rigline.environment import AgentEnvironment, Observation, Reset, Step, Task, ToolCall, Verdict

#: BrowserGym seeds NumPy's old generator.
_SEEDS = 2**32
_OUTAGES = (
    "CONNECTION_",
    "NAME_NOT_RESOLVED",
    "ADDRESS_UNREACHABLE",
    "EMPTY_RESPONSE",
    "TIMED_OUT",
)


class Browser(AgentEnvironment):
    """`name` is a benchmark, whose tasks are then named tasks, or one task of it.

    The server calls the judge, so only whether there is one matters here.
    """

    own_process = True

    def __init__(
        self,
        name: str,
        step_limit: int = 30,
        rollout_lanes: int = 4,
        settle_seconds: float = 0.5,
        allow_sites: Sequence[str] = (),
        task_kwargs: Mapping[str, Any] | None = None,
        judge: str | None = None,
        judge_url: str | None = None,
        judge_settings: Mapping[str, Any] | None = None,
    ) -> None:
        _check_arguments(settle_seconds, allow_sites, task_kwargs)
        self._name = name.removeprefix(PREFIX)
        benchmark = self._name.partition(".")[0]
        self._suite = load_suite(benchmark, task_kwargs or {})
        self.step_limit, self.rollout_lanes = step_limit, rollout_lanes
        self.tools = PAGE_TOOLS if self._suite.is_one_page else (*PAGE_TOOLS, *SITE_TOOLS)
        self.tasks, irregular = _tasks_of(self._name, benchmark, self._suite)
        self.warnings = [*self._suite.warnings, *(irregular if benchmark == "miniwob" else [])]
        if not (judge or judge_url):
            self._leave_out_judged_tasks()
        self._sites = Sites([*self._suite.sites, *allow_sites])
        self._chromium = Chromium(find_chromium(), self._sites)
        self._settle_seconds = settle_seconds
        self._random = random.Random()
        self._env: Any = None
        self._observation = Observation("")
        self._actions: list[str] = []
        self._score = 0.0
        self._outage: str | None = None

    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        if seed is not None:
            self._random.seed(seed)
        self._score, self._outage = 0.0, None
        with self._browsing():
            if self._env is not None:
                self._env.close()
            self._env = gymnasium.make(
                PREFIX + (f"{self._name}.{task}" if task else self._name),
                disable_env_checker=True,
                task_kwargs=self._suite.task_kwargs,
                pre_observation_delay=self._settle_seconds,
                pw_context_kwargs={"accept_downloads": False},
                action_mapping=None,
            ).unwrapped
            seen, _ = self._env.reset(
                self._random.randrange(_SEEDS) if seed is None else seed % _SEEDS
            )
            self._env.context.on("requestfailed", self._note_outage)
            self._look(seen)
        return Reset(**vars(self._observation), task_text=f"Task: {seen['goal']}")

    def step(self, action: str | ToolCall) -> Step:
        # The server has already turned text that spells a call into one, and checked it.
        if isinstance(action, str):
            names = ", ".join(tool.name for tool in self.tools)
            return self._step(f"Write one call, such as click('12'). The calls are: {names}.")
        with self._browsing():
            info, send, give_up = self._env.pre_step()
            problem = None
            try:
                Hands(self._env.page, self._sites, send, give_up).perform(action)
            except (Error, ValueError) as error:
                # The other lines are Playwright's log, which differs from run to run.
                problem = str(error).partition("\n")[0].replace(BLOCKED, "this site is blocked")
            with self._suite.collecting_questions() as questions:
                seen, reward, terminated, _, info = self._env.post_step(info)
            self._look(seen)
        if self._outage:
            raise RuntimeError(self._outage)
        info = _public(info["task_info"])
        if questions and reward > 0:
            # The server takes these out of the info, and pays the reward if its judge agrees.
            info["for_judge"], reward = questions, 0.0
        self._score += float(reward)
        return self._step(problem, reward=reward, terminated=terminated, info=info)

    def verify(self) -> Verdict:
        return Verdict(self._score > 0, self._score)

    def valid_actions(self) -> list[str]:
        return self._actions

    def observe(self) -> Observation:
        return self._observation

    def render(self) -> str:
        return self._observation.text

    def close(self) -> None:
        self._chromium.close()

    def _leave_out_judged_tasks(self) -> None:
        judged = {name for name, each in self._suite.attributes.items() if each["judged"]}
        fix = 'Name one with env_kwargs={"judge": "provider/name"}.'
        if self._name.partition(".")[2] in judged:
            raise invalid(f"A model must judge the answers to browser:{self._name}. {fix}")
        if self.tasks and judged:
            self.tasks = [task for task in self.tasks if task.id not in judged]
            skipped = f"Skipped {len(judged)} tasks whose answers a model must judge. {fix}"
            self.warnings = [*self.warnings, skipped]

    @contextmanager
    def _browsing(self) -> Iterator[None]:
        try:
            with self._chromium.lent_to_browsergym():
                yield
        except Exception as error:
            if self._chromium.has_died:
                raise RuntimeError("The browser has died.") from error
            raise

    def _note_outage(self, request: Any) -> None:
        """WebArena would take Chromium's error page for a forbidden site, and score it 0."""
        failure = request.failure or ""
        is_outage = failure.removeprefix("net::ERR_").startswith(_OUTAGES)
        if is_outage and request.is_navigation_request() and self._sites.names(request.url):
            self._outage = f"A site is down: {request.url} gave {failure}."

    def _look(self, seen: Mapping[str, Any]) -> None:
        goal, base = seen["goal"], self._suite.base_url
        page = page_text(seen, with_tabs=not self._suite.is_one_page).replace(base, "")
        self._actions = listed_actions(self._env.page, seen)
        data = {"goal": goal, "url": seen["url"].removeprefix(base), "valid_actions": self._actions}
        self._observation = Observation(f"Task: {goal}\n\n{page}", data)

    def _step(self, problem: str | None, **outcome: Any) -> Step:
        text, data = self._observation.text, self._observation.data
        if problem is None:
            return Step(text, data, **outcome)
        return Step(f"That did not work. {problem}\n\n{text}", data, invalid=True, **outcome)


def _public(task_info: Mapping[str, Any]) -> dict[str, Any]:
    """MiniWoB's other fields hold a reward that falls with time, and may give the answer."""
    names = {"RAW_REWARD_GLOBAL": "raw_reward", "error": "error"}
    return {name: task_info[key] for key, name in names.items() if key in task_info}


def _tasks_of(name: str, benchmark: str, suite: Suite) -> tuple[list[Task] | None, list[str]]:
    """The named tasks, if it is a whole benchmark, and a warning of any that do not replay."""
    names = task_names(benchmark)
    if name == benchmark and names:
        specs = {each: gymnasium.spec(f"{PREFIX}{name}.{each}") for each in names}
        tasks = [
            Task(each, {"replays": not spec.nondeterministic, **suite.attributes.get(each, {})})
            for each, spec in specs.items()
        ]
        return tasks, []
    if PREFIX + name not in gymnasium.registry:
        close = get_close_matches(name.partition(".")[2], names, 1)
        hint = f' Did you mean "browser:{benchmark}.{close[0]}"?' if close else ""
        raise RiglineError("unknown_environment", f"There is no browser task {name!r}.{hint}")
    irregular = (
        "BrowserGym marks this task as one that does not replay, so a Stage may lead elsewhere."
    )
    return None, [irregular] if gymnasium.spec(PREFIX + name).nondeterministic else []


def _check_arguments(settle_seconds: Any, allow_sites: Any, task_kwargs: Any) -> None:
    for is_right, rule in [
        (
            isinstance(settle_seconds, int | float) and 0 <= settle_seconds <= 60,
            "settle_seconds must be from 0 to 60",
        ),
        (isinstance(allow_sites, list | tuple), "allow_sites must be a list of URLs"),
        (isinstance(task_kwargs, dict | None), "task_kwargs must be an object"),
    ]:
        if not is_right:
            raise invalid(f"env_kwargs: {rule}.")
