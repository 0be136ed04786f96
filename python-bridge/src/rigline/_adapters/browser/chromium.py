"""One Chromium for all of a lane's episodes."""

from __future__ import annotations

import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from playwright.sync_api import Error, sync_playwright

from rigline._adapters.browser.sites import Sites
from rigline._errors import RiglineError

_VARIABLE = "RIGLINE_CHROMIUM"
_NAMES = ("chromium", "chromium-browser", "google-chrome")


def find_chromium() -> str | None:
    """None stands for the one that `playwright install` fetches."""
    named = os.environ.get(_VARIABLE)
    if named and not shutil.which(named):
        raise RiglineError("unavailable", f"{_VARIABLE} is {named!r}, which is not a program.")
    return next(filter(None, map(shutil.which, [named] if named else _NAMES)), None)


class Chromium:
    def __init__(self, path: str | None, sites: Sites) -> None:
        self._path, self._sites = path, sites
        self._playwright: Any = None
        self._browser: Any = None

    @property
    def has_died(self) -> bool:
        return self._browser is not None and not self._browser.is_connected()

    @contextmanager
    def lent_to_browsergym(self) -> Iterator[None]:
        """Left alone, it starts two browsers at each reset, one only to draw its chat."""
        if self._playwright is None:
            self._playwright = sync_playwright().start()
        lender = SimpleNamespace(
            selectors=self._playwright.selectors, chromium=SimpleNamespace(launch=self._lend)
        )
        with patch.multiple(
            "browsergym.core.env",
            _get_global_playwright=lambda: lender,
            Chat=_Chat,
            extract_screenshot=lambda _: None,
        ):
            yield

    def close(self) -> None:
        with suppress(Error):
            if self._browser is not None:
                self._browser.close()
        if self._playwright is not None:
            self._playwright.stop()
        self._browser = self._playwright = None

    def _lend(self, **options: Any) -> Any:
        """Each episode still gets a new context, with no cookies, storage or history."""
        if self._browser is None:
            self._browser = self._launch(**options)
        return SimpleNamespace(new_context=self._browser.new_context, close=lambda: None)

    def _launch(self, args: list[str], **options: Any) -> Any:
        chromium = self._playwright.chromium
        path = self._path or chromium.executable_path
        if not Path(path).exists():
            raise RiglineError(
                "unavailable",
                "There is no Chromium on the PATH. Install one (`apt-get install chromium`, or "
                f"`{sys.executable} -m playwright install chromium`), or set {_VARIABLE}.",
            )
        options |= {"executable_path": path, "args": [*args, *self._sites.chromium_flags()]}
        # Chromium's sandbox never starts as root, nor in most containers.
        if not hasattr(os, "geteuid") or os.geteuid() != 0:
            try:
                return chromium.launch(chromium_sandbox=True, **options)
            except Error:
                warnings.warn("Chromium's sandbox did not start, so it is off.", stacklevel=1)
        return chromium.launch(**options)


class _Chat:
    """What BrowserGym's tasks read of its chat."""

    def __init__(self, **_: Any) -> None:
        self.messages: list[dict[str, Any]] = []

    def add_message(self, role: str, msg: str) -> None:
        self.messages.append({"role": role, "timestamp": 0.0, "message": msg})

    def close(self) -> None:
        pass
