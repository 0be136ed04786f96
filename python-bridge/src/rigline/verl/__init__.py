"""Curricula for verl's agent loop, and as verl-agent's environment managers."""

from rigline._trainers.agent_lanes import Episode
from rigline._trainers.groups import GroupCounts
from rigline.verl._configure import configure
from rigline.verl._manager import Manager, make_envs

__all__ = ["Episode", "GroupCounts", "Manager", "configure", "make_envs"]
