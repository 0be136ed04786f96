"""Keeps users' pickles loading, such as saved reports and the curriculum in an RLlib checkpoint.

A pickle names each class by the module that defined it when the pickle was written. This maps
the modules that releases have written to the places where those classes are now.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "_client": "_client.client",
    "_curriculum": "_client.curriculum",
    "_demonstrations": "_client.demonstrations",
    "_designer": "_client.designers",
    "_env": "_stepping.env",
    "_events": "_client.events",
    "_experiment_types": "_experiments.types",
    "_followers": "_client.followers",
    "_lanes": "_stepping.lanes",
    "_llm": "_client.llm",
    "_model": "_client.policies",
    "_report": "_client.report",
    "_results": "_client.results",
    "_round": "_client.round",
    "_tls": "_connection.tls",
    "_transport": "_connection.transport",
    "_vector_env": "_stepping.vector_env",
    "_agent_lanes": "_trainers.agent_lanes",
    "_groups": "_trainers.groups",
    "_same_step": "_trainers.same_step",
    "_source": "_trainers.source",
}


def _forward(old: str, new: str) -> None:
    def find(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(new), name)

    vars(sys.modules.setdefault(old, ModuleType(old)))["__getattr__"] = find


def register() -> None:
    for old, new in _MOVED.items():
        _forward(f"rigline.{old}", f"rigline.{new}")
