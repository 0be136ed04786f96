"""Traces a module into an ONNX model that follows the conventions for a policy."""

from __future__ import annotations

import copy
import io
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from gymnasium import spaces

from rigline._errors import RiglineError, invalid
from rigline._output import write_output
from rigline._wire.batches import Layout
from rigline.torch._outputs import ActionOutputs

_OPSET = 17
# The server tries a model on two rows, and so finds one that the trace tied to this many.
_TRACED_ROWS = 3
_INSIDE = "module/"


def export_onnx(
    module: torch.nn.Module,
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    path: str | os.PathLike[str] | None = None,
    *,
    squash: bool = False,
) -> bytes:
    """Exports a PyTorch module as a policy that the server can run.

    Args:
        module: It is given a batch: a tensor or, for a Dict or Tuple, a dict of tensors named by
            their keys joined with ".". Discrete parts are int64 and the rest float32. It returns
            logits, a pair (mean, log_std), or actions.
        observation_space, action_space: One lane's spaces.
        path: A file to write it to as well.
        squash: Passes samples through tanh and stretches them over the action space, in place of
            clipping them to it.

    Returns:
        The ONNX bytes.

    Raises:
        RiglineError: `invalid_policy` if the module cannot be traced, or does not fit the spaces.

    Example:
        >>> onnx = rigline.torch.export_onnx(actor, env.observation_space, env.action_space)
    """
    if not isinstance(module, torch.nn.Module):
        raise invalid(f"Expected a torch.nn.Module, got {module!r:.200}.")
    return export(module, observation_space, action_space, path, squash=squash)


def export(
    module: torch.nn.Module,
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    path: str | os.PathLike[str] | None,
    *,
    squash: bool,
    own_inputs: dict[str, spaces.Box] | None = None,
) -> bytes:
    """With `own_inputs`, the module is given each part in its space's dtype, and then a dict of
    those inputs. It returns its result and a dict of further outputs, such as recurrent state.
    """
    actions = ActionOutputs(action_space, squash)
    layout = Layout(observation_space)
    parts = {leaf.name: leaf.space for leaf in layout.leaves if leaf.is_tensor}
    if not parts:
        raise invalid(f"The observation space {observation_space!r:.200} holds no tensor.")
    inputs = [*(name or "observation" for name in parts), *(own_inputs or {})]
    if twice := [name for name in inputs if inputs.count(name) > 1]:
        raise invalid(f'The observation\'s key "{twice[0]}" is the name of an input. Rename it.')
    examples = tuple(map(_example, [*parts.values(), *(own_inputs or {}).values()]))
    file = io.BytesIO()
    try:
        # A copy, so that the trainer's own module keeps its device and its mode.
        traced = _Traced(copy.deepcopy(module), parts, layout.is_leaf, own_inputs, actions)
        traced.cpu().eval()
        with torch.no_grad():
            outputs = list(traced.named_outputs(examples))
        _trace(traced, examples, outputs, file)
    except RiglineError:
        raise
    except Exception as error:
        message = f"Cannot export {type(module).__name__} for {observation_space!r:.200}: {error}"
        raise RiglineError("invalid_policy", message) from error
    model = _name_ends(onnx.load_from_string(file.getvalue()), inputs, actions.constants(outputs))
    data = bytes(model.SerializeToString())
    if path is not None:
        try:
            write_output(Path(path).expanduser(), data, "ONNX file")
        except OSError as error:
            raise invalid(f"Cannot write the ONNX file: {error}") from None
    return data


class _Traced(torch.nn.Module):
    def __init__(
        self,
        module: torch.nn.Module,
        parts: dict[str, spaces.Space[Any]],
        is_plain: bool,
        own_inputs: dict[str, spaces.Box] | None,
        actions: ActionOutputs,
    ) -> None:
        super().__init__()
        self.module, self.parts, self.is_plain = module, parts, is_plain
        self.own_inputs, self.actions = own_inputs, actions

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.named_outputs(tensors).values())

    def named_outputs(self, tensors: tuple[torch.Tensor, ...]) -> dict[str, torch.Tensor]:
        batch = {}
        for (name, space), tensor in zip(self.parts.items(), tensors, strict=False):
            is_discrete = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
            dtype = torch.int64 if is_discrete else torch.float32
            batch[name] = tensor.to(dtype) if self.own_inputs is None else tensor
        observations = batch[""] if self.is_plain else batch
        if self.own_inputs is None:
            return self.actions.read(self.module(observations))
        own = dict(zip(self.own_inputs, tensors[len(batch) :], strict=True))
        result, further = self.module(observations, own)
        return {**self.actions.read(result), **further}


def _example(space: Any) -> torch.Tensor:
    """Not a sample, which would advance the space's generator and so change a seeded run."""
    if isinstance(space, spaces.Box):
        value = np.clip(0, space.low, space.high)
    else:
        value = getattr(space, "start", 0)
    # PyTorch has few operations on the wider unsigned types.
    dtype = np.int64 if space.dtype.kind == "u" and space.dtype.itemsize > 1 else space.dtype
    return torch.from_numpy(np.full((_TRACED_ROWS, *space.shape), value, dtype))


def _trace(traced: _Traced, examples: tuple[Any, ...], outputs: list[str], file: Any) -> None:
    inputs = [f"input_{index}" for index in range(len(examples))]
    batched = [*inputs, *(name for name in outputs if name != "log_std")]
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but the newer one takes seconds, at every epoch.
        warnings.simplefilter("ignore", DeprecationWarning)
        # That advice is to make an LSTM's state an input, which recurrent state is.
        warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size other than")
        # PyTorch's own layers check their inputs' shapes, which is safe to leave out of a trace.
        torch.jit.TracerWarning.ignore_lib_warnings()
        torch.onnx.export(
            traced,
            examples,
            file,
            dynamo=False,
            opset_version=_OPSET,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes={name: {0: "N"} for name in batched},
        )


def _name_ends(model: Any, inputs: list[str], constants: dict[str, Any]) -> Any:
    """Names the inputs after the observation's keys, which may be any words at all."""
    model = onnx.compose.add_prefix(model, _INSIDE, rename_functions=False)
    graph, nodes = model.graph, list(model.graph.node)
    for value in graph.input:
        name = inputs[int(value.name.rpartition("_")[2])]
        nodes.insert(0, onnx.helper.make_node("Identity", [name], [value.name]))
        value.name = name
    taken = {value.name for value in graph.input}
    for name, array in constants.items():
        graph.initializer.append(onnx.numpy_helper.from_array(array, _INSIDE + name))
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.output.append(onnx.helper.make_tensor_value_info(_INSIDE + name, kind, array.shape))
    for value in list(graph.output):
        name = value.name.removeprefix(_INSIDE)
        if name not in taken:
            nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
            value.name = name
        elif name == "action" and constants:
            # Beside a distribution, it is only for other runtimes.
            graph.output.remove(value)
        else:
            raise invalid(f'The observation\'s key "{name}" is the name of an output. Rename it.')
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model
