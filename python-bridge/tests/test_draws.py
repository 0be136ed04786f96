"""`draw`, `grade` and `observe`, and the prefix lessons that they steer, with scripted models."""

import asyncio
import json
import multiprocessing
import pickle
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from statistics import mean

import numpy as np
import pytest
from support import public_server, refused

import rigline
import rigline.aio
from rigline import wrappers as w

REVERSE = "py:reply_envs:Reverse"
STEPS = [f"Step {word} goes like this.\n" for word in "abcde"]


def write_questions(folder, count, worked=True):
    rows = [
        {"id": f"q{n}", "question": f"What is {n} + 1000?", "answer": str(n + 1000)}
        | ({"solution": "".join(STEPS) + f"So it is {n + 1000}."} if worked else {})
        for n in range(count + 2)
    ]
    for row in rows[count:]:
        row["split"] = "test"
    path = folder / "questions.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return f"qa:{path}"


def number_of(draw):
    return int(draw.task[1:])


def steps_given(draw):
    return draw.prefix.count("\n")


def train(curriculum, chance_of, epochs, count):
    luck = random.Random(0)
    for _ in range(epochs):
        draws = curriculum.draw(count)
        rewards = [[luck.random() < chance_of(draw) for _ in range(8)] for draw in draws]
        curriculum.observe(draws, rewards)
        report = curriculum.end_epoch()
    return report


def test_each_question_gets_its_own_length_which_shrinks(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 12))

    def model(needs):
        return lambda draw: (0, 0.4, 1)[1 + np.sign(steps_given(draw) - needs[number_of(draw) % 2])]

    report = train(curriculum, model([1, 4]), 8, 48)
    assert (report.cost.observe, report.cost.search, report.cost.validate) == (0, 0, 0)
    draws = curriculum.draw(600)
    for parity, needed in enumerate([1, 4]):
        lengths = Counter(steps_given(draw) for draw in draws if number_of(draw) % 2 == parity)
        assert lengths.most_common(1)[0][0] == needed
    assert {draw.prefix for draw in draws} <= {"".join(STEPS[:n]) for n in range(6)}
    assert not any("Step" in draw.observation["text"] for draw in draws)
    assert max(map(number_of, draws)) == 11
    assert mean(draw.prefix == "" for draw in draws) > 0.07

    train(curriculum, model([-1, -1]), 8, 48)
    assert mean(draw.prefix == "" for draw in curriculum.draw(200)) > 0.95


@pytest.mark.parametrize("count", [30, 6000])
def test_questions_whose_rewards_never_differ_are_drawn_less(rig, name, tmp_path, count):
    curriculum = rig.curriculum(name, write_questions(tmp_path, count, worked=False))
    kinds = [[0] * 8, [1] * 8, [0.5] * 8, [0, 1] * 4]
    draws = curriculum.draw(4 * count + 100)
    curriculum.observe(draws, [kinds[number_of(draw) % 4] for draw in draws])
    curriculum.end_epoch()
    drawn = Counter(number_of(draw) % 4 for draw in curriculum.draw(2000))
    assert all(0 < drawn[kind] < drawn[3] / 5 for kind in range(3)), drawn


def test_unseen_questions_get_the_prefix_that_like_ones_need(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 3000))
    train(curriculum, lambda draw: (0, 0, 0, 0, 0.4, 1)[steps_given(draw)], 6, 32)
    draws = curriculum.draw(2000)
    assert Counter(map(steps_given, draws)).most_common(1)[0][0] == 4
    assert len({draw.task for draw in draws}) > 1000


def rest_of(draw):
    return draw.observation["text"][::-1].removeprefix(draw.prefix)


