"""Success rules, for the episodes that end under a lease. It must agree with src/core/verdict.ts.

It covers the usual cases, and leaves the others to the server.
"""

import math
from typing import Any

import numpy as np

from rigline._worker.unwrapped import UnwrappedStep

_ANY_STEP_KEY = "success"
_SUCCESS_KEYS = ("is_success", _ANY_STEP_KEY, "won")
_NUMBERS = (int, float, np.bool_, np.integer, np.floating)
_MAX_EXACT = 2**53


class NeedsServer(Exception):
    """Only the server can say what this step means."""


def value_at(info: Any, path: str) -> Any:
    """A key may hold dots itself, so the whole path is tried first."""
    if not isinstance(info, dict):
        return None
    if path in info or "." not in path:
        return info.get(path)
    first, _, rest = path.partition(".")
    return value_at(info.get(first), rest)


def as_number(value: Any) -> float:
    if isinstance(value, _NUMBERS) and -_MAX_EXACT < (number := float(value)) < _MAX_EXACT:
        return number
    raise NeedsServer


class Judge:
    """`chosen` is the user's rule and `family` the environment's own. Either may be None."""

    def __init__(self, chosen: Any, family: Any) -> None:
        self._chosen, self._family = chosen, family

    def is_won(
        self,
        info: dict[Any, Any],
        peak: float,
        reward: float,
        total: float,
        terminated: bool,
        truncated: bool,
        unwrapped: UnwrappedStep | None,
    ) -> bool | None:
        """Judges an episode by its last step. It is None where there is no rule."""
        rule = self._rule_for(info, peak)
        if rule is None:
            return None
        if isinstance(rule, dict) and "info" in rule:
            return _meets(rule, info, peak)
        is_own = rule == self._family
        if unwrapped:
            reward, total = unwrapped.reward, unwrapped.total
            terminated = unwrapped.terminated if is_own else terminated
        if rule == "terminated":
            return terminated
        if rule == "truncated":
            return truncated and not terminated
        if rule == "positive_reward":
            return reward > 0 and (terminated or not is_own)
        return bool(total >= rule["return_at_least"])

    def when_cut_short(self, info: dict[Any, Any], peak: float) -> tuple[bool, bool]:
        """Whether a step had won the episode, and whether the rule had anything to read."""
        rule = self._rule_for(info, peak)
        if not isinstance(rule, dict) or "info" not in rule:
            return False, rule is not None
        if _counts_at_any_step(rule):
            return (False, False) if math.isnan(peak) else (_meets(rule, info, peak), True)
        value = value_at(info, rule["info"])
        if value is not None:
            as_number(value)
        return False, value is not None

    def _rule_for(self, info: dict[Any, Any], peak: float) -> Any:
        if self._chosen is not None:
            return self._chosen
        for key in _SUCCESS_KEYS:
            if info.get(key) is not None or (key == _ANY_STEP_KEY and not math.isnan(peak)):
                return {"info": key}
        return self._family


def _counts_at_any_step(rule: dict[str, Any]) -> bool:
    return bool(rule.get("at", "any" if rule["info"] == _ANY_STEP_KEY else "last") == "any")


def _meets(rule: dict[str, Any], info: dict[Any, Any], peak: float) -> bool:
    value = as_number(peak if _counts_at_any_step(rule) else value_at(info, rule["info"]))
    return bool(value >= rule["at_least"]) if "at_least" in rule else value > 0
