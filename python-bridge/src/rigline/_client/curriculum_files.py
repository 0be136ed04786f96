"""Curriculum files, which only servers parse, and the lessons that `rigline rig` exports."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rigline._arguments import environment_ref, read_file, text
from rigline._connection.transport import Transport
from rigline._errors import invalid, show_warning
from rigline._output import write_output
from rigline._wire.messages import pb
from rigline._wire.tagged_json import load_file

_FORMAT, _VERSION = "rigline.lessons", 1


def export_curriculum(transport: Transport, name: str, path: str | os.PathLike[str]) -> Path:
    target = _checked(path)
    request = pb.ExportCurriculumRequest(curriculum=name)
    content = transport.call(request, pb.ExportCurriculumResponse).file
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
            f"env= is only for a callable, got {env!r:.200}. Leave it out: the file has the id."
        )
    request = pb.ImportCurriculumRequest(
        file=read_file(_checked(path), "curriculum file", "not_found"),
        file_name=_checked(path).name,
        name=None if name is None else text("A curriculum's name", name),
        python_callable=environment_ref(env).python_callable,
    )
    response = transport.call(request, pb.ImportCurriculumResponse)
    show_warning(response.warning)
    return response.name


def _checked(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise invalid(f"Expected a file's path, got {path!r:.200}.")
    return Path(path)


def read_lessons(path: str | os.PathLike[str]) -> list[Any]:
    content = read_file(path, "lessons file", "not_found")
    try:
        data = load_file(content)
    except ValueError as error:
        raise invalid(f"{path} is not JSON: {error}") from None
    if not isinstance(data, dict) or data.get("format") != _FORMAT:
        raise invalid(f'{path} is not a lessons file, which has "format": "{_FORMAT}".')
    if data.get("version") != _VERSION:
        found = f"{data.get('version')!r:.50}"
        raise invalid(f"{path} has version {found}, and this release reads version {_VERSION}.")
    if not isinstance(lessons := data.get("lessons"), list):
        raise invalid(f'{path} needs a list under "lessons".')
    return lessons