def test_prefixes_and_levels_work_together_on_endless_tasks(rig, name):
    curriculum = rig.curriculum(name, REVERSE, parameters={"length": rigline.Range(2, 10)})
    train(curriculum, lambda draw: {5: 0.4}.get(left := len(rest_of(draw)), left < 5), 12, 32)
    draws = curriculum.draw(600)
    assert all(len(draw.observation["text"]) == draw.parameters["length"] for draw in draws)
    mix = Counter((draw.parameters["length"], len(rest_of(draw))) for draw in draws)
    assert mix[5, 5] > 30 and mix[10, 5] > 30, mix
    assert mix[10, 10] > 30 and mix[2, 2] > 0, mix
    helped = next(draw for draw in draws if draw.prefix)
    replies = [rest_of(helped), helped.prefix + rest_of(helped), ""]
    assert curriculum.grade(helped, replies) == [1, 0, 0]


def test_every_easier_level_is_reviewed_and_one_that_slips_more(rig, name):
    curriculum = rig.curriculum(
        name, REVERSE, parameters={"length": rigline.Levels([*range(1, 11)])}
    )
    train(curriculum, lambda draw: 1, 4, 64)
    train(curriculum, lambda draw: {4: 0.7, 10: 0.8}.get(draw.parameters["length"], 1), 6, 64)
    drawn = Counter(draw.parameters["length"] for draw in curriculum.draw(1500))
    assert drawn.keys() == set(range(1, 11)), drawn
    assert drawn[4] > 3 * drawn[2], drawn


def test_prefixes_can_be_turned_off(rig, name):
    curriculum = rig.curriculum(name, REVERSE, scheduler={"prefixes": 0})
    train(curriculum, lambda draw: 0, 2, 8)
    assert {draw.prefix for draw in curriculum.draw(50)} == {""}


def test_a_rare_win_becomes_the_solution(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 4, worked=False))
    draws = curriculum.draw(40)
    lucky = next(draw for draw in draws if draw.task == "q2")
    win = "Add them.\nCarry nothing.\nThat makes 1,002.\nCheck it.\nAnswer: 1002"
    curriculum.observe(lucky, curriculum.grade(lucky, [win] + ["Answer: 7"] * 7))
    curriculum.observe(draws, np.zeros((40, 8)))
    curriculum.end_epoch()
    helped = [draw for draw in curriculum.draw(200) if draw.prefix]
    assert {draw.task for draw in helped} == {"q2"}
    assert {draw.prefix for draw in helped} <= {"Add them.\n", "Add them.\nCarry nothing.\n"}
    assert "Answer" not in str(curriculum.lessons)
    assert curriculum.grade(helped[0], ["Answer: 1002", ""]) == [1, 0]
    train(curriculum, lambda draw: draw.task == "q2", 8, 40)
    assert {draw.prefix for draw in curriculum.draw(200)} == {""}


def test_a_rare_win_on_an_endless_generator_keeps_its_seed(rig, name):
    curriculum = rig.curriculum(name, REVERSE, env_kwargs={"solves": False})
    lucky, *others = curriculum.draw(8)
    curriculum.observe(lucky, curriculum.grade(lucky, [rest_of(lucky), "", "", ""]))
    curriculum.observe(others, np.zeros((7, 4)))
    curriculum.end_epoch()
    helped = [draw for draw in curriculum.draw(200) if draw.prefix]
    assert {draw.seed for draw in helped} == {lucky.seed}
    assert curriculum.grade(helped[0], [rest_of(helped[0])]) == [1]


def test_lanes_get_prefixes_and_held_out_questions_do_not(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 6))
    with curriculum.make_vec(32, autoreset_mode="Disabled") as envs:
        envs.reset(seed=0)
        envs.step(["Answer: 7"] * 32)
        curriculum.end_epoch()
        observations, _ = envs.reset(seed=1)
        prefixes = [data.get("prefix", "") for data in observations["data"]]
        assert sum(map(bool, prefixes)) > 16
        assert all(map(str.endswith, observations["text"], prefixes))
        replies = [f"Answer: {int(text.split()[2]) + 1000}" for text in observations["text"]]
        assert envs.step(replies)[1].all()
    seen = []

    def policy(observations):
        seen.extend(observations["text"])
        return ["Answer: 7"] * len(observations["text"])

    assert curriculum.end_epoch(policy).held_out.episodes > 0
    held_out = [text for text in seen if int(text.split()[2]) >= 6]
    assert held_out and not any("Step" in text for text in held_out)
    with refused("invalid_argument", "held-out tasks run under them"):
        rig.curriculum(f"{name}-2", REVERSE, wrappers=[w.give_prefix(0.5)])


