"""The policies that run in the server: ONNX models and language models."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rigline._arguments import checked_seed, is_file, optional_integer, read_file, text
from rigline._client.model_ref import model_message
from rigline._connection.transport import Transport
from rigline._errors import RiglineError, invalid
from rigline._wire.messages import pb
from rigline._wire.tensors import Array, read_column, write_column

ModelLike: TypeAlias = str | os.PathLike[str] | bytes


class Model:
    """An ONNX policy in the server. Get one from `Client.policy`.

    Attributes:
        name: Its digest, or its name in the server's config.
    """

    def __init__(self, transport: Transport, model: ModelLike) -> None:
        self._transport = transport
        self._onnx: bytes | None = None
        self._folder = ""
        if isinstance(model, bytes | bytearray | memoryview):
            self._onnx = bytes(model)
        elif isinstance(model, os.PathLike) or (isinstance(model, str) and is_file(model)):
            self._onnx = read_file(model, "ONNX file", "invalid_policy")
            self._folder = str(Path(model).expanduser().absolute().parent)
        elif isinstance(model, str):
            self.name = _configured(transport, model)
        else:
            raise RiglineError(
                "invalid_policy",
                "A model must be an ONNX path or bytes. A policy may also be "
                '"random", an EpisodePolicy, a callable, or an object with '
                f"act(observations, lanes, episode_starts). Got {model!r:.200}.",
            )
        self._upload(transport)

    def act(self, observations: Any, deterministic: bool = False, seed: int | None = None) -> Array:
        """Runs the model on one batch.

        Args:
            observations: A batch, as a vector environment gives it.
            deterministic: Takes the likeliest actions.
            seed: Seeds the sampling.

        Returns:
            An action for each row. For a model that outputs `logits`, they are indices from 0.
            A sole output with another name is returned as it is.

        Raises:
            RiglineError: `invalid_argument` or `invalid_policy` if the batch does not fit, or if
                the model is recurrent.

        Example:
            >>> rig.policy("policy.onnx").act(np.zeros((3, 4), np.float32)).shape
            (3,)
        """
        request = pb.ActRequest(
            model=self.name,
            deterministic=bool(deterministic),
            seed=None if seed is None else checked_seed(seed),
        )
        for name, tensor in _batch_tensors(observations).items():
            request.names.append(name)
            request.rows = len(tensor)
            write_column(request.observations.add(), tensor)
        try:
            response = self._transport.call(request, pb.ActResponse)
        except RiglineError as error:
            if error.code != "not_found" or not self._upload(self._transport):
                raise
            response = self._transport.call(request, pb.ActResponse)
        return read_column(response.actions, request.rows)

    def __repr__(self) -> str:
        return f"<rigline.Model {self.name}>"

    def _upload(self, transport: Transport) -> bool:
        """False for a configured model, which the server never forgets."""
        if self._onnx is None:
            return False
        request = pb.UploadPolicyRequest(onnx=self._onnx)
        if transport.private:
            # A name that is not Unicode must not stop a model that is all in one file.
            request.folder = self._folder.encode(errors="replace").decode()
        self.name = transport.call(request, pb.UploadPolicyResponse).model
        return True


def _configured(transport: Transport, name: str) -> str:
    known = list(transport.call(pb.ListPoliciesRequest(), pb.ListPoliciesResponse).models)
    if name not in known:
        others = f", and the server's own policies are {', '.join(known)}" if known else ""
        raise RiglineError("invalid_policy", f"There is no ONNX file {name!r:.500}{others}.")
    return name


def _batch_tensors(observations: Any) -> dict[str, Array]:
    found = list(_tensors(observations, (), in_tuple=False))
    # A batch of Sequences or Graphs is a tuple too, and what it holds need not have our rows.
    sure = [array for _, array, in_tuple in found if not in_tuple] or [a for _, a, _ in found[:1]]
    rows = {array.shape[:1] for array in sure}
    if len(rows) != 1 or rows == {()}:
        shapes = {name: array.shape for name, array, _ in found}
        raise invalid(f"Expected a batch: arrays whose first axis is the same, got {shapes}.")
    return {name: array for name, array, _ in found if array.shape[:1] in rows}


def _tensors(
    value: Any, path: tuple[Any, ...], in_tuple: bool
) -> Iterator[tuple[str, Array, bool]]:
    if isinstance(value, Mapping | tuple):
        is_tuple = isinstance(value, tuple)
        for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(child, (*path, key), in_tuple or is_tuple)
        return
    name = ".".join(map(str, path))
    try:
        array = np.asarray(value)
    except ValueError as error:
        if in_tuple:
            return
        raise invalid(f"The observations {name!r} are not an array: {error}") from None
    if array.dtype.kind in "biuf":
        yield name, array, in_tuple


@dataclass(frozen=True)
class LLMAgent:
    """A policy that the server plays by calling a language model.

    Args:
        model: "provider/name". By default it is the server's RIGLINE_MODEL.
        url: The model's endpoint. By default it is the server's RIGLINE_MODEL_URL.
        system_prompt: Replaces the default. A line on how to give an action always follows it.
        tools: False makes the model act by text alone.
        history: The latest steps that the model sees besides the task. By default it sees as many
            as fit its context.
        cache: Whether replies may come from the cache in the server's data folder. By default a
            provider's own model's do, and those of a model at a URL, which may be training, do not.
        effort: How hard the model thinks, in its provider's words, such as "low" or "high".
        temperature: The sampling temperature. By default it is the provider's.
        max_output_tokens: The limit for each reply, thinking included, 32,768 by default.
        context_tokens: How many tokens a prompt and its reply may have together.
        extra_body: Fields to merge into each request. A value of None removes a field.

    Raises:
        RiglineError: `invalid_argument` for an empty text, a count below 1 or a wrong type.

    Example:
        >>> agent = rigline.LLMAgent("anthropic/MODEL", system_prompt="You tidy houses.")
    """

    model: str | None = None
    url: str | None = None
    system_prompt: str | None = None
    _: KW_ONLY
    tools: bool = True
    history: int | None = None
    cache: bool | None = None
    effort: str | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    context_tokens: int | None = None
    extra_body: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if self.system_prompt is not None:
            text("system_prompt", self.system_prompt)
        self._message()

    def _message(self) -> pb.LlmAgent:
        return pb.LlmAgent(
            model=model_message(self),
            system_prompt=self.system_prompt,
            text_only=not self.tools,
            history=optional_integer("history", self.history),
            skip_cache=self.cache is not None and not self.cache,
            cache=bool(self.cache),
        )
