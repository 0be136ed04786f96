"""Gymnasium spaces to and from the protocol's Space."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rigline._wire.messages import pb
from rigline._wire.tagged_json import dumps_plain, loads
from rigline._wire.tensors import DTYPES, dtype_code, from_bytes, to_bytes
from rigline.spaces import AgentAction, AnyText, Json

_NEVER_TEXT = (Json, AgentAction, spaces.Sequence, spaces.Graph, spaces.OneOf)


def is_text(space: spaces.Space[Any]) -> bool:
    """Text, or a custom space of strings such as MiniGrid's mission."""
    if isinstance(space, spaces.Text):
        return True
    # A sample would move the generator of the space, which its environment may draw from.
    if isinstance(space, _NEVER_TEXT) or not isinstance(space, spaces.Space):
        return False
    if space.dtype is not None:
        return space.dtype.kind == "U"
    try:
        return isinstance(space.sample(), str)
    except NotImplementedError:
        return False


def encode_space(space: Any) -> pb.Space:
    """Raises ValueError for a space that the protocol cannot carry."""
    if isinstance(space, spaces.Box):
        dtype, low, high = dtype_code(space.dtype), to_bytes(space.low), to_bytes(space.high)
        return pb.Space(box=pb.BoxSpace(dtype=dtype, shape=space.shape, low=low, high=high))
    if isinstance(space, spaces.Discrete):
        dtype, n, start = dtype_code(space.dtype), int(space.n), int(space.start)
        return pb.Space(discrete=pb.DiscreteSpace(dtype=dtype, n=n, start=start))
    if isinstance(space, spaces.MultiDiscrete):
        dtype, nvec, starts = dtype_code(space.dtype), space.nvec.ravel(), space.start.ravel()
        body = pb.MultiDiscreteSpace(
            dtype=dtype, shape=space.shape, nvec=nvec.tolist(), start=starts.tolist()
        )
        return pb.Space(multi_discrete=body)
    if isinstance(space, spaces.MultiBinary):
        bits = pb.MultiBinarySpace(shape=space.shape, declared_by_length=isinstance(space.n, int))
        return pb.Space(multi_binary=bits)
    if isinstance(space, spaces.Text) and not isinstance(space, AnyText):
        charset, longest = "".join(space.character_list), min(space.max_length, 2**32 - 1)
        text = pb.TextSpace(charset=charset, min_length=space.min_length, max_length=longest)
        return pb.Space(text=text)
    if isinstance(space, spaces.Dict):
        keys = list(space.spaces)
        if not all(isinstance(key, str) for key in keys):
            raise ValueError(f"the keys of a Dict space must be strings, got {keys}")
        return pb.Space(dict=pb.DictSpace(keys=keys, spaces=_encode_all(space.spaces.values())))
    if isinstance(space, spaces.Tuple):
        return pb.Space(tuple=pb.TupleSpace(spaces=_encode_all(space.spaces)))
    if isinstance(space, spaces.Sequence):
        feature = encode_space(space.feature_space)
        return pb.Space(sequence=pb.SequenceSpace(feature=feature, stack=space.stack))
    if isinstance(space, spaces.OneOf):
        return pb.Space(one_of=pb.OneOfSpace(spaces=_encode_all(space.spaces)))
    if isinstance(space, spaces.Graph):
        edge = None if space.edge_space is None else encode_space(space.edge_space)
        return pb.Space(graph=pb.GraphSpace(node=encode_space(space.node_space), edge=edge))
    if isinstance(space, Json):
        return pb.Space(json=pb.JsonSpace())
    if isinstance(space, AgentAction):
        tools = [_encode_tool(tool) for tool in space.tools]
        return pb.Space(agent_action=pb.AgentActionSpace(tools=tools))
    if is_text(space):
        return pb.Space(text=pb.TextSpace())
    raise ValueError(
        f"{type(space).__name__} is not a space that Rigline can carry. "
        "Wrap the environment so that it uses spaces from gymnasium.spaces or rigline.spaces"
    )


def _encode_all(children: Any) -> list[pb.Space]:
    return [encode_space(child) for child in children]


def _encode_tool(tool: dict[str, Any]) -> pb.Tool:
    schema = dumps_plain(tool["parameters"])
    return pb.Tool(name=tool["name"], description=tool["description"], parameters_json=schema)


def decode_space(message: pb.Space) -> spaces.Space[Any]:
    kind = message.WhichOneof("kind")
    body = getattr(message, kind) if kind else None
    if body is None:
        raise ValueError(
            "the server sent a kind of space that this client does not know. Upgrade it"
        )
    match kind:
        case "box":
            low, high = (from_bytes(data, body.dtype, body.shape) for data in (body.low, body.high))
            return spaces.Box(low, high, dtype=low.dtype.type)
        case "discrete":
            # Older Gymnasium has no `dtype` argument, and only int64.
            dtype = DTYPES[body.dtype]
            extra: dict[str, Any] = {} if dtype == np.int64 else {"dtype": dtype}
            return spaces.Discrete(body.n, start=body.start, **extra)
        case "multi_discrete":
            nvec, start = (np.reshape(v[:], tuple(body.shape)) for v in (body.nvec, body.start))
            return spaces.MultiDiscrete(nvec, dtype=DTYPES[body.dtype].type, start=start)
        case "multi_binary":
            return spaces.MultiBinary(body.shape[0] if body.declared_by_length else body.shape[:])
        case "text" if body.HasField("max_length") and body.HasField("charset"):
            return spaces.Text(body.max_length, min_length=body.min_length, charset=body.charset)
        case "text":
            return AnyText()
        case "dict":
            keyed = spaces.Dict(list(zip(body.keys, map(decode_space, body.spaces), strict=True)))
            # Otherwise `batch_space` would sort the keys.
            keyed.sort_keys = False
            return keyed
        case "tuple":
            return spaces.Tuple(map(decode_space, body.spaces))
        case "sequence":
            return spaces.Sequence(decode_space(body.feature), stack=body.stack)
        case "one_of":
            return spaces.OneOf(map(decode_space, body.spaces))
        case "graph":
            edge = decode_space(body.edge) if body.HasField("edge") else None
            return spaces.Graph(decode_space(body.node), edge)
        case "agent_action":
            return AgentAction(map(_decode_tool, body.tools))
        case _:
            return Json()


def _decode_tool(tool: pb.Tool) -> dict[str, Any]:
    parameters = loads(tool.parameters_json or "{}")
    return {"name": tool.name, "description": tool.description, "parameters": parameters}
