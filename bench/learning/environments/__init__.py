"""The benchmark's own environments, written as a user would write them.

They know nothing of Rigline, have no snapshot methods, and draw all chance from `np_random`.
"""

from gymnasium import register
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

register("BallOnBeam-v0", f"{__name__}.balancing:BallOnBeam")
register("Drone-v0", f"{__name__}.balancing:Drone", max_episode_steps=150)
register("GustyBridge-v0", f"{__name__}.paths:GustyBridge", max_episode_steps=40)
register("Signposts-v0", f"{__name__}.paths:Signposts", max_episode_steps=40)
register("Rapids-v0", f"{__name__}.paths:Rapids", max_episode_steps=45)
register("Errands-v0", f"{__name__}.fetching:Errands")
register("Crane-v0", f"{__name__}.fetching:Crane")
register("Kitchen-v0", f"{__name__}.fetching:Kitchen")
register("PuckMaze-v0", f"{__name__}.mazes:PuckMaze", max_episode_steps=140)
register("Cave-v0", f"{__name__}.mazes:Cave", max_episode_steps=160)

# Sizes of other packages' environments that those do not register.
register(
    "FrozenLake16x16-v0",
    "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv",
    # The limit is that of FrozenLake8x8-v1, and over six times the shortest way across.
    max_episode_steps=200,
    kwargs={"desc": generate_random_map(size=16, seed=0), "is_slippery": False},
)
register(
    "MiniGrid-MultiRoom-N12-S10-v0",
    "minigrid.envs:MultiRoomEnv",
    kwargs={"minNumRooms": 12, "maxNumRooms": 12, "maxRoomSize": 10},
)
