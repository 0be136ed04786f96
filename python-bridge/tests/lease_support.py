"""Plays the same steps with and without leases."""

import warnings

import pytest
from support import assert_same

import rigline


def without_leases(envs):
    envs._lanes._direct.is_possible = False
    return envs


def leased_steps(envs):
    return envs._lanes._direct._finished


def get_a_lease(envs, actions):
    """Returns the last step. An idle lease is revoked, so a busy machine may need several tries."""
    for _ in range(200):
        before = leased_steps(envs)
        result = envs.step(actions)
        if leased_steps(envs) > before and envs._lanes._direct.has_lease:
            return result
    pytest.fail("No step was taken under a lease.")


def play_both(leased, served, steps=150, between=lambda _: None):
    assert_same(leased.reset(seed=1), without_leases(served).reset(seed=1))
    leased.action_space.seed(0)
    results = []
    for step in range(steps):
        actions = leased.action_space.sample()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rigline.FaultWarning)
            results.append(leased.step(actions))
            assert_same(results[-1], served.step(actions), f"step {step}")
        assert_same(leased._lanes.masks.rows, served._lanes.masks.rows)
        assert leased.replayed_steps == served.replayed_steps
        assert leased.skipped_steps == served.skipped_steps
        ended = results[-1][2] | results[-1][3]
        if leased.autoreset_mode.value == "Disabled" and ended.any():
            options = {"reset_mask": ended}
            assert_same(leased.reset(options=options), served.reset(options=options))
        between(step)
    assert leased_steps(leased) > 0 == leased_steps(served)
    leased.close(), served.close()
    return results


def facts(results, key):
    """Every value of one of Rigline's facts."""
    infos = [each for *_, info in results for each in (info, info.get("final_info", {}))]
    found = [info["rigline"] for info in infos if key in info.get("rigline", {})]
    return [value for each in found for value in each[key][each[f"_{key}"]]]
