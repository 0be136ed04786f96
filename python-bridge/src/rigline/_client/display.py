"""Text and HTML for results. Whatever a user or a model wrote is escaped here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

_MAX_ROWS = 20
_STYLE = 'style="text-align: left; white-space: pre-wrap"'


def percent(rate: float | None, interval: tuple[float, float] | None = None) -> str:
    if rate is None:
        return "no verdict"
    return f"{rate:.0%}" + (
        " (95% interval {:.0%} to {:.0%})".format(*interval) if interval else ""
    )


def figure(value: float | None) -> str:
    return "none" if value is None else f"{value:,.6g}"


def paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p {_STYLE}>{escape(text)}</p>" for text in texts if text)


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Empty if there are no rows. Only the first rows of a long table are shown."""

    def row(tag: str, cells: Sequence[object]) -> str:
        return (
            f"<tr>{''.join(f'<{tag} {_STYLE}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"
        )

    if len(rows) > _MAX_ROWS:
        title += f" (the first {_MAX_ROWS} of {len(rows):,})"
    body = row("th", header) + "".join(row("td", cells) for cells in rows[:_MAX_ROWS])
    return f"<table><caption {_STYLE}>{escape(title)}</caption>{body}</table>" if rows else ""
