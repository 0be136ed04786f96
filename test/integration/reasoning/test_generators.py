"""reasoning_gym: environments, against the real package.

Each new id costs a worker that imports the package, so some tests build the environment directly.
"""

import json
import re

import pytest

import rigline
from rigline._adapters.reasoning.environment import ReasoningGym

SUMS = "reasoning_gym:chain_sum"
#: There are 200 such sums, so seeds alone could not keep any apart.
FEW = {"min_terms": 2, "max_terms": 2, "min_digits": 1, "max_digits": 1}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    config = tmp_path_factory.mktemp("server") / "config.yaml"
    config.write_text("workers: 1\n")
    with rigline.serve(config=config) as client:
        yield client


def terms_of(observation):
    expression = re.search(r"problem: (.*) =", observation["text"])[1]
    return [int(term) for term in re.findall(r"-?\d+", expression.replace(" ", ""))]


def play(env, seed, reply, **options):
    env.reset(seed=seed, options=options)
    _, reward, terminated, _, info = env.step(reply)
    assert terminated and info["rigline"]["success"] == (reward == 1)
    return reward


def test_replies_get_the_verifiers_own_score(rig):
    with rig.make(SUMS) as env:
        observation, _ = env.reset(seed=1)
        assert "<answer>" in observation["text"] and len(terms_of(observation)) == 12
        assert env.reset(seed=1)[0] == observation != env.reset(seed=2)[0]
        total = sum(terms_of(observation))
        for form in ("<answer>{}</answer>", "1 + 1 = 2\nAnswer: {}", "So \\boxed{{{}}}.", "{}"):
            assert play(env, 1, form.format(total)) == 1
        assert play(env, 1, f"<answer>{total + 1}</answer>") == 0
        assert play(env, 1, f"<think>{total}") == 0
        assert play(env, 1, f"\\boxed{{7}} or \\boxed{{{total}}}") == 0
        digits = len(str(total))
        assert play(env, 1, f"<answer>{total}0</answer>") == pytest.approx(digits / (digits + 1))


def test_an_answer_may_have_several_lines(rig):
    kwargs = {"min_rotations": 0, "max_rotations": 0, "max_level": 0}
    with rig.make("reasoning_gym:rotate_matrix", env_kwargs=kwargs) as env:
        text = env.reset(seed=0)[0]["text"]
        matrix = re.findall(r"(?:^[\d ]+\n)+", text, re.MULTILINE)[-1]
        assert matrix.count("\n") > 1
        assert (
            play(env, 0, f"<answer>\n{matrix}</answer>") == play(env, 0, f"Answer:\n{matrix}") == 1
        )


def test_a_trainer_that_draws_climbs_the_levels(rig):
    curriculum = rig.curriculum("sums", env=SUMS)
    assert curriculum.lessons[0].parameters == {"level": 10}
    most_terms, levels, prefixes = 2, [], 0
    for _ in range(8):
        draws = curriculum.draw(16)
        for draw in draws:
            terms = terms_of(draw.observation)
            assert len(terms) == draw.parameters["level"] + 2
            right = f"<answer>{sum(terms)}</answer>"
            assert right.startswith(draw.prefix) and str(sum(terms)) not in draw.prefix
            wins = 2 if len(terms) <= most_terms else 0
            replies = [right.removeprefix(draw.prefix)] * wins + ["x</answer>"] * (4 - wins)
            scores = curriculum.grade(draw, replies)
            assert scores == [1] * wins + [0] * (4 - wins)
            curriculum.observe(draw, scores)
            prefixes += bool(draw.prefix)
        levels.append([draw.parameters["level"] for draw in draws])
        curriculum.end_epoch()
    assert set(levels[0]) == {10} and levels[-1].count(0) >= 4 and prefixes > 0


def test_each_generator_of_a_mix_has_its_own_levels():
    env = ReasoningGym("chain_sum,gcd,gsm_symbolic")
    assert env.default_parameters == {"level": rigline.Range(0, 10)}
    infos = [env.reset(seed, None, {"level": 5}).info for seed in range(20)]
    played = {(info["generator"], info["level"]) for info in infos}
    assert played == {("chain_sum", 5), ("gcd", 3), ("gsm_symbolic", 0)}


def test_own_parameters_replace_the_levels(rig):
    assert rig.curriculum("plain", env=SUMS, parameters={}).lessons[0].parameters is None
    own = {"max_terms": rigline.Range(2, 3)}
    (draw,) = rig.curriculum("own", env=SUMS, parameters=own).draw(1)
    assert draw.parameters == {"max_terms": 3} and len(terms_of(draw.observation)) == 3


@pytest.mark.parametrize("held_out", [None, range(40)])
def test_training_never_meets_a_held_out_question(rig, held_out):
    name = f"few-{bool(held_out)}"
    curriculum = rig.curriculum(name, env=SUMS, env_kwargs=FEW, held_out=held_out)
    assert rig.curriculum(name, env=SUMS, env_kwargs=FEW, held_out=held_out).epoch == 0
    trained = {draw.observation["text"] for draw in curriculum.draw(300)}
    curriculum.set([{"tasks": [5000]}])
    seen = set()

    def note(observations):
        seen.update(observations["text"])
        return ["0"] * len(observations["text"])

    curriculum.evaluate(note, episodes=40)
    # The evaluation also played the one question of that lesson.
    tested = seen - {curriculum.draw(1)[0].observation["text"]}
    assert len(trained) > 100 and len(tested) > 10 and not trained & tested


def score_of(env, answer):
    return env.step(json.dumps([[answer]])).reward


@pytest.mark.parametrize("name", ["spiral_matrix", "simple_integration", "countdown"])
def test_an_answer_never_runs_as_code(name, tmp_path):
    env = ReasoningGym(name, max_level=0)
    right = env.reset(0, None, {}).answer
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for answer in (code, repr(code), f"sin({code!r})", "9**9**9**9"):
        assert score_of(env, answer) == 0
    assert not (tmp_path / "ran").exists()
    # A right answer in another form is still evaluated.
    if name == "spiral_matrix":
        assert score_of(env, f"[{right.replace(' ', ', ')}]") == 0.1
    else:
        assert score_of(env, f"({right})") == 1


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("chain_sums", {}, "Did you mean 'chain_sum'"),
        ("composite", {}, "list them"),
        ("game_of_life_halting", {}, "full marks to any answer"),
        ("chain_sum", {"max_term": 3}, "Did you mean 'max_terms'"),
        ("chain_sum", {"min_terms": 0}, "min_terms must be positive"),
        ("chain_sum", {"max_level": 11}, "from 0 to 10, not 11"),
    ],
)
def test_what_cannot_work_is_refused(name, kwargs, message):
    with pytest.raises(rigline.RiglineError, match=message):
        ReasoningGym(name, **kwargs)


def test_a_refusal_reaches_the_client(rig):
    with pytest.raises(rigline.RiglineError, match="Did you mean 'max_level'") as refusal:
        rig.make(SUMS, env_kwargs={"level": 2})
    assert refusal.value.code == "invalid_argument"


def test_the_manuals_example(run_page):
    run_page("docs/benchmarks.md")
