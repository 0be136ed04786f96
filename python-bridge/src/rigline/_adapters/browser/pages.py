"""What an agent is shown of a page, and what it could do there."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from browsergym.utils.obs import flatten_axtree_to_str

_CONTROLS = {"button", "checkbox", "link", "menuitem", "radio", "switch", "tab", "treeitem"}
#: A recent Chromium repeats each text line by line, wherever this machine's fonts wrap it.
_LAYOUT_ROLES = ("InlineTextBox", "LineBreak")
_CLICKABLE = {"name": "clickable", "value": {"value": True}}

#: How each of some elements can be used: by a click, by typing, or by choosing among options.
_USES = """(bids) => bids.flatMap((bid) => {
  const element = document.querySelector(`[bid="${CSS.escape(bid)}"]`);
  if (!element || element.matches(":disabled, option, body, html")) return [];
  const box = element.getBoundingClientRect();
  if (!box.width || !box.height || getComputedStyle(element).visibility !== "visible") return [];
  if (element.matches("select")) {
    const options = [...element.options].filter((option) => !option.disabled);
    return [{ bid, options: options.map((option) => option.label) }];
  }
  const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  const typed =
    element.matches(":read-write") && /^(text|search|password|email|url|tel)/.test(element.type);
  const inView = (outer) => {
    if (!outer || outer === document.body) return true;
    const frame = outer.getBoundingClientRect();
    const y = box.y + box.height / 2;
    const clips = getComputedStyle(outer).overflowY !== "visible";
    return !(clips && (y < frame.top || y > frame.bottom)) && inView(outer.parentElement);
  };
  const covered = top && !element.contains(top) && inView(element.parentElement);
  return [{ bid, typed, clicked: !typed && !covered }];
})"""


def page_text(seen: Mapping[str, Any], with_tabs: bool) -> str:
    clickable = _clickable_bids(seen)
    # BrowserGym hides an element with no role, even one that is there to be clicked.
    nodes = [
        {**node, "properties": [*node.get("properties", []), _CLICKABLE]}
        if node.get("browsergym_id") in clickable and node["role"]["value"] not in _CONTROLS
        else node
        for node in seen["axtree_object"]["nodes"]
    ]
    tree: str = flatten_axtree_to_str({"nodes": nodes}, ignored_roles=_LAYOUT_ROLES)
    if not with_tabs:
        return tree
    tabs = zip(seen["open_pages_titles"], seen["open_pages_urls"], strict=True)
    lines = [
        f"Tab {index}{' (this one)' * int(index == seen['active_page_index'][0])}: {title!r} {url}"
        for index, (title, url) in enumerate(tabs)
    ]
    return "\n".join([*lines, "", tree])


def listed_actions(page: Any, seen: Mapping[str, Any]) -> list[str]:
    """The clicks, the choices in lists, and each quotation of the task in each text field."""
    clickable = _clickable_bids(seen)
    roles = {*_CONTROLS, "combobox", "listbox", "searchbox", "textbox"}
    bids = dict.fromkeys(
        bid
        for node in seen["axtree_object"]["nodes"]
        if (bid := node.get("browsergym_id")) and "name" in node
        if bid in clickable or node["role"]["value"] in roles
    )
    quotations = dict.fromkeys(re.findall(r'"([^"]+)"', seen["goal"]))
    actions = []
    for use in page.evaluate(_USES, list(bids)):
        bid = use["bid"]
        actions += [f"click({bid!r})"] if use.get("clicked") else []
        actions += [f"fill({bid!r}, {text!r})" for text in quotations if use.get("typed")]
        actions += [f"select_option({bid!r}, {text!r})" for text in use.get("options", [])]
    return actions


def _clickable_bids(seen: Mapping[str, Any]) -> set[str]:
    return {bid for bid, facts in seen["extra_element_properties"].items() if facts["clickable"]}
