"""Keeps users' pickles loading, such as saved reports and the curriculum in an RLlib checkpoint.

A pickle names each class by the module that defined it when the pickle was written. This maps
the modules that releases have written to the places where those classes are now.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_OLD_MODULES = """
    _agent_lanes _client _curriculum _demonstrations _designer _env _events _experiment_types
    _followers _groups _lanes _llm _model _report _results _round _same_step _source _tls
    _transport _vector_env
"""
_NEW_MODULES = """
    _client.client _client.curriculum _client.demonstrations _client.designers _client.events
    _client.policies _client.report _client.results _client.round _connection.tls
    _experiments.types _stepping.env _trainers.agent_lanes _trainers.groups _trainers.same_step
    _trainers.source
"""


def _find(name: str) -> Any:
    """The first of the new modules that defines or imports this name has it."""
    for module in () if name.startswith("__") else _NEW_MODULES.split():
        if name in (members := vars(import_module(f"rigline.{module}"))):
            return members[name]
    raise AttributeError(name)


def register() -> None:
    for name in (f"rigline.{module}" for module in _OLD_MODULES.split()):
        vars(sys.modules.setdefault(name, ModuleType(name)))["__getattr__"] = _find
