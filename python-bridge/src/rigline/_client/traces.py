"""Fetches and replays recorded episodes."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from rigline._arguments import environment_ref, is_file, read_file, text
from rigline._client.results import Replay
from rigline._connection.transport import Transport
from rigline._errors import invalid
from rigline._wire.messages import pb


def get_trace(transport: Transport, id: str) -> dict[str, Any]:
    request = pb.GetTraceRequest(id=text("id", id), paged=True)
    page = transport.call(request, pb.GetTraceResponse)
    trace = dict(json.loads(page.json))
    while page.next:
        request.after = page.next
        page = transport.call(request, pb.GetTraceResponse)
        trace["arrays"] |= json.loads(page.json)["arrays"]
    return trace


def replay(
    transport: Transport,
    trace: str | os.PathLike[str] | Mapping[str, Any],
    env: Callable[..., Any] | None,
) -> Replay:
    request = pb.ReplayRequest(python_callable=environment_ref(env).python_callable)
    try:
        if isinstance(trace, Mapping):
            # The steps hold the arrays' hashes, which are all that a replay compares.
            rest = {key: value for key, value in trace.items() if key != "arrays"}
            request.json = json.dumps(rest, allow_nan=False)
        elif isinstance(trace, os.PathLike) or is_file(text("trace", trace)):
            request.json = read_file(trace, "trace", "not_found").decode("utf-8-sig")
        else:
            request.id = trace
    except (TypeError, ValueError) as error:
        raise invalid(f"A trace must be JSON: {error}") from None
    response = transport.call(request, pb.ReplayResponse)
    difference = response.difference or None
    return Replay(difference is None, difference, json.loads(response.json or "{}"))
