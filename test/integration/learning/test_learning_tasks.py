"""The benchmark's own environments: a simple rule wins each of them, and random play does not."""

import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

sys.path.append(str(Path(__file__).parents[3]))

from bench.learning.curve import Curve
from bench.learning.environments.fetching import Crane, Errands, Kitchen
from bench.learning.environments.paths import Signposts
from bench.learning.tasks import TASKS

# Each policy reads only the latest observation, by thresholds and linear rules, as a small MLP can.


def ball_on_beam(position, speed, tilt):
    return 1 - int(np.clip(round(4 * (position + speed + tilt)), -1, 1))


def drone(x, y, across, up, roll):
    return np.clip([-2 * y - 2 * up, -2 * x - 2 * across - 4 * roll], -1, 1)


def gusty_bridge(progress, gust):
    return 1 - int(gust)


def signposts(*seen):
    return Signposts.ROADS[np.argmax(seen[4:7])][np.argmax(seen[:4])]


def rapids(current, wind, is_upper_half, progress):
    return 2 * int((current > 0) != (is_upper_half > 0.5)) + int(wind > 0)


def errands(x, y, *rest):
    way = np.subtract(Errands.SHOPS[np.argmax(rest[:3])], (4 * x + 4, 4 * y + 4))
    return np.argmax(Errands.MOVES @ way)


def crane(place, below, manifest, clock, *wanted):
    crate = Crane.MANIFESTS[int(manifest > 0)][np.argmax(wanted)]
    return 2 if below > 0.5 else int(crate > 4 * place + 8)


def kitchen(x, y, clock, *rest):
    x, y = round(4 * x + 4), round(2.5 * y + 2.5)
    shelf_x, shelf_y = Kitchen.SHELVES[np.argmax(rest[:4])]
    # The island is passed along the nearer wall.
    if x != shelf_x and y not in (2, 3):
        return 0 if shelf_x > x else 2
    if y != shelf_y:
        return 1 if shelf_y > y else 3
    return 4


def puck_maze(x, y, vx, vy):
    x, y = x + 3.5, y + 3.5
    if x > 5:
        aim = 5.5, y - 1
    elif y > 5:
        aim = x + 1, 5.5
    elif y > 3:
        aim = (1.5, y + 1) if x < 2 else (x - 1, 3.5)
    else:
        aim = (3.5, y + 1) if x > 3 else (x + 1, 1.5)
    return np.clip(2 * np.subtract(aim, (x, y)) - (vx, vy), -1, 1)


def cave(x, y, vx, vy, side):
    x, y = 2 * x + 5.5, 2 * y + 4
    if x > 7 or (x > 6 and y < 2):
        aim = (8 + 2 * side, 1.5) if y < 2 else (8, y - 1)
    elif x > 4:
        aim = (x + 1, 5.4) if y > 5 else (4.5, y + 1)
    else:
        aim = (x + 1, 1.5) if y < 2 else (1.5, y - 1)
    push = np.subtract(aim, (x, y)) - (vx, vy)
    return 1 + np.argmax([push[0], -push[0], push[1], -push[1]])


SCRIPTS = {
    "BallOnBeam": ball_on_beam,
    "Drone": drone,
    "GustyBridge": gusty_bridge,
    "Signposts": signposts,
    "Rapids": rapids,
    "Errands": errands,
    "Crane": crane,
    "Kitchen": kitchen,
    "PuckMaze": puck_maze,
    "Cave": cave,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_wins_and_random_play_does_not(name):
    curve, space = Curve(TASKS[name]), TASKS[name].make(real=True).action_space
    space.seed(0)
    scripted = curve.play(range(100), lambda batch, _: [SCRIPTS[name](*seen) for seen in batch])
    assert sum(scripted) > 95
    assert not any(curve.play(range(40), lambda batch, _: [space.sample() for _ in batch]))


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", SCRIPTS)
def test_it_is_an_ordinary_gymnasium_environment(name):
    check_env(TASKS[name].make(real=True).unwrapped)
