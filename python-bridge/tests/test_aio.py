"""What is asyncio's own. The conformance suite covers what every client does."""

import asyncio
import threading

import pytest
from support import CORRIDOR, assert_same, go_right, refused, stage

import rigline.aio


@pytest.fixture
def with_client(rig):
    async def run(work):
        async with await rigline.aio.connect(rig.address) as client:
            return await work(client)

    return lambda work: asyncio.run(asyncio.wait_for(run(work), 60))


def test_lanes_stepped_together_or_apart_equal_the_blocking_clients(rig, with_client):
    async def work(client):
        async with await client.make_vec("cartpole", 2) as envs:
            start, together = await envs.reset(seed=0), await envs.step([0, 1])
            apart = await asyncio.gather(*(lane.step(1) for lane in envs.lanes))
        with refused("cancelled"):
            await envs.step([0, 0])
        return start, together, [result[0] for result in apart]

    with rig.make_vec("cartpole", 2) as envs:
        expected = envs.reset(seed=0), envs.step([0, 1]), list(envs.step([1, 1])[0])
    assert_same(with_client(work), expected)


def test_an_async_policy_runs_on_the_loop(with_client):
    async def policy(observations):
        assert threading.current_thread() is threading.main_thread()
        await asyncio.sleep(0)
        return go_right(observations)

    result = with_client(lambda client: client.evaluate(CORRIDOR, policy, seeds=[0]))
    assert result.success_rate == 1


def test_cancelling_a_task_stops_its_round(with_client, name):
    async def work(client):
        curriculum = await client.curriculum(name, CORRIDOR, held_out_episodes=1)
        asked = asyncio.Event()

        async def stuck(observations):
            asked.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(curriculum.end_epoch(stuck))
        await asked.wait()
        task.cancel()
        # Rounds run in turn, so this one would wait for ever behind the first.
        return (await curriculum.end_epoch(go_right, max_steps=200)).epoch

    assert with_client(work) == 1


def test_a_wait_that_times_out_loses_no_event(with_client, name):
    async def work(client):
        curriculum = await client.curriculum(name, CORRIDOR)
        async with await client.watch(curriculum) as events:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(events), 0.02)
            await curriculum.set([{"wrappers": [stage(1)]}])
            first = await anext(events)
        return first.kind, first.data["number"], [event async for event in events]

    assert with_client(work) == ("epoch", 1, [])
