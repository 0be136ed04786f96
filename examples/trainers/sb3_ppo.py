"""Stable-Baselines3's PPO learns a maze whose only reward is four rooms away.

Needs `rigline[sb3]` and minigrid.
"""

import argparse
from pathlib import Path

import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

import rigline
from rigline.sb3 import CurriculumCallback, VecEnv, export_onnx

ENV = "gym:MiniGrid-MultiRoom-N4-S5-v1"
LANES, HORIZON, UPDATES_AN_EPOCH = 32, 64, 12


class ViewFeatures(BaseFeaturesExtractor):
    """Each of the 7x7 cells in view holds one of 11 objects, 6 colours and 3 states."""

    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__(observation_space, features_dim=64)
        first, second = torch.nn.Linear(7 * 7 * (11 + 6 + 3), 64), torch.nn.Linear(64, 64)
        self.layers = torch.nn.Sequential(first, torch.nn.Tanh(), second, torch.nn.Tanh())

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        # Stable-Baselines3 takes the view for a picture, and puts its channels first.
        codes = observations["image"].long()
        planes = [torch.nn.functional.one_hot(codes[:, i], n) for i, n in enumerate((11, 6, 3))]
        return self.layers(torch.cat(planes, dim=3).flatten(1).float())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=8 * UPDATES_AN_EPOCH * LANES * HORIZON)
    parser.add_argument("--score-from", type=int, default=1_000_000, help="the first of 200 seeds")
    parser.add_argument("--out", type=Path, default=Path("runs/sb3"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    # The cores go to the environment's workers.
    torch.set_num_threads(1)

    with rigline.serve() as rig:
        curriculum = rig.curriculum("rooms", env=ENV, seed=arguments.seed, held_out_episodes=0)
        envs = VecEnv(curriculum, num_envs=LANES)
        model = PPO(
            "MultiInputPolicy",
            envs,
            learning_rate=7e-4,
            n_steps=HORIZON,
            batch_size=256,
            n_epochs=4,
            gamma=0.97,
            ent_coef=0.01,
            policy_kwargs={
                "features_extractor_class": ViewFeatures,
                "net_arch": [],
                "normalize_images": False,
            },
            seed=arguments.seed,
            device="cpu",
            verbose=1,
        )
        callback = CurriculumCallback(curriculum, every=UPDATES_AN_EPOCH * LANES * HORIZON)
        model.learn(arguments.steps, callback=callback, log_interval=UPDATES_AN_EPOCH)
        policy = export_onnx(model, arguments.out / "policy.onnx")
        model.save(arguments.out / "model.zip")

        seeds = range(arguments.score_from, arguments.score_from + 200)
        result = rig.evaluate(ENV, policy=policy, seeds=seeds)
        rigger_steps = sum(report.steps for report in callback.reports)
        print(
            f"Steps: {model.num_timesteps:,} training, {rigger_steps:,} the rigger's, "
            f"{envs.replayed_steps:,} replayed by Stages."
        )
        low, high = result.interval or (0, 1)
        print(f"Won {result.successes} of {result.episodes} (95% interval {low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