def test_a_rare_win_gives_no_prefix_that_wins_alone(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 1, worked=False))
    [lucky] = curriculum.draw()
    win = "Add them.\nIt is 10^3\nCheck it.\nAnswer: 1000"
    curriculum.observe(lucky, curriculum.grade(lucky, [win] + ["Answer: 7"] * 7))
    train(curriculum, lambda draw: 0, 3, 8)
    assert {draw.prefix for draw in curriculum.draw(200)} == {"", "Add them.\n"}


def with_prefix(rig, name, env, text, **options):
    curriculum = rig.curriculum(name, env, **options)
    curriculum.set([{"wrappers": [w.give_prefix(1, text=text)]}])
    return curriculum


def rewards_on_lanes(curriculum, replies):
    with curriculum.make_vec(len(replies)) as envs:
        envs.reset(seed=0)
        return envs.step(replies)[1].tolist()


@pytest.mark.parametrize(
    ("prefix", "rest", "pays_bare_answer"),
    [("Add.\n", "So it is 1000.", 1), ("0+9=9;", " so 9+991=1000", 1), ("Answer: 10", "00", 0)],
)
def test_a_whole_reply_pays_after_a_prefix(rig, name, tmp_path, prefix, rest, pays_bare_answer):
    curriculum = with_prefix(rig, name, write_questions(tmp_path, 1), prefix)
    replies = [rest, "The sum is 1000.\nAnswer: 1000", "Answer: 7", "", "1000"]
    assert rewards_on_lanes(curriculum, replies) == [1, 1, 0, 0, 1]
    assert curriculum.grade(curriculum.draw()[0], replies) == [1, 1, 0, 0, pays_bare_answer]


def test_a_choice_stays_a_valid_action_after_a_prefix(rig, name, tmp_path):
    path = tmp_path / "choices.jsonl"
    path.write_text(json.dumps({"question": "Which?", "choices": ["up", "down"], "answer": "B"}))
    curriculum = with_prefix(rig, name, f"qa:{path}", "Think.\n", wrappers=[w.block_invalid()])
    with curriculum.make_vec(2) as envs:
        envs.reset(seed=0)
        _, rewards, terminated, *_ = envs.step(["A", "B"])
    assert rewards.tolist() == [0, 1] and terminated.all()


def test_a_lane_of_your_own_takes_the_rest_or_the_whole_solution(rig, name):
    curriculum = rig.curriculum(name, REVERSE)
    curriculum.set([{"wrappers": [w.give_prefix(0.5)]}])
    with curriculum.make() as env:
        for start, wins in [(5, True), (0, True), (3, False)]:
            answer = env.reset(seed=start)[0]["text"][:10][::-1]
            assert env.step(answer[start:])[4]["rigline"]["success"] == wins


def test_no_verifier_pays_for_a_prefix_alone(rig, name):
    curriculum = with_prefix(rig, name, "py:reply_envs:Lenient", "Any")
    assert curriculum.grade(curriculum.draw()[0], ["thing", "", "\n"]) == [1, 0, 0]


def test_a_verifier_that_fails_on_every_reply_is_an_error(rig, name):
    curriculum = rig.curriculum(name, REVERSE)
    [draw] = curriculum.draw()
    with refused("fault", "broke the verifier"):
        curriculum.grade(draw, ["raise", "raise"])
    assert curriculum.grade(draw, ["no"]) + curriculum.grade(draw, ["raise"]) == [0, 0]


