"""A curriculum wastes fewer groups than uniform sampling. bench/groups.py measures it at length."""

import runpy
from pathlib import Path

import pytest

import rigline

measure = runpy.run_path(str(Path(__file__).parents[3] / "bench/groups.py"))["measure"]


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


def test_a_round_at_least_halves_the_share_of_groups_with_equal_rewards(rig):
    runs = [measure(rig, seed, 100, size=8, rounds=1) for seed in (20, 21)]
    uniform, rigged = (sum(counts.equal for counts in epoch) for epoch in zip(*runs, strict=True))
    assert 0 < rigged <= uniform / 2
