"""A multilayer perceptron and its optimiser.

On networks this small, the cost of each call outweighs the arithmetic. So all of a network's weights lie
in one vector, and an optimiser step or a target update is a few calls however many layers there are.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from reacharm.agents import onednn
from reacharm.common.state import State

Products = Literal["plain", "onednn", "bfloat16"]


class Network:
    """Linear layers with ReLU between them."""

    def __init__(
        self,
        sizes: Sequence[int],
        random: np.random.Generator,
        device: str = "cpu",
        products: Products = "plain",
    ) -> None:
        """`products` is how layers multiply while learning. Acting is plain, so it suits any machine."""
        self.sizes, self._products = sizes, products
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
        products = "plain" if torch.is_inference_mode_enabled() else self._products
        addmm = onednn.addmm if products == "onednn" else torch.addmm
        for matrix, bias in self.layers[:-1]:
            if products == "bfloat16":  # weights and outputs stay float32
                values, matrix, bias = values.bfloat16(), matrix.bfloat16(), bias.bfloat16()
            values = addmm(bias, values, matrix).relu_()
        matrix, bias = self.layers[-1]
        return addmm(bias, values.float(), matrix)

    def copy(self) -> "Network":
        twin = Network(self.sizes, np.random.default_rng(0), str(self.weights.device), self._products)
        twin.weights.copy_(self.weights)
        return twin

    def follow(self, leader: "Network", rate: float) -> None:
        """The soft update: θ' ← θ' + τ·(θ − θ')."""
        self.weights.lerp_(leader.weights, rate)

    def get_state(self) -> State:
        return {"weights": self.weights.cpu().numpy().copy()}

    def set_state(self, state: State) -> None:
        self.weights.copy_(torch.tensor(state["weights"]).view_as(self.weights))


class Adam:
    """The same steps as `torch.optim.AdamW`, which takes a second to start and longer for each step."""

    def __init__(
        self, network: Network, weight_decay: float = 0.0, max_gradient_norm: float | None = None
    ) -> None:
        self._network, self._decay, self._max_norm = network, weight_decay, max_gradient_norm
        self._mean, self._square = torch.zeros_like(network.weights), torch.zeros_like(network.weights)
        self._steps = 0

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`, changing this network alone."""
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._network.parameters)])
        if self._max_norm is not None:
            gradient *= (self._max_norm / (gradient.norm() + 1e-6)).clamp(max=1)
        if self._decay:
            self._network.weights.mul_(1 - learning_rate * self._decay)
        self._steps += 1
        self._mean.lerp_(gradient, 1 - 0.9)
        self._square.lerp_(gradient.square_(), 1 - 0.999)
        # Both averages start at zero, which makes the early ones too small by these factors.
        mean_bias, root_bias = 1 - 0.9**self._steps, math.sqrt(1 - 0.999**self._steps)
        # A dead unit leaves exact zeros, whose square root takes a slow path.
        spread = self._square.add(1e-30).sqrt_().add_(1e-8 * root_bias)
        self._network.weights.addcdiv_(self._mean, spread, value=-learning_rate * root_bias / mean_bias)

    def get_state(self) -> State:
        return {"mean": self._mean.cpu().numpy(), "square": self._square.cpu().numpy(), "steps": self._steps}

    def set_state(self, state: State) -> None:
        self._mean.copy_(torch.tensor(state["mean"]))
        self._square.copy_(torch.tensor(state["square"]))
        self._steps = state["steps"]
