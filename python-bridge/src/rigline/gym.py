"""Served environments in Gymnasium's registry, for `gymnasium.make` and `gymnasium.make_vec`.

Importing this module registers "Rigline-v0", which takes `source=` and `env=` as `register` does.
The id "rigline.gym:Rigline-v0" makes Gymnasium import it, in any process.
"""

from __future__ import annotations

from typing import Any

import gymnasium

from rigline._arguments import EnvLike, text
from rigline._errors import invalid
from rigline._stepping.env import Env
from rigline._stepping.vector_env import VectorEnv
from rigline._trainers.source import Source, check_source, make, make_vec

__all__ = ["register"]


def register(id: str, source: Source, env: EnvLike | None = None, **options: Any) -> None:
    """Gives a curriculum, or a client's environment, a Gymnasium id in this process.

    Args:
        id: The id, for `gymnasium.make` and `gymnasium.make_vec`.
        source, env: A curriculum, or a client and one of its environments.
        **options: For the source's `make` or `make_vec`. Those given to Gymnasium override them.

    Raises:
        RiglineError: `invalid_argument` if Gymnasium refuses the id.

    Example:
        >>> import gymnasium, rigline.gym
        >>> rigline.gym.register("Poles-v0", curriculum)
        >>> gymnasium.make("Poles-v0").close()
    """
    check_source(source, env)

    # Not in the spec's kwargs, which Gymnasium copies, and whose "wrappers" it takes as its own.
    def one(**given: Any) -> Env:
        chosen = options | given
        chosen.pop("autoreset_mode", None)
        return make(source, env, **chosen)

    def many(**given: Any) -> VectorEnv:
        return make_vec(source, env, **options | given)

    try:
        gymnasium.register(text("id", id), entry_point=one, vector_entry_point=many)
    except gymnasium.error.Error as error:
        raise invalid(f"Cannot register {id!r:.200}: {error}") from None


gymnasium.register(
    "Rigline-v0",
    entry_point="rigline._trainers.source:make",
    vector_entry_point="rigline._trainers.source:make_vec",
)
