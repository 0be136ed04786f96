"""OpenEnv's own clients and models, against a real server."""

import asyncio

import gymnasium
import httpx
import pytest
from openenv.core.env_server.mcp_types import CallToolAction, ListToolsAction
from openenv.core.env_server.types import EnvironmentMetadata, HealthResponse, SchemaResponse
from openenv.core.generic_client import GenericEnvClient
from openenv.core.mcp_client import MCPToolClient

import rigline


@pytest.fixture(scope="module")
def rig():
    with rigline.serve(openenv=True) as client:
        yield client


def test_an_episode_equals_gymnasiums_own(rig):
    local = gymnasium.make("CartPole-v1")
    with GenericEnvClient(base_url=rig.openenv_url("gym:CartPole-v1")).sync() as env:
        seed = 2**53 + 1
        result = env.reset(seed=seed)
        assert result.observation == {"value": local.reset(seed=seed)[0].tolist()}
        assert result.metadata["rigline"]["seed"] == seed
        while not result.done:
            result = env.step({"action": 1})
            observation, reward, terminated, _, _ = local.step(1)
            assert result.observation["value"] == observation.tolist()
            assert (result.reward, result.done) == (reward, terminated)


def test_the_http_routes_fit_openenvs_models(rig):
    models = {"schema": SchemaResponse, "metadata": EnvironmentMetadata, "health": HealthResponse}
    for route, model in models.items():
        response = httpx.get(f"{rig.openenv_url('game24')}/{route}", trust_env=False, timeout=60)
        model.model_validate(response.raise_for_status().json())


def test_the_tool_client_wins_a_game(rig, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MCPToolClient(base_url=rig.openenv_url("game24")).sync() as env:
        assert [tool.name for tool in env.list_tools()] == ["combine", "undo", "done"]
        env.reset(task="4-4-4-4")
        assert len(env.step(ListToolsAction()).observation.tools) == 3
        refused = env.step(CallToolAction(tool_name="combine", arguments={"left": 4}))
        assert refused.observation.error.error_type == "invalid_args"
        assert "16" in env.call_tool("combine", left=4, operator="*", right=4)
        env.call_tool("combine", left=16, operator="+", right=4)
        last = {"left": 20, "operator": "+", "right": 4}
        won = env.step(CallToolAction(tool_name="combine", arguments=last))
        assert (won.reward, won.done, env.state().step_count) == (1, True, 4)


def test_a_group_of_sessions_shares_a_task_across_an_epoch_swap(rig):
    curriculum = rig.curriculum("groups", "game24")
    url = rig.openenv_url(curriculum)

    async def start(group):
        async with GenericEnvClient(base_url=url) as env:
            facts = (await env.reset(group=group)).metadata["rigline"]
            assert (await env.step({"action": "done"})).done
            return facts["task"], facts["epoch"]

    async def starts(*groups):
        return await asyncio.gather(*map(start, groups))

    with rig.watch(curriculum) as events:
        [first] = set(asyncio.run(starts(*["a"] * 16)))
        curriculum.set([{"wrappers": [{"contract": {"use": "max_steps", "steps": 5}}]}])
        again, other = asyncio.run(starts("a", "b"))
        assert (again, other[1]) == (first, 1)
        assert next(events).data["episodes"][0]["task"] == first[0]


def test_a_fault_raises_and_gives_no_result(rig):
    class Broken(gymnasium.Wrapper):
        def step(self, action):
            raise OSError("the disk is full")

    curriculum = rig.curriculum("broken", lambda: Broken(gymnasium.make("CartPole-v1")))
    with GenericEnvClient(base_url=rig.openenv_url(curriculum)).sync() as env:
        env.reset()
        with pytest.raises(RuntimeError, match=r"(?s)the disk is full.*EXECUTION_ERROR"):
            env.step({"action": 0})
        assert not env.reset().done


def test_the_token_also_goes_in_a_header_and_is_needed(rig):
    url = httpx.URL(rig.openenv_url("game24"))
    bare = str(url.copy_with(userinfo=b""))
    headers = {"Authorization": f"Bearer {url.password}"}
    with GenericEnvClient(base_url=bare, headers=headers).sync() as env:
        assert "24" in env.reset().observation["text"]
    with pytest.raises(ConnectionError, match="401"):
        GenericEnvClient(base_url=bare).sync().connect()


def test_the_recipe_plays_two_epochs(run_recipe):
    lines = run_recipe("openenv_client.py").splitlines()
    assert [line.split(":")[0] for line in lines] == ["epoch 0", "epoch 1"]
