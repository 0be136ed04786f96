"""EnvHarness's own classes. It is on no index, so ENVHARNESS_PATH names a checkout."""

import os

import pytest

import rigline

TOY = "py:envharness.bridges.toy24.bridge:Toy24Env"
MULTIPLY = {"name": "combine", "arguments": {"i": 0, "j": 1, "op": "mul"}}
STOP = {"name": "stop", "arguments": {}}
CARDS = {"numbers": [1, 2, 3, 4]}


@pytest.fixture(scope="module")
def rig():
    if not os.environ.get("ENVHARNESS_PATH"):
        print("\nSkipped: this test needs EnvHarness. Set ENVHARNESS_PATH to a checkout.")
        pytest.skip("ENVHARNESS_PATH is not set.")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(os.environ["ENVHARNESS_PATH"])
        with rigline.serve() as client:
            yield client


def test_its_24_game_steps_as_it_does_directly(rig):
    from envharness import Action
    from envharness.bridges.toy24.bridge import Toy24Env

    theirs = Toy24Env()
    with rig.make(TOY) as env:
        assert [tool["name"] for tool in env.action_space.tools] == ["combine", "reset", "stop"]
        for seed, options in [(3, {}), (4, CARDS)]:
            first = theirs.reset(seed, options).observation
            assert env.reset(seed=seed, options=options)[0] == first.model_dump()
            for call in [MULTIPLY, MULTIPLY, MULTIPLY, STOP]:
                expected = theirs.step(Action(name=call["name"], kwargs=call["arguments"]))
                *step, info = env.step(call)
                facts = info.pop("rigline", None)
                assert [*step, info] == list(expected.model_dump().values())
            assert facts["success"] == theirs.evaluate().success
        assert facts["success"] and env.state_view()["initial_numbers"] == [1, 2, 3, 4]


def test_its_harnesses_go_inside_riglines_wrappers(rig):
    def make():
        from envharness import Action, Setup
        from envharness.bridges.toy24.bridge import Toy24Env

        return Setup(Toy24Env(), actions=[Action(name="combine", kwargs=MULTIPLY["arguments"])])

    wrappers = [
        {"stage": {"actions": [MULTIPLY]}},
        {"contract": {"use": "block_tools", "tools": ["reset"]}},
    ]
    with rig.make(make, wrappers=wrappers) as env:
        assert env.reset(options=CARDS)[0]["data"]["numbers"] == [2, 12]
        assert "blocked" in env.step({"name": "reset", "arguments": {}})[4]["rigline"]
        assert [env.step(call) for call in (MULTIPLY, STOP)][-1][4]["rigline"]["success"]
