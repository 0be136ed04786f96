"""What each follower costs its lead, in bytes and in the lead's CPU time. Linux only.

One real follower is measured through a relay that counts bytes. Then this process poses as many
followers, each on its own connection, which repeat the real one's messages.
"""

from __future__ import annotations

import argparse
import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import grpc
import numpy as np

import rigline
from rigline._launch.private_server import ServerProcess
from rigline._wire.messages import pb

LESSONS, STAGE_ACTIONS, LANES = 32, 30, 256
EPISODES_A_BATCH, SWAPS = 100, 3
BEAT_SECONDS = 5


def lessons(epoch: int) -> list[dict[str, Any]]:
    """Shaped as the search designer's are: each a Stage that is bound to one seed."""
    seeds = range(2_000_000_000 + epoch * LESSONS, 2_000_000_000 + (epoch + 1) * LESSONS)
    stage = {"actions": [step % 2 for step in range(STAGE_ACTIONS)], "reaches": "0" * 16}
    staged = [{"wrappers": [{"stage": {**stage, "seed": s}}], "seeds": [s]} for s in seeds]
    return [{"wrappers": []}, *staged]


class Usage:
    """A server's CPU seconds and resident bytes so far."""

    def __init__(self, server: ServerProcess) -> None:
        self._folder = Path("/proc", str(server._process.pid))

    def seconds(self) -> float:
        fields = (self._folder / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident(self) -> int:
        return int((self._folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    async def of(self, work: Awaitable[Any]) -> float:
        before = self.seconds()
        await work
        return self.seconds() - before


@asynccontextmanager
async def counting_relay(target: str) -> AsyncIterator[tuple[str, dict[str, int]]]:
    sent = {"up": 0, "down": 0}

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, way: str) -> None:
        with suppress(ConnectionError):
            while data := await source.read(1 << 16):
                sent[way] += len(data)
                sink.write(data)
        sink.close()

    async def relay(near_in: asyncio.StreamReader, near_out: asyncio.StreamWriter) -> None:
        far_in, far_out = await asyncio.open_connection(*target.split(":"))
        await asyncio.gather(carry(near_in, far_out, "up"), carry(far_in, near_out, "down"))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", sent


async def until(condition: Callable[[], bool]) -> None:
    for _ in range(1200):
        if await asyncio.to_thread(condition):
            return
        await asyncio.sleep(0.5)
    raise TimeoutError("The lead did not catch up in ten minutes.")


def train(curriculum: rigline.Curriculum) -> int:
    with curriculum.make_vec(LANES) as envs:
        envs.reset(seed=0)
        return sum(int(envs.step(np.zeros(LANES, int))[2].sum()) for _ in range(200))


async def measure_bytes(lead: rigline.Client) -> None:
    curriculum = lead.curriculum("bench", env="cartpole", success={"return_at_least": 30})
    async with counting_relay(lead.address) as (address, sent):
        arguments = ["--with-parent", "--listen", "127.0.0.1:0", "--follow", address]
        follower = await asyncio.to_thread(ServerProcess, arguments)

        def show(what: str, count: int = 1) -> None:
            print(f"{what}: {sent['down'] / count:,.0f} B down, {sent['up'] / count:,.0f} B up")
            sent.update(up=0, down=0)

        try:
            with rigline.connect(follower.address) as rig:
                local = await asyncio.to_thread(rig.curriculum, "bench")
                show("Joining")
                episodes = await asyncio.to_thread(train, local)
                await until(lambda: lead.followers()[0].episodes == episodes)
                show(f"Each of {episodes:,} episodes", episodes)
                await asyncio.to_thread(curriculum.end_epoch, "random")
                rollouts = lead.followers()[0].rollouts
                show(f"Each of {rollouts} shared rollouts, with the round's epoch", rollouts)
                await asyncio.to_thread(curriculum.set, lessons(0))
                show(f"An epoch of {LESSONS} Stages of {STAGE_ACTIONS} actions")
        finally:
            await asyncio.to_thread(follower.stop)


class StandIn:
    """Answers at once, and plays nothing."""

    def __init__(self, address: str) -> None:
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self._channel = grpc.aio.insecure_channel(address, options)
        self.outbox: asyncio.Queue[Any] = asyncio.Queue()
        self.outbox.put_nowait(
            pb.FollowRequest(hello=pb.FollowerHello(version=rigline.__version__))
        )
        self.epochs = 0
        self._task = asyncio.create_task(self._follow())

    async def close(self) -> None:
        self._task.cancel()
        await self._channel.close()

    async def _requests(self) -> AsyncIterator[Any]:
        while True:
            yield await self.outbox.get()

    async def _follow(self) -> None:
        follow = self._channel.stream_stream(
            "/rigline.v1.ClusterService/Follow",
            pb.FollowRequest.SerializeToString,
            pb.FollowResponse.FromString,
        )
        async for response in follow(self._requests()):
            self.epochs += response.HasField("snapshots")
            self.outbox.put_nowait(pb.FollowRequest(answer=pb.FollowerAnswer(id=response.id)))


async def measure_cpu(lead: rigline.Client, usage: Usage, count: int) -> None:
    curriculum = lead.curriculum("bench")
    followers: list[StandIn] = []

    async def join() -> None:
        followers.extend(StandIn(lead.address) for _ in range(count))
        await until(lambda: all(each.epochs for each in followers))

    async def swap() -> None:
        for epoch in range(1, SWAPS + 1):
            await asyncio.to_thread(curriculum.set, lessons(epoch))
        await until(lambda: all(each.epochs > SWAPS for each in followers))

    async def report() -> None:
        lesson = curriculum.lessons[-1]
        ending = {"steps": 100, "success": True, "score": 1, "env_return": 1, "has_judge": True}
        episode = {"wrapper_set": lesson.wrapper_set, "seed": 2**31 - 1, "ending": ending}
        message = pb.FollowRequest()
        message.episodes.curriculum, message.episodes.environment = "bench", "cartpole"
        for _ in range(EPISODES_A_BATCH):
            message.episodes.episodes.add(**episode)
        for follower in followers * 2:
            follower.outbox.put_nowait(message)
        await until(lambda: all(f.episodes == 2 * EPISODES_A_BATCH for f in lead.followers()))

    before = usage.resident()
    print(f"With {count:,} followers, the lead's CPU time for")
    print(f"  all to join: {await usage.of(join()):.2f} s")
    print(f"  (and its memory grew by {(usage.resident() - before) / 1e6:.0f} MB)")
    idle = await usage.of(asyncio.sleep(3 * BEAT_SECONDS)) / (3 * BEAT_SECONDS)
    print(f"  an idle second: {idle:.3f} s")
    print(f"  an epoch swap: {await usage.of(swap()) / SWAPS:.2f} s")
    each = await usage.of(report()) / (2 * count * EPISODES_A_BATCH)
    print(f"  an episode, in batches of {EPISODES_A_BATCH}: {each * 1e6:.1f} µs")
    if (left := len(lead.followers())) != count:
        raise RuntimeError(f"Only {left} followers stayed, so these figures are too low.")
    await asyncio.gather(*(follower.close() for follower in followers))


async def main(count: int) -> None:
    with ExitStack() as stack:
        server = ServerProcess(["--with-parent", "--listen", "127.0.0.1:0"])
        stack.callback(server.stop)
        lead = stack.enter_context(rigline.connect(server.address))
        await measure_bytes(lead)
        await until(lambda: not lead.followers())
        await measure_cpu(lead, Usage(server), count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--followers", type=int, default=1000)
    asyncio.run(main(parser.parse_args().followers))
