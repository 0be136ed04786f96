"""Agent environments and curricula as verl-agent's environment managers."""

from rigline._agent_lanes import Episode
from rigline._groups import GroupCounts
from rigline.verl._manager import Manager, make_envs

__all__ = ["Episode", "GroupCounts", "Manager", "make_envs"]
