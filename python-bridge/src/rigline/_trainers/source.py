"""What an adapter's lanes come from: a curriculum, or a client and one of its environments."""

from typing import Any, TypeAlias

from rigline._arguments import EnvLike
from rigline._client.client import Client
from rigline._client.curriculum import Curriculum
from rigline._errors import invalid
from rigline._stepping.env import Env
from rigline._stepping.vector_env import VectorEnv

Source: TypeAlias = Curriculum | Client


def check_source(source: Any, env: Any) -> None:
    if isinstance(source, Curriculum):
        if env is not None:
            raise invalid(
                f"A curriculum has its own environment, but {env!r:.200} was given too. "
                "Pass other arguments by name, as in num_envs=8."
            )
    elif not isinstance(source, Client):
        raise invalid(
            f"Expected a curriculum, or a client and an environment, got {source!r:.200}."
        )
    elif env is None:
        raise invalid('A client needs an environment too, such as "gym:CartPole-v1".')


def make(source: Source, env: EnvLike | None = None, **options: Any) -> Env:
    check_source(source, env)
    return source.make(*_named(env), **options)


def make_vec(source: Source, env: EnvLike | None = None, **options: Any) -> VectorEnv:
    check_source(source, env)
    return source.make_vec(*_named(env), **options)


def _named(env: EnvLike | None) -> list[Any]:
    return [] if env is None else [env]
