"""A served environment in Ray's registry."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import Any

from gymnasium.vector import AutoresetMode, VectorWrapper
from ray import tune

from rigline._arguments import EnvLike
from rigline._client.curriculum import Curriculum
from rigline._errors import invalid
from rigline._trainers.source import Source, check_source, make, make_vec


def register_env(source: Source, env: EnvLike | None = None, **options: Any) -> str:
    """Registers a served environment with Ray.

    With `gym_env_vectorize_mode="vector_entry_point"`, a runner's lanes share one stream.

    Args:
        source, env: A curriculum, or a client and one of its environments.
        **options: For the source's `make_vec`.

    Returns:
        An id for `config.environment`.

    Raises:
        RiglineError: `invalid_argument` for `num_envs` or `autoreset_mode`, which RLlib sets.

    Example:
        >>> config.environment(rigline.rllib.register_env(curriculum))
    """
    check_source(source, env)
    if taken := sorted(options.keys() & {"num_envs", "autoreset_mode"}):
        raise invalid(f"RLlib decides {taken[0]}, so leave it out.")

    def create(config: Mapping[str, Any]) -> Any:
        if "num_envs" not in config:
            return make(source, env, **options)
        # RLlib's runners never read a final observation from the infos.
        mode = AutoresetMode.NEXT_STEP
        return _OwnSeeds(
            make_vec(source, env, num_envs=config["num_envs"], autoreset_mode=mode, **options)
        )

    # A checkpoint holds the id, so a curriculum's is the same in the program that restores it.
    name = f"rigline-{source.name if isinstance(source, Curriculum) else uuid.uuid4().hex}"
    tune.register_env(name, create)
    return name


class _OwnSeeds(VectorWrapper):
    """Runners get consecutive seeds, as lanes do, so most lanes would repeat another runner's."""

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        own = seed * self.num_envs if isinstance(seed, int) else seed
        return self.env.reset(seed=own, options=options)
