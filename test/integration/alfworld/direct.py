"""ALFWorld with no Rigline: the wrappers and the experts of its own loader."""

import random

import textworld
from alfworld.agents.environment.alfred_tw_env import (
    AlfredDemangler,
    AlfredExpert,
    AlfredInfos,
    AlfredTWEnv,
)

STEP_LIMIT = 50


def loader(folder):
    config = {
        "dataset": {"data_path": str(folder), "num_train_games": 0},
        "env": {
            "goal_desc_human_anns_prob": 0,
            "task_types": range(1, 7),
            "domain_randomization": False,
            "expert_type": "handcoded",
        },
        "general": {"training_method": "dqn"},
        "rl": {"training": {"max_nb_steps_per_episode": STEP_LIMIT}},
    }
    return AlfredTWEnv(config)


class Direct:
    """One engine for all games, since each maps a copy of the planner."""

    def __init__(self):
        self.engine = textworld.envs.PddlEnv()

    def start(self, folder, expert=None):
        self.engine.request_infos = textworld.EnvInfos(won=True, admissible_commands=True)
        self.env = AlfredInfos(AlfredDemangler(self.engine))
        if expert:
            self.env = AlfredExpert(self.env, expert)
        self.env.load(str(folder / "game.tw-pddl"))
        return self.env.reset()

    def play(self, folder, choose, steps, expert=None):
        """The commands, and what was seen at the reset and after each."""
        state = self.start(folder, expert)
        commands, seen = [], [sight(state)]
        while not state.won and len(commands) < steps:
            commands.append(choose(state))
            state = self.env.step(commands[-1])[0]
            seen.append(sight(state))
        return commands, seen

    def play_expert(self, folder):
        random.seed(0)
        return self.play(
            folder, lambda state: state["extra.expert_plan"][0], STEP_LIMIT, "handcoded"
        )

    def plan(self, folder):
        return self.start(folder, "planner")["extra.expert_plan"]


def sight(state):
    return state.feedback, state.admissible_commands, state.won
