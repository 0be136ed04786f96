"""A curriculum as a file. Only servers read and write what is in it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rigline._arguments import environment_ref, invalid, read_file, text
from rigline._client.results import show_warning
from rigline._connection.transport import Transport
from rigline._output import write_output
from rigline._wire.messages import pb


def export_curriculum(transport: Transport, name: str, path: str | os.PathLike[str]) -> Path:
    target = _checked(path)
    request = pb.ExportCurriculumRequest(curriculum=name)
    content = transport.call("CurriculumService.ExportCurriculum", request).file
    try:
        write_output(target, content, "curriculum file", make_folder=True)
    except OSError as error:
        raise invalid(f"Cannot write {target}: {error.strerror}.") from None
    return target


def import_curriculum(
    transport: Transport,
    path: str | os.PathLike[str],
    name: str | None,
    env: Callable[..., Any] | None,
) -> str:
    """Returns the new curriculum's name."""
    if env is not None and not callable(env):
        raise invalid(
            f"env= is only for a callable, as the file names any other. Got {env!r:.200}."
        )
    request = pb.ImportCurriculumRequest(
        file=read_file(_checked(path), "curriculum file", "not_found"),
        file_name=_checked(path).name,
        name=None if name is None else text("A curriculum's name", name),
        python_callable=environment_ref(env).python_callable,
    )
    response = transport.call("CurriculumService.ImportCurriculum", request)
    show_warning(response)
    return str(response.name)


def _checked(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise invalid(f"Expected a file's path, got {path!r:.200}.")
    return Path(path)
