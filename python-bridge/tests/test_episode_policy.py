"""The user's own loop plays whole episodes, for evaluations and for the rigger."""

import asyncio
import random
import threading
import time

import pytest
from support import assert_same, hook, refused

import rigline
import rigline.aio
from rigline import EpisodePolicy

SUM = "py:agents:Sum"
pytestmark = pytest.mark.filterwarnings("ignore::rigline.FaultWarning")


def seed_of(episode):
    return episode.info["rigline"]["seed"]


def count_up(episode):
    while not episode.ended:
        episode.step("one")


async def count_up_async(episode):
    while not episode.ended:
        await episode.step("one")


class Counter:
    async def __call__(self, episode):
        await count_up_async(episode)


def score(rig, play, episodes=4, **options):
    """Plays the task that three steps of "one" win."""
    return rig.evaluate(SUM, EpisodePolicy(play, **options), tasks=["3"], episodes=episodes)


@pytest.mark.parametrize("play", [count_up, count_up_async, Counter(), lambda e: count_up_async(e)])
def test_every_kind_of_function_plays(rig, play):
    result = rig.evaluate(SUM, EpisodePolicy(play), episodes=2)
    assert (result.episodes, result.successes, result.faults, result.steps) == (4, 2, 0, 14)


@pytest.mark.parametrize(
    ("env", "action", "wrappers"),
    [("gym:Taxi-v4", 1, [hook("step_penalty", penalty=0.5)]), ("game24", "undo", None)],
)
def test_an_episode_shows_what_an_environment_does(rig, env, action, wrappers):
    options = {"wrappers": wrappers, "max_episode_steps": 3}
    seen = []

    def play(episode):
        seen.extend([(episode.observation, episode.info), episode.action_mask, episode.tools])
        while not episode.ended:
            seen.append(episode.step(action))

    rig.evaluate(env, EpisodePolicy(play), seeds=[7], **options)
    # An evaluation draws luck for the hooks, where a seeded reset leaves it to the seed.
    seen[0][1]["rigline"].pop("hook_seed", None)
    with rig.make(env, **options) as made:
        expected = [made.reset(seed=7), made.action_masks(), made.tools() or []]
        assert_same(seen, expected + [made.step(action) for _ in range(3)])


def test_a_chains_next_leg_brings_its_own_tools(rig):
    names = []

    def play(episode):
        *_, info = [episode.step("one") for _ in range(3)][-1]
        names.extend([info["rigline"]["hand_off"], *(tool["name"] for tool in episode.tools)])

    wrappers = [{"chain": {"then": [{"env": "household"}]}}]
    rig.evaluate(SUM, EpisodePolicy(play), tasks=["3"], wrappers=wrappers)
    assert names[0] == "household" and "open" in names and "add" not in names


def test_as_many_run_at_once_as_asked_and_no_more(rig):
    together = threading.Barrier(40, timeout=60)
    running, most = set(), []

    def play(episode):
        running.add(episode)
        most.append(len(running))
        together.wait()
        episode.step("done")
        running.remove(episode)

    result = rig.evaluate("game24", EpisodePolicy(play, concurrency=40), seeds=range(80))
    assert (result.episodes, result.faults, max(most)) == (80, 0, 40)


def test_a_slow_episode_holds_up_no_other(rig):
    last_has_ended = threading.Event()

    def play(episode):
        seed = seed_of(episode)
        assert seed > 0 or last_has_ended.wait(60)
        episode.step("done")
        if seed == 9:
            last_has_ended.set()

    assert rig.evaluate("game24", EpisodePolicy(play, concurrency=2), seeds=range(10)).faults == 0


@pytest.mark.parametrize("steps_before", [0, 1, 3])
def test_an_episode_that_raises_is_lost_even_after_its_win_and_the_others_go_on(rig, steps_before):
    starts = iter(range(8))

    async def play(episode):
        if next(starts) == 0:
            for _ in range(steps_before):
                await episode.step("one")
            raise KeyError("no such tool")
        await count_up_async(episode)

    with pytest.warns(rigline.FaultWarning, match="KeyError: 'no such tool'.*test_episode_policy"):
        result = score(rig, play, 8, concurrency=2)
    assert (result.episodes, result.successes, result.faults) == (8, 7, 1)


def test_an_episode_that_is_left_early_is_lost_but_is_no_fault(rig):
    result = score(rig, lambda episode: episode.step("one"))
    assert (result.success_rate, result.faults, result.steps) == (0, 0, 4)
    assert "The agent left 4 episodes early. Such episodes are not won." in result.notes


def test_leaving_early_does_not_raise_a_negative_return(rig):
    def play_one_of_two(episode):
        is_played = seed_of(episode) == 0
        while is_played and not episode.ended:
            episode.step(1)

    policy = EpisodePolicy(play_one_of_two)
    assert rig.evaluate("gym:Taxi-v4", policy, seeds=[0, 1], max_episode_steps=5).mean_return == -5
    assert rig.evaluate("gym:Taxi-v4", policy, seeds=[1], max_episode_steps=5).mean_return is None


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", [ValueError, SystemExit])
def test_an_agent_that_always_raises_is_a_bug_and_is_stopped_early(rig, is_async, kind):
    seeds = []

    def play(episode):
        seeds.append(seed_of(episode))
        raise kind(f"seed {seed_of(episode)}")

    async def play_async(episode):
        play(episode)

    with pytest.raises(kind, match="seed 0"):
        rig.evaluate("game24", EpisodePolicy(play_async if is_async else play, 3), seeds=range(50))
    assert sorted(seeds) == [0, 1, 2]


