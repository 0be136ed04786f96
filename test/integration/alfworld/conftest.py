"""ALFWORLD_DATA, or RIGLINE_TEST_DATA with an `alfworld` folder, names some real games."""

import os
from pathlib import Path

import pytest

import rigline

# Read first, because importing alfworld sets ALFWORLD_DATA.
TEST_DATA = os.environ.get("RIGLINE_TEST_DATA")
REAL_GAMES = os.environ.get("ALFWORLD_DATA") or (TEST_DATA and Path(TEST_DATA, "alfworld"))


@pytest.fixture(scope="session")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture(scope="session")
def real_games():
    if not REAL_GAMES or not any(Path(REAL_GAMES).rglob("game.tw-pddl")):
        print("\nSkipped: this test needs real games. Set ALFWORLD_DATA to their folder.")
        pytest.skip("ALFWORLD_DATA names no folder of real games.")
    return Path(REAL_GAMES).resolve()


@pytest.fixture(scope="session")
def own_games(tmp_path_factory):
    from kitchen import write_game

    root = tmp_path_factory.mktemp("games")
    write_game(root, "train")
    write_game(root, "train", "Mug", heated=True)
    write_game(root, "valid_unseen", "Mug")
    return root


@pytest.fixture(scope="session", params=["own_games", "real_games"])
def games(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def direct():
    from direct import Direct

    return Direct()
