"""An agent environment's side of the pipe. Its answers have the form of a `js:` environment's."""

import pickle
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any, TypeVar

import cloudpickle

from rigline._client.parameters import parameter_messages
from rigline._wire.messages import pb, worker_pb
from rigline._wire.tagged_json import dumps_plain, loads
from rigline._worker import generators
from rigline._worker.copies import Copies
from rigline._worker.snapshots.chance import reseed
from rigline.environment import AgentEnvironment, Observation, Reset, Step, ToolCall, Verdict

_T = TypeVar("_T")

_OPTIONAL_METHODS = {
    "verify": "verify",
    "stateView": "state_view",
    "validActions": "valid_actions",
    "observe": "observe",
    "render": "render",
    "snapshot": "snapshot",
    "restore": "restore",
}


def declare(env: AgentEnvironment) -> str:
    tasks = env.tasks
    declaration = _present(
        tools=[_present(**vars(tool)) for tool in env.tools],
        tasks=None if tasks is None else [it if isinstance(it, str) else vars(it) for it in tasks],
        defaultParameters=_parameters(env),
        stepLimit=env.step_limit,
        rolloutLanes=env.rollout_lanes,
        warnings=env.warnings,
        takesAnyTool=env.takes_any_tool,
        takesWholeReply=env.takes_whole_reply,
        methods=[
            method
            for method, name in _OPTIONAL_METHODS.items()
            if getattr(type(env), name) is not getattr(AgentEnvironment, name)
        ],
    )
    return dumps_plain(declaration)


def _parameters(env: AgentEnvironment) -> dict[str, Any] | None:
    message = parameter_messages(env.default_parameters)
    if message is None:
        return None
    return {each.name: {"via": each.via, **_values(each)} for each in message.declared}


def _values(parameter: pb.Parameter) -> dict[str, Any]:
    if parameter.HasField("levels"):
        return {"levels": list(parameter.levels.values_json)}
    ends = parameter.range
    return {"range": [ends.easy, ends.target], "integer": ends.integer}


def answer_call(copies: Copies, call: worker_pb.Call) -> str:
    """Runs one method of a lane's copy. After an error, the server closes the lane's copy."""
    lane, method = call.lane, call.method
    argument = loads(call.argument_json)
    if method == "close":
        copies.discard(lane)
        return "null"
    if method == "reset":
        with copies.resetting([lane]):
            seed, kwargs = argument.get("seed"), argument.get("kwargs", "")
            env = copies.enter_to_reset(lane, seed, kwargs, dumps_plain(argument["options"]))
            return dumps_plain(_reset(env, argument))
    env = copies.enter(lane, only_looks=method not in ("step", "restore", "snapshot", "reseed"))
    if env is None:
        raise RuntimeError("This copy of the environment has not been reset.")
    return dumps_plain(_ANSWERS[method](env, argument))


def _reset(env: AgentEnvironment, start: dict[str, Any]) -> Any:
    result = _expect(Reset, env.reset(start.get("seed"), start.get("task"), start["options"]))
    return _present(
        observation=_observation(result),
        taskText=result.task_text,
        info=result.info,
        solution=result.solution,
        answer=result.answer,
    )


def _step(env: AgentEnvironment, action: Any) -> Any:
    result = _expect(Step, env.step(action if isinstance(action, str) else ToolCall(**action)))
    return _present(
        observation=_observation(result),
        reward=float(result.reward),
        terminated=bool(result.terminated),
        truncated=bool(result.truncated),
        invalid=bool(result.invalid),
        info=result.info,
    )


def _verdict(verdict: bool | Verdict) -> Any:
    return _present(**vars(verdict)) if isinstance(verdict, Verdict) else verdict


def _actions(actions: Any) -> Any:
    if actions is None:
        return None
    return [vars(action) if isinstance(action, ToolCall) else action for action in actions]


def _snapshot(env: AgentEnvironment, _: None) -> str:
    """The server only holds this text, and hands it back to a worker of the same environment."""
    state = generators.look_with(env.snapshot), generators.current().snapshot()
    return b64encode(cloudpickle.dumps(state)).decode()


def _restore(env: AgentEnvironment, text: str) -> None:
    own, lane = pickle.loads(b64decode(text))
    env.restore(own)
    # The generators come last, since `restore` may rebuild the world by drawing from them.
    generators.current().restore(lane)


_ANSWERS: dict[str, Callable[[AgentEnvironment, Any], Any]] = {
    "step": _step,
    "verify": lambda env, _: _verdict(env.verify()),
    "stateView": lambda env, _: env.state_view(),
    "validActions": lambda env, _: _actions(env.valid_actions()),
    "observe": lambda env, _: _observation(_expect(Observation, env.observe())),
    "render": lambda env, _: env.render(),
    "snapshot": _snapshot,
    "restore": _restore,
    "reseed": reseed,
}


def _observation(observation: Observation) -> Any:
    return {"text": observation.text, "data": observation.data}


def _expect(kind: type[_T], result: Any) -> _T:
    if isinstance(result, kind):
        return result
    raise TypeError(f"Expected a rigline.environment.{kind.__name__}, got {result!r:.200}")


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
