"""`rigline.wrappers`: builders, files and hashes."""

import inspect
import json
import math

import numpy as np
import pytest
from support import ROOT, assert_same, refused

from rigline import wrappers as w

DEFINITIONS = json.loads((ROOT / "schema/wrappers.schema.json").read_text())["definitions"]
HOOKS = [name for name, body in DEFINITIONS.items() if "use" in body.get("properties", {})]
SCHEMAS = {
    **{name: DEFINITIONS[name] for name in [*HOOKS, "stage", "code", "chain"]},
    "leg": DEFINITIONS["chain"]["properties"]["then"]["items"],
}

# The TypeScript tests pin the same hash for this file.
AWKWARD_FILE, AWKWARD_HASH = ROOT / "test/wrappers/sets/awkward.yaml", "71063d993332eebb"
ARGUMENTS = {"a": np.int64(2**53 + 1), "b": None}
AWKWARD = [
    w.stage(np.array([[math.inf, -math.inf], [1, 0], [1e16, 1e-7]]), seed=np.uint64(2**64 - 1)),
    w.max_steps(np.int32(40)),
    w.code("""
        export function onAction(action) {\r
          return action;\r
        }
    """),
    w.add_hint("no: é🙂 $1", once=np.True_),
    w.chain(
        (
            w.leg(env_kwargs=ARGUMENTS),
            w.leg(env_kwargs=ARGUMENTS, when="failure", wrappers=[w.stage(by_task={7: ["yes"]})]),
        ),
        budget=200.0,
    ),
]


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_builder_takes_and_passes_on_exactly_its_schemas_options(name):
    builder, schema = getattr(w, name), SCHEMAS[name]
    parameters = inspect.signature(builder).parameters.values()
    required = {each.name for each in parameters if each.default is each.empty}
    assert required == set(schema.get("required", [])) - {"use"}

    def options_of(given):
        built = builder(**given)
        return built if name == "leg" else next(iter(built.values()))

    use = {"use": name} if name in HOOKS else {}
    every = {key: {key: []} if key == "by_task" else key for key in schema["properties"]}
    every.pop("use", None)
    assert {each.name for each in parameters} == every.keys()
    assert options_of(every) == use | every
    assert options_of({key: key for key in required}).keys() == use.keys() | required


def test_builders_give_plain_data_and_keep_options_that_are_zero():
    built = w.block_actions(np.array([[1, 2]]), reward=np.float32(0))
    assert_same(built, {"contract": {"use": "block_actions", "actions": [[1, 2]], "reward": 0.0}})
    with refused("invalid_wrappers", "not plain data"):
        w.stage([object()])


def test_a_set_has_the_hash_that_yaml_and_typescript_give_it(rig):
    assert rig.validate(AWKWARD) == rig.validate(AWKWARD_FILE) == AWKWARD_HASH
    canonical = rig.wrapper_set(AWKWARD_HASH)
    assert canonical[:4] == AWKWARD[:4]
    assert rig.validate(canonical) == AWKWARD_HASH


@pytest.mark.parametrize("name", ["set.yaml", "set.json"])
@pytest.mark.parametrize("wrappers", [AWKWARD, []], ids=["awkward", "empty"])
def test_a_saved_set_loads_as_it_was(rig, tmp_path, name, wrappers):
    w.save(wrappers, tmp_path / name)
    assert w.load(tmp_path / name, rig) == rig.wrapper_set(rig.validate(wrappers))


def test_a_file_from_pythons_own_json_loads_with_no_server_running(rig, tmp_path):
    (tmp_path / "set.json").write_text(json.dumps(AWKWARD, indent=2))
    assert rig.validate(w.load(tmp_path / "set.json")) == AWKWARD_HASH


def test_bad_files_and_sets_are_refused_with_the_cause(rig, tmp_path):
    w.save([w.stage([]), {"contract": {"use": "max_step"}}], tmp_path / "set.yaml")
    with refused("invalid_wrappers", r'set.yaml, line 2: .*Did you mean "max_steps"'):
        w.load(tmp_path / "set.yaml", rig)
    with refused("invalid_wrappers", "must be a list"):
        w.save(w.stage([]), tmp_path / "set.yaml")
    with refused("invalid_wrappers", "Cannot write"):
        w.save([], tmp_path / "missing/set.yaml")