def test_a_round_with_such_a_bug_starts_no_epoch(rig, name):
    curriculum = rig.curriculum(name, "game24")
    with pytest.raises(ZeroDivisionError):
        curriculum.end_epoch(EpisodePolicy(lambda _: 1 / 0), max_steps=2000)
    assert curriculum.epoch == 0


def test_a_refused_action_can_be_caught_and_an_ended_episode_takes_no_step(rig):
    def play(episode):
        for wrong in (7, "left"):
            with refused("invalid_action"):
                episode.step(wrong)
        while not episode.ended:
            episode.step(0)
        with refused("needs_reset"):
            episode.step(0)

    result = rig.evaluate("cartpole", EpisodePolicy(play), seeds=[0], max_episode_steps=2)
    assert (result.faults, result.steps) == (0, 2)


def test_overlapping_steps_are_played_in_order(rig):
    async def play(episode):
        steps = (episode.step(action) for action in ("one", "what", "one", "one", "one"))
        *played, late = await asyncio.gather(*steps, return_exceptions=True)
        assert [step[0]["text"] == "What?" for step in played] == [False, True, False, False]
        assert late.code == "needs_reset"

    assert score(rig, play).success_rate == 1


@pytest.mark.parametrize("command", ["raise", "exit"])
def test_an_environment_that_breaks_truncates_only_that_episode(rig, command):
    starts, last = iter(range(4)), []

    async def play(episode):
        if next(starts) == 1:
            last.extend(await episode.step(command))
        await count_up_async(episode)

    result = score(rig, play)
    assert (result.successes, result.faults) == (3, 1)
    assert last[1:4] == [0, False, True] and last[4]["rigline"]["fault"]


def wander(pause):
    def play(episode):
        luck = random.Random(episode.seed)
        while not episode.ended:
            time.sleep(random.uniform(0, pause))
            episode.step(luck.choice(episode.observation["data"]["valid_actions"][:-1]))

    return play


def test_a_seeded_round_teaches_and_does_not_depend_on_timing(rig, name):
    def run(pause):
        settings = {"seed": 0, "tasks_per_round": 2, "held_out_episodes": 4}
        curriculum = rig.curriculum(f"{name}-{pause}", "game24", **settings)
        policy = EpisodePolicy(wander(pause), concurrency=8)
        return curriculum.end_epoch(policy, baseline=EpisodePolicy(wander(0)), max_steps=3000)

    quick, slow = run(0), run(0.002)
    assert quick.accepted and quick.held_out.episodes > 0
    assert (quick.accepted, quick.cost, quick.held_out) == (slow.accepted, slow.cost, slow.held_out)


def test_a_round_takes_an_agent_that_never_moves(rig, name):
    report = rig.curriculum(name, "game24").end_epoch(EpisodePolicy(lambda _: None), max_steps=1000)
    assert (report.held_out.success_rate, report.held_out.faults, report.accepted) == (0, 0, [])


def test_a_cancelled_round_refuses_its_episodes_next_step(rig, name):
    started, cancelled, codes = threading.Event(), threading.Event(), []
    done = threading.Event()

    def play(episode):
        started.set()
        cancelled.wait(60)
        try:
            episode.step("undo")
        except rigline.RiglineError as error:
            codes.append(error.code)
        done.set()

    future = rig.curriculum(name, "game24").end_epoch(EpisodePolicy(play, 1), wait=False)
    assert started.wait(60) and future.cancel()
    cancelled.set()
    assert done.wait(60) and codes == ["cancelled"]


def test_blocking_calls_share_one_event_loop(rig):
    loops = set()

    async def play(_):
        loops.add(asyncio.get_running_loop())

    score(rig, play), score(rig, play)
    assert len(loops) == 1


def test_under_asyncio_it_runs_on_the_callers_loop_and_is_cancelled_with_the_call(rig):
    async def main():
        started, stopped = asyncio.Event(), asyncio.Event()

        async def hang(_):
            assert threading.current_thread() is threading.main_thread()
            started.set()
            try:
                await asyncio.Future()
            finally:
                stopped.set()

        async with await rigline.aio.connect(rig.address) as client:
            call = asyncio.create_task(score(client, hang))
            await started.wait()
            call.cancel()
            await stopped.wait()
            return [(await score(client, play)).successes for play in (count_up, count_up_async)]

    assert asyncio.run(asyncio.wait_for(main(), 60)) == [4, 4]


def test_bad_arguments_are_named():
    with refused("invalid_policy", "play must be a function"):
        EpisodePolicy("agent")
    for concurrency in (0, 1025, 2.5):
        with refused("invalid_argument", "concurrency must be an integer from 1 to 1024"):
            EpisodePolicy(count_up, concurrency)
