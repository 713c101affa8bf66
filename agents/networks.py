"""A multilayer perceptron and its optimiser.

On networks this small, the cost of each call outweighs the arithmetic. So all of a network's weights lie
in one vector, and an optimiser step or a target update is a few calls however many layers there are.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reacharm.common.state import State

_USUAL = {"beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class Network:
    """Linear layers with ReLU between them."""

    def __init__(
        self, sizes: Sequence[int], random: np.random.Generator, device: str = "cpu", bfloat16: bool = False
    ) -> None:
        """`bfloat16` is for learning. Acting stays in 32 bits, so it suits any machine."""
        self.sizes, self._bfloat16 = sizes, bfloat16
        # Each layer is a matrix whose last row is the bias, drawn as torch.nn.Linear draws it.
        blocks = [
            random.uniform(-1, 1, (inputs + 1, outputs)) / inputs**0.5 for inputs, outputs in pairwise(sizes)
        ]
        self.weights = torch.tensor(np.concatenate(blocks, axis=None), dtype=torch.float32, device=device)
        self.layers: list[tuple[Tensor, Tensor]] = []
        for block, flat in zip(
            blocks, torch.split(self.weights, [block.size for block in blocks]), strict=True
        ):
            view = flat.view(block.shape)
            self.layers.append((view[:-1].detach().requires_grad_(), view[-1].detach().requires_grad_()))
        self.parameters = [tensor for layer in self.layers for tensor in layer]

    def __call__(self, values: Tensor) -> Tensor:
        """(batch, inputs) to (batch, outputs)."""
        matrix, bias = self.layers[-1]
        return torch.addmm(bias, self._last_hidden(values), matrix)

    def output_at(self, values: Tensor, columns: Tensor) -> Tensor:
        """Each row's output in its own column, (batch,), without working out the others."""
        matrix, bias = self.layers[-1]
        weights = torch.nn.functional.embedding(columns, matrix.T)  # matrix.T[columns], but quicker
        return (self._last_hidden(values) * weights).sum(dim=1) + bias[columns]

    def copy(self) -> Network:
        twin = Network(self.sizes, np.random.default_rng(0), str(self.weights.device), self._bfloat16)
        twin.weights.copy_(self.weights)
        return twin

    def follow(self, leader: Network, rate: float) -> None:
        """The soft update: θ' ← θ' + τ·(θ − θ')."""
        self.weights.lerp_(leader.weights, rate)

    def get_state(self) -> State:
        return {"weights": self.weights.cpu().numpy().copy()}

    def set_state(self, state: State) -> None:
        self.weights.copy_(torch.tensor(state["weights"]).view_as(self.weights))

    def _last_hidden(self, values: Tensor) -> Tensor:
        rounds = self._bfloat16 and not torch.is_inference_mode_enabled()
        for matrix, bias in self.layers[:-1]:
            if rounds:  # weights and outputs stay float32
                values, matrix, bias = values.bfloat16(), matrix.bfloat16(), bias.bfloat16()
            values = torch.addmm(bias, values, matrix).relu_()
        return values.float() if rounds else values


class Adam:
    """The kernel of `torch.optim.AdamW`. That class takes a second to start, and longer for each step."""

    def __init__(
        self, network: Network, momentum: float, weight_decay: float, max_gradient_norm: float | None = None
    ) -> None:
        self._network, self._max_norm = network, max_gradient_norm
        self._settings: dict[str, Any] = _USUAL | {"beta1": momentum, "weight_decay": weight_decay}
        self._mean, self._square = torch.zeros_like(network.weights), torch.zeros_like(network.weights)
        self._steps = network.weights.new_zeros(())

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`, changing this network alone."""
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._network.parameters)])
        if self._max_norm is not None:
            gradient *= (self._max_norm / (gradient.norm() + 1e-6)).clamp(max=1)
        self._steps += 1
        tensors = [self._network.weights], [gradient], [self._mean], [self._square]
        torch._fused_adamw_(*tensors, [], [self._steps], lr=learning_rate, **self._settings)

    def get_state(self) -> State:
        averages = {"mean": self._mean.cpu().numpy(), "square": self._square.cpu().numpy()}
        return averages | {"steps": int(self._steps)}

    def set_state(self, state: State) -> None:
        self._mean.copy_(torch.tensor(state["mean"]))
        self._square.copy_(torch.tensor(state["square"]))
        self._steps.fill_(state["steps"])