def test_a_draw_of_another_curriculum_of_the_same_name_is_refused(rig, name, tmp_path):
    [stranger] = rig.curriculum(name, write_questions(tmp_path, 2)).draw()
    (tmp_path / "other").mkdir()
    with rigline.serve() as other:
        curriculum = other.curriculum(name, write_questions(tmp_path / "other", 2))
        with refused("invalid_argument", "is not a draw of the curriculum"):
            curriculum.observe(stranger, [1])


def test_seeds_that_come_to_hold_out_a_trained_question_are_refused(tmp_path):
    env = write_questions(tmp_path, 20)
    with rigline.serve(data=tmp_path / "data") as rig:
        curriculum = rig.curriculum("sums", env, held_out=range(8))
        train(curriculum, lambda draw: 0, 1, 100)
        curriculum.end_epoch(lambda seen: ["no"] * len(seen["text"]), max_steps=500)
    with rigline.serve(data=tmp_path / "data") as rig:
        assert rig.curriculum("sums", env).draw()
    write_questions(tmp_path, 27)
    with rigline.serve(data=tmp_path / "data") as rig:
        with refused("conflict", "was trained on and would be held out"):
            rig.curriculum("sums", env, accept_changes=True)
        with pytest.warns(RuntimeWarning, match="by seed"):
            assert rig.curriculum("sums").epoch == 2


def test_a_round_with_a_policy_and_no_trainer_gives_prefixes(rig, name):
    curriculum = rig.curriculum(name, REVERSE)
    curriculum.end_epoch(lambda seen: ["no"] * len(seen["text"]), max_steps=5000)
    assert any(draw.prefix for draw in curriculum.draw(50))


def test_a_reply_that_breaks_the_environment_scores_0_and_spares_the_others(rig, name):
    curriculum = rig.curriculum(name, REVERSE)
    first, second = curriculum.draw(2)
    replies = [[rest_of(first), "raise", "half"], ["exit", rest_of(second), "\ud83d"], []]
    assert curriculum.grade([first, second.id, first], replies) == [[1, 0, 0.5], [0, 1, 0], []]


def test_threads_grade_at_once(rig, name):
    curriculum = rig.curriculum(name, REVERSE)

    def play(_):
        [draw] = curriculum.draw()
        return curriculum.grade(draw, [rest_of(draw), "no"] * 10)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(play, range(16))) == [[1, 0] * 10] * 16


def test_observations_may_be_late_missing_or_repeated(rig, name):
    curriculum = rig.curriculum(name, "cartpole")
    early, *_ = curriculum.draw(4)
    assert early.observation.shape == (4,) and early.parameters == {} and early.task is None
    for _ in range(3):
        assert curriculum.end_epoch().mix.training_episodes == 0
    curriculum.observe(early, np.float32(0.25))
    curriculum.observe(pickle.loads(pickle.dumps(early)), (True, 0))
    report = curriculum.end_epoch()
    assert (report.mix.training_episodes, report.cost.search) == (3, 0)


def test_a_group_key_gives_one_draw_across_epochs_and_on_lanes(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 50))
    first, again, other = curriculum.draw(groups=["a", "a", "b"])
    assert first == again != other
    with curriculum.make() as env:
        assert env.reset(options={"group": "a"})[1]["rigline"]["seed"] == first.seed
    train(curriculum, lambda draw: 0, 1, 8)
    old, new = curriculum.draw(groups=["a", "c"])
    assert (old, old.epoch, new.epoch) == (first, 0, 1)


def test_a_shared_server_takes_observations_over_grpc():
    with public_server() as address, rigline.connect(address) as client:
        curriculum = client.curriculum("cards", "game24")
        curriculum.observe(curriculum.draw(2), [[1, 0], [0.5]])
        assert curriculum.end_epoch().mix.training_episodes == 3


def observe_elsewhere(curriculum, draw_id):
    curriculum.observe(draw_id, [1, 0])
    return [draw.id for draw in curriculum.draw(3)], curriculum.draw(3, seed=5)


