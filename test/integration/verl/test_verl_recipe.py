"""verl-agent's own trainer needs GPUs, so this runs the recipe's managers alone."""


def test_the_recipe_plays_groups_and_validates_on_other_tasks(run_recipe):
    printed = run_recipe("verl_agent.py").splitlines()
    training, validation = [line.split()[1:] for line in printed if line.startswith("Tasks:")]
    assert training == [training[0]] * 4 + [training[4]] * 4
    assert len(validation) == 2 and not set(validation) & set(training)
    assert "I wonder. valid=False done=False" in printed
    assert "success_rate/groups_all_fail: 1.0" in printed
