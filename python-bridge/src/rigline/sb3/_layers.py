"""The layers from which an exported model is put together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN

Tensors = dict[str, torch.Tensor]

# The logit that sb3-contrib gives a masked action.
_MASKED_LOGIT = -1e8


class WithInputs(torch.nn.Module):
    """A layer that has inputs of its own. It reads them from `tensors`, and adds any outputs."""

    inputs: dict[str, spaces.Box]


class Pipeline(torch.nn.Module):
    """Layers in sequence. It returns the last one's result, and the new recurrent state."""

    def __init__(self, layers: Iterable[torch.nn.Module]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(layers)
        own = [layer.inputs for layer in self.layers if isinstance(layer, WithInputs)]
        self.inputs = {name: space for inputs in own for name, space in inputs.items()}

    def forward(self, batch: Any, inputs: Tensors) -> tuple[Any, Tensors]:
        tensors = dict(inputs)
        for layer in self.layers:
            batch = layer(batch, tensors) if isinstance(layer, WithInputs) else layer(batch)
        return batch, {name: tensor for name, tensor in tensors.items() if name not in inputs}


class Apply(torch.nn.Module):
    """A step with no weights. The export copies weights to the CPU, and would miss a function's."""

    def __init__(self, step: Callable[[Any], Any]) -> None:
        super().__init__()
        self.step = step

    def forward(self, batch: Any) -> Any:
        return self.step(batch)


class ActorHalf(torch.nn.Module):
    def __init__(self, extractor: torch.nn.Module) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.extractor.forward_actor(features)


class Lstm(WithInputs):
    """One step of an LSTM. Its state has the shape [batch, layers, hidden]."""

    def __init__(self, lstm: torch.nn.LSTM) -> None:
        super().__init__()
        self.lstm = lstm
        state = spaces.Box(-np.inf, np.inf, (lstm.num_layers, lstm.hidden_size))
        self.inputs = {"h_in": state, "c_in": state}

    def forward(self, features: torch.Tensor, tensors: Tensors) -> torch.Tensor:
        state = tuple(tensors[name].transpose(0, 1).contiguous() for name in self.inputs)
        latent, state = self.lstm(features.unsqueeze(0), state)
        tensors["h_out"], tensors["c_out"] = (part.transpose(0, 1) for part in state)
        return latent[0]


class Mask(WithInputs):
    def __init__(self, choices: int) -> None:
        super().__init__()
        dtype: Any = np.bool_
        self.inputs = {"action_mask": spaces.Box(0, 1, (choices,), dtype)}

    def forward(self, logits: torch.Tensor, tensors: Tensors) -> torch.Tensor:
        return logits.masked_fill(~tensors["action_mask"], _MASKED_LOGIT)


class FixedSpread(torch.nn.Module):
    def __init__(self, mean: torch.nn.Module, log_std: torch.nn.Parameter) -> None:
        super().__init__()
        self.mean, self.log_std = mean, log_std

    def forward(self, latent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.mean(latent), self.log_std


class LearntSpread(torch.nn.Module):
    def __init__(self, mean: torch.nn.Module, log_std: torch.nn.Module) -> None:
        super().__init__()
        self.mean, self.log_std = mean, log_std

    def forward(self, latent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.mean(latent), self.log_std(latent).clamp(LOG_STD_MIN, LOG_STD_MAX)


class StateDependent(torch.nn.Module):
    """One step's distribution under gSDE. The correlation of its noise over steps is lost."""

    def __init__(self, mean: torch.nn.Module, distribution: Any, log_std: torch.Tensor) -> None:
        super().__init__()
        self.mean, self.epsilon = mean, distribution.epsilon
        self.variances = distribution.get_std(log_std).detach().cpu() ** 2

    def forward(self, latent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.mean(latent), (latent**2 @ self.variances + self.epsilon).log() / 2
