"""The lessons that `rigline rig` exports."""

from __future__ import annotations

import json
import os
from typing import Any

from rigline._arguments import invalid, read_file
from rigline._wire.tagged_json import loads

_FORMAT, _VERSION = "rigline.lessons", 1


def read_lessons(path: str | os.PathLike[str]) -> list[Any]:
    content = read_file(path, "lessons file", "not_found")
    try:
        data = loads(content.decode(json.detect_encoding(content)))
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
