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


def equal_groups(rig, plain_share=None):
    """Of 200 groups, before a round and after it."""
    runs = [measure(rig, seed, 100, size=8, rounds=1, plain_share=plain_share) for seed in (20, 21)]
    return [sum(counts.equal for counts in epoch) for epoch in zip(*runs, strict=True)]


def test_a_round_lowers_the_share_of_groups_with_equal_rewards(rig):
    uniform, rigged = equal_groups(rig)
    assert rigged < uniform


def test_lessons_that_have_most_of_the_weight_at_least_halve_it(rig):
    uniform, rigged = equal_groups(rig, plain_share=0.15)
    assert 0 < rigged <= uniform / 2