def test_processes_share_a_curriculum(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 50))
    ids = [draw.id for draw in curriculum.draw(4)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(observe_elsewhere, [curriculum] * 4, ids))
    assert len({each for fresh, _ in results for each in fresh} | {*ids}) == 16
    assert all(seeded == curriculum.draw(3, seed=5) for _, seeded in results)
    assert curriculum.end_epoch().mix.training_episodes == 8


def test_a_restart_or_a_rollback_goes_on_from_the_same_state(tmp_path):
    env = write_questions(tmp_path, 40)

    def model(draw):
        return 0.5 * (steps_given(draw) >= number_of(draw) % 5)

    def finish(curriculum, late):
        curriculum.observe(late, [1, 0])
        curriculum.end_epoch()
        return [(lesson.wrappers, lesson.tasks, lesson.weight) for lesson in curriculum.lessons]

    with rigline.serve(data=tmp_path / "data") as rig:
        both = [rig.curriculum(name, env) for name in ("unbroken", "restarted")]
        lates = []
        for curriculum in both:
            train(curriculum, model, 5, 16)
            early, late = curriculum.draw(2)
            curriculum.observe(early, [0, 0, 1])
            lates.append(late)
        expected = finish(both[0], lates[0])
    with rigline.serve(data=tmp_path / "data") as rig:
        curriculum = rig.curriculum("restarted")
        assert finish(curriculum, lates[1]) == expected
        train(curriculum, lambda draw: 1, 8, 120)
        assert mean(bool(draw.prefix) for draw in curriculum.draw(200)) < 0.1
        curriculum.rollback(6, with_state=True)
        curriculum.end_epoch()
        assert mean(bool(draw.prefix) for draw in curriculum.draw(200)) > 0.4


def test_bad_input_is_refused_and_records_nothing(rig, name, tmp_path):
    curriculum = rig.curriculum(name, write_questions(tmp_path, 1))
    first, second = curriculum.draw(2)
    for reward in (1.5, -1, float("nan")):
        with refused("invalid_argument", "from 0 to 1"):
            curriculum.observe([first, second], [[1], [reward]])
    with refused("invalid_argument", "must be a number"):
        curriculum.observe(first, [None])
    with refused("invalid_argument", "needs 2 lists"):
        curriculum.observe([first, second], [[1]])
    with refused("invalid_argument", "Expected a list of replies"):
        curriculum.grade(first, "Answer: 1000")
    with refused("invalid_argument", "held out"):
        curriculum.grade(first.id.replace(".q0", ".q1"), ["Answer: 1001"])
    poles = rig.curriculum(f"{name}-2", "cartpole")
    for stranger in (poles.draw()[0], "q0"):
        with refused("invalid_argument", "is not a draw of the curriculum"):
            curriculum.observe(stranger, [1])
    with refused("invalid_argument", "not text"):
        poles.grade(poles.draw()[0], ["left"])
    unjudged = rig.curriculum(f"{name}-3", "py:reply_envs:Unjudged")
    with refused("no_verdict", "verify"):
        unjudged.grade(unjudged.draw()[0], ["Hello."])
    assert curriculum.end_epoch().mix.training_episodes == 0


def test_asyncio(rig, name):
    async def main():
        async with await rigline.aio.connect(rig.address) as client:
            curriculum = await client.curriculum(name, REVERSE)

            async def play(draw):
                await curriculum.observe(draw, await curriculum.grade(draw, [rest_of(draw), ""]))

            await asyncio.gather(*map(play, await curriculum.draw(4)))
            return (await curriculum.end_epoch()).mix

    mix = asyncio.run(main())
    assert mix.training_episodes == 8


def test_a_look_at_a_draw_does_not_stop_search(rig, name):
    def cost_after(draws):
        curriculum = rig.curriculum(f"{name}-{draws}", "gym:FrozenLake-v1", **settings)
        if draws:
            curriculum.draw(draws)
        return curriculum.end_epoch(lambda observations: [0] * len(observations)).cost

    settings = {"env_kwargs": {"is_slippery": False}, "tasks_per_round": 1, "held_out_episodes": 0}
    assert cost_after(1).search == cost_after(0).search > 0
