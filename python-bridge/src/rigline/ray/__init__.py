"""A lead server, and a follower on each Ray node that needs one. Needs the extra `rigline[ray]`."""

from rigline._trainers.extras import needing

with needing("ray"):
    from rigline.ray._cluster import Cluster, start

__all__ = ["Cluster", "start"]
