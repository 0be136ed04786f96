"""What an environment says about itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gymnasium import Space

from rigline._errors import show_warning
from rigline._wire.messages import pb
from rigline._wire.space_codec import decode_space
from rigline._wire.tagged_json import loads


@dataclass(frozen=True)
class Description:
    """What `describe` returns.

    Attributes:
        name: The environment's name.
        observation_space: One lane's observation space.
        action_space: One lane's action space.
        step_limit: The steps after which an episode is truncated, or None.
        metadata: Gymnasium's `metadata`.
        success: The default success rule, or None.
        render_mode: The render mode, or None.
        has_state_view: Whether `state_view()` has anything to return.
    """

    name: str
    observation_space: Space[Any]
    action_space: Space[Any]
    step_limit: int | None
    metadata: dict[str, Any]
    success: str | dict[str, Any] | None
    render_mode: str | None
    has_state_view: bool


def read_description(message: pb.Description, unpickle: bool) -> Description:
    show_warning(message.warning)
    return Description(
        name=message.name,
        observation_space=decode_space(message.observation_space),
        action_space=decode_space(message.action_space),
        step_limit=message.step_limit or None,
        metadata=loads(message.metadata_json or "{}", unpickle=unpickle),
        success=loads(message.success_json or "null"),
        render_mode=message.render_mode or None,
        has_state_view=message.has_state_view,
    )
