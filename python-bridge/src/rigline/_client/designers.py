"""The designers and their options."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True, kw_only=True)
class SearchDesigner:
    """For `curriculum(designer=)`. It needs no model.

    `objective` is "band", or a weakness to red-team: the kind of a finding, such as "stops_early",
    or a family of harder lessons, such as "noise". `band` is the success rates that a lesson may
    have. With `harder=False`, mastered tasks are left as they are. Beside a trainer, harder lessons
    get only a small probe unless `harder=True` or an objective asks for them.
    """

    objective: str | None = None
    band: tuple[float, float] | None = None
    harder: bool | None = None


@dataclass(frozen=True)
class LLMDesigner:
    """For `curriculum(designer=)`.

    `model` is `provider/name`, and `url` its endpoint; the server's RIGLINE_MODEL and
    RIGLINE_MODEL_URL are the defaults. `objective` is "band", or a weakness to red-team, in words.
    `band` is the success rates that a lesson may have.
    """

    model: str | None = None
    url: str | None = None
    _: KW_ONLY
    objective: str | None = None
    band: tuple[float, float] | None = None
