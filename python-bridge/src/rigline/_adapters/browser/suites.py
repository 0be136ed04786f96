"""What each of BrowserGym's benchmarks needs before its tasks can run."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium

from rigline._adapters.browser.webarena import collecting_questions, task_attributes
from rigline._errors import RiglineError, invalid

PREFIX = "browsergym/"

_WEBARENA_SITES = [
    f"WA_{site}"
    for site in ("SHOPPING", "SHOPPING_ADMIN", "REDDIT", "GITLAB", "WIKIPEDIA", "MAP", "HOMEPAGE")
]
#: The longest that a page's timer can wait: nearly 25 days.
_MAX_TIMER_MS = 2**31 - 1


@dataclass(frozen=True)
class Suite:
    task_kwargs: Mapping[str, Any] = field(default_factory=dict)
    sites: Sequence[str] = ()
    #: A task that is one page ends when the agent leaves it, and has no user to answer.
    is_one_page: bool = False
    #: Left out of the URLs that the agent sees, since it differs between machines.
    base_url: str = ""
    warnings: Sequence[str] = ()
    #: By the names of the tasks that have any.
    attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: Surrounds the check of a step, and gives what that would have asked a model.
    collecting_questions: Callable[[], AbstractContextManager[list[Any]]] = lambda: nullcontext([])


def load_suite(name: str, task_kwargs: Mapping[str, Any]) -> Suite:
    """Registers the benchmark's tasks with Gymnasium."""
    importlib.import_module("browsergym.core")
    if name == "miniwob":
        return _miniwob(task_kwargs)
    if name == "webarena":
        return _webarena(task_kwargs)
    if name == "openended":
        return _open_ended(task_kwargs)
    raise RiglineError(
        "unknown_environment",
        f"There is no browser benchmark {name!r}, only miniwob, webarena and openended. "
        "Use an id such as browser:miniwob or browser:miniwob.click-button.",
    )


def task_names(suite: str) -> list[str]:
    start = f"{PREFIX}{suite}."
    return [each.removeprefix(start) for each in gymnasium.registry if each.startswith(start)]


def _miniwob(given: Mapping[str, Any]) -> Suite:
    importlib.import_module("browsergym.miniwob")
    base = given.get("base_url") or os.environ.get("MINIWOB_URL") or _packaged_pages()
    base = f"{base.rstrip('/')}/"
    return Suite(
        {"episode_max_time": _MAX_TIMER_MS, **given, "base_url": base},
        sites=[] if base.startswith("file:") else [base],
        is_one_page=True,
        base_url=base,
    )


def _packaged_pages() -> str:
    # Importing the package would load Selenium.
    spec = importlib.util.find_spec("miniwob")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'miniwob'", name="miniwob")
    return (Path(spec.origin).parent / "html" / "miniwob").as_uri()


def _webarena(given: Mapping[str, Any]) -> Suite:
    if missing := [name for name in _WEBARENA_SITES if not os.environ.get(name)]:
        raise RiglineError(
            "unavailable",
            f"WebArena needs its sites. Set {', '.join(missing)} to their URLs before the server "
            'starts, or to "todo" for one that you do not host.',
        )
    for package in ("browsergym.webarena", "browsergym.experiments"):
        if importlib.util.find_spec(package) is None:
            raise RiglineError(
                "unknown_environment",
                f"WebArena needs {package}. "
                f'Run: {sys.executable} -m pip install "rigline[webarena]"',
            )
    importlib.import_module("browsergym.webarena")
    shared = (
        "All lanes share WebArena's sites, and a reset does not restore them. An episode that "
        "changes a site changes later ones, so it may not replay, and neither may a Stage."
    )
    sites = [os.environ[name] for name in _WEBARENA_SITES if os.environ[name] != "todo"]
    return Suite(
        given,
        sites,
        warnings=[shared],
        attributes=task_attributes(),
        collecting_questions=collecting_questions,
    )


def _open_ended(given: Mapping[str, Any]) -> Suite:
    if "start_url" not in given:
        raise invalid("browser:openended needs start_url in task_kwargs.")
    return Suite(given, [given["start_url"]])
