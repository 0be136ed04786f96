"""PPO in one file, in CleanRL's style, on a curriculum. It takes Box or Discrete observations.

Needs `rigline[torch]`.
"""

import argparse
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import rigline
from rigline.cleanrl import LegacyVectorEnv
from rigline.torch import export_onnx

LANES, HORIZON, PASSES, MINIBATCH, UPDATES_AN_EPOCH = 16, 64, 6, 256, 10
LEARNING_RATE, DISCOUNT, TRACE_DECAY, CLIP, ENTROPY_BONUS = 2e-3, 0.98, 0.9, 0.2, 0.01


class Network(nn.Module):
    def __init__(self, observations: spaces.Space[Any], outputs: int) -> None:
        super().__init__()
        self.is_discrete = isinstance(observations, spaces.Discrete)
        self.inputs = spaces.flatdim(observations)
        hidden = [nn.Linear(self.inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()]
        self.layers = nn.Sequential(*hidden, nn.Linear(64, outputs))

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        if self.is_discrete:
            batch = nn.functional.one_hot(batch.long(), self.inputs)
        return self.layers(batch.float().flatten(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="cartpole", help="one with Discrete actions")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--updates", type=int, default=40)
    parser.add_argument("--out", type=Path, default=Path("runs/cleanrl"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(arguments.seed)
    torch.set_num_threads(1)

    rig = rigline.serve()
    curriculum = rig.curriculum("cleanrl", env=arguments.env, seed=arguments.seed)
    envs = LegacyVectorEnv(curriculum, num_envs=LANES)
    observation_space, action_space = envs.single_observation_space, envs.single_action_space
    actor = Network(observation_space, spaces.flatdim(action_space))
    critic = Network(observation_space, 1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], LEARNING_RATE)
    recent_returns: deque[float] = deque(maxlen=50)
    observations = torch.as_tensor(envs.reset(seed=arguments.seed)[0])

    for update in range(arguments.updates):
        if update % UPDATES_AN_EPOCH == 0:
            print(curriculum.end_epoch(export_onnx(actor, observation_space, action_space)))

        # Play.
        steps = []
        with torch.no_grad():
            for _ in range(HORIZON):
                chances = torch.distributions.Categorical(logits=actor(observations))
                actions = chances.sample()
                following, rewards, terminated, truncated, infos = envs.step(actions.numpy())
                for lane, info in enumerate(infos.get("final_info", ())):
                    # An episode that faulted has no statistics.
                    if info and "episode" in info:
                        recent_returns.append(info["episode"]["r"].item())
                    # One that was only cut short is still worth something.
                    if truncated[lane] and not terminated[lane]:
                        last = torch.as_tensor(infos["final_observation"][lane])
                        rewards[lane] += DISCOUNT * critic(last[None]).item()
                outcome = torch.tensor(rewards).float(), torch.tensor(terminated | truncated)
                steps.append((observations, actions, chances.log_prob(actions), *outcome))
                observations = torch.as_tensor(following)

            # Estimate advantages.
            seen, taken, log_chances, earned, ended = map(torch.stack, zip(*steps, strict=True))
            states = torch.cat([seen, observations[None]]).flatten(0, 1)
            values = critic(states).view(HORIZON + 1, LANES)
            advantages = torch.zeros(HORIZON + 1, LANES)
            for t in reversed(range(HORIZON)):
                future = DISCOUNT * ~ended[t] * (values[t + 1] + TRACE_DECAY * advantages[t + 1])
                advantages[t] = earned[t] + future - values[t]
            columns = seen, taken, log_chances, advantages[:-1], (advantages + values)[:-1]
            batch = [column.flatten(0, 1) for column in columns]

        # Learn.
        for _ in range(PASSES):
            for rows in torch.randperm(LANES * HORIZON).split(MINIBATCH):
                state, action, before, advantage, target = (column[rows] for column in batch)
                chances = torch.distributions.Categorical(logits=actor(state))
                ratio = (chances.log_prob(action) - before).exp()
                advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
                error = (critic(state)[:, 0] - target) ** 2
                optimizer.zero_grad()
                (error / 2 - gain - ENTROPY_BONUS * chances.entropy()).mean().backward()
                for network in actor, critic:
                    nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimizer.step()
        if recent_returns:
            print(f"Update {update + 1}: mean return {np.mean(recent_returns):.2f}")

    export_onnx(actor, observation_space, action_space, arguments.out / "policy.onnx")
    rig.close()


if __name__ == "__main__":
    main()
