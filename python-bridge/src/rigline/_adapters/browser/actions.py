"""BrowserGym's actions as tools. Its own become Python for `exec`, and these never do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from browsergym.core.action.utils import get_elem_by_bid, map_coordinates

from rigline._adapters.browser.sites import Sites
from rigline.environment import Tool, ToolCall

#: BrowserGym waits 500 ms for an element, which a busy machine alone can use up.
_WAIT_MS = 3000
_MAX_PAUSE_MS = 10_000

_TEXT = {"type": "string"}
_NUMBER = {"type": "number"}
_BID = {"type": "string", "pattern": "^[A-Za-z0-9]{1,32}$", "description": "The id in [brackets]"}
_KEYS = {"type": "string", "description": "Such as Enter or Control+a"}
_BUTTON = {"enum": ["left", "middle", "right"]}
_MODIFIERS = {"type": "array", "items": {"enum": ["Alt", "Control", "Meta", "Shift"]}}
_OPTIONS = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}
_PAUSE = {"type": "number", "minimum": 0, "maximum": _MAX_PAUSE_MS}


def _tool(name: str, description: str, required: int = 0, /, **properties: Any) -> Tool:
    """The first `required` properties are."""
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return Tool(name, description, {**schema, "required": list(properties)[:required]})


PAGE_TOOLS = (
    _tool("click", "Clicks an element.", 1, bid=_BID, button=_BUTTON, modifiers=_MODIFIERS),
    _tool(
        "dblclick", "Clicks an element twice.", 1, bid=_BID, button=_BUTTON, modifiers=_MODIFIERS
    ),
    _tool("fill", "Replaces the text of a field.", 2, bid=_BID, value=_TEXT),
    _tool("select_option", "Chooses options in a list.", 2, bid=_BID, options=_OPTIONS),
    _tool("press", "Presses keys in an element.", 2, bid=_BID, key_comb=_KEYS),
    _tool("keyboard_press", "Presses keys where the focus is.", 1, key=_KEYS),
    _tool("hover", "Moves the mouse onto an element.", 1, bid=_BID),
    _tool("focus", "Gives an element the focus.", 1, bid=_BID),
    _tool("clear", "Empties a field.", 1, bid=_BID),
    _tool("drag_and_drop", "Drags one element onto another.", 2, from_bid=_BID, to_bid=_BID),
    _tool("scroll", "Scrolls right and down, in pixels.", 2, delta_x=_NUMBER, delta_y=_NUMBER),
    _tool("noop", "Waits, by default for a second.", wait_ms=_PAUSE),
)

SITE_TOOLS = (
    _tool("goto", "Opens a URL.", 1, url=_TEXT),
    _tool("go_back", "Goes to the previous page."),
    _tool("go_forward", "Goes to the next page."),
    _tool("new_tab", "Opens an empty tab."),
    _tool(
        "tab_focus", "Goes to a tab, counted from 0.", 1, index={"type": "integer", "minimum": 0}
    ),
    _tool("tab_close", "Closes this tab."),
    _tool("send_msg_to_user", "Gives the user your answer.", 1, text=_TEXT),
    _tool("report_infeasible", "Says why the task cannot be done, and ends it.", 1, reason=_TEXT),
)


@dataclass(frozen=True)
class Hands:
    """A method for each tool. One that fails raises ValueError or Playwright's Error."""

    page: Any
    sites: Sites
    send_msg_to_user: Callable[..., None]
    report_infeasible: Callable[..., None]

    def perform(self, call: ToolCall) -> None:
        getattr(self, call.name)(**call.arguments)

    def click(self, bid: str, **how: Any) -> None:
        self._element(bid).click(timeout=_WAIT_MS, **how)

    def dblclick(self, bid: str, **how: Any) -> None:
        self._element(bid).dblclick(timeout=_WAIT_MS, **how)

    def fill(self, bid: str, value: str) -> None:
        self._element(bid).fill(value, timeout=_WAIT_MS)

    def select_option(self, bid: str, options: str | list[str]) -> None:
        self._element(bid).select_option(options, timeout=_WAIT_MS)

    def press(self, bid: str, key_comb: str) -> None:
        self._element(bid).press(key_comb, timeout=_WAIT_MS)

    def keyboard_press(self, key: str) -> None:
        self.page.keyboard.press(key)

    def hover(self, bid: str) -> None:
        self._element(bid).hover(timeout=_WAIT_MS)

    def focus(self, bid: str) -> None:
        self._element(bid).focus(timeout=_WAIT_MS)

    def clear(self, bid: str) -> None:
        self._element(bid).clear(timeout=_WAIT_MS)

    def drag_and_drop(self, from_bid: str, to_bid: str) -> None:
        self.hover(from_bid)
        self.page.mouse.down()
        try:
            self.hover(to_bid)
        finally:
            self.page.mouse.up()

    def scroll(self, delta_x: float, delta_y: float) -> None:
        self.page.mouse.wheel(*map_coordinates(self.page, delta_x, delta_y))

    def noop(self, wait_ms: float = 1000) -> None:
        self.page.wait_for_timeout(wait_ms)

    def goto(self, url: str) -> None:
        if not self.sites.allows(url):
            raise ValueError(f"{url[:200]!r} is not on one of this task's sites.")
        self.page.goto(url)

    def go_back(self) -> None:
        self.page.go_back()

    def go_forward(self) -> None:
        self.page.go_forward()

    def new_tab(self) -> None:
        _activate(self.page.context.new_page())

    def tab_focus(self, index: float) -> None:
        tabs = self.page.context.pages
        if index >= len(tabs):
            raise ValueError(f"The last tab is number {len(tabs) - 1}.")
        _activate(tabs[int(index)])

    def tab_close(self) -> None:
        context = self.page.context
        self.page.close()
        _activate(context.pages[-1] if context.pages else context.new_page())

    def _element(self, bid: str) -> Any:
        return get_elem_by_bid(self.page, bid)


def _activate(page: Any) -> None:
    page.bring_to_front()
    # BrowserGym learns from this event which tab is in front.
    page.evaluate("window.dispatchEvent(new Event('pageshow'))")
