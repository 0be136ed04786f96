"""The servers that follow a lead."""

from __future__ import annotations

from dataclasses import dataclass

from rigline._connection.transport import Transport
from rigline._wire.messages import pb


@dataclass(frozen=True)
class Follower:
    """`address` is where it listens on `host`. The counts start again each time that it joins."""

    host: str
    address: str
    episodes: int
    rollouts: int
    problems: list[str]


def list_followers(transport: Transport) -> list[Follower]:
    listed = transport.call("ClusterService.ListFollowers", pb.ListFollowersRequest()).followers
    return [Follower(f.host, f.address, f.episodes, f.rollouts, list(f.problems)) for f in listed]
