"""A multilayer perceptron.

On networks this small, the cost of each call outweighs the arithmetic. So the parameters are views of one
vector, and an optimizer step or a soft update is one call however many layers there are.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from numpy.random import Generator
from torch import Tensor, nn

from reacharm.common.state import State


class Linear(nn.Module):
    """`nn.Linear`, but drawn from the run's generator, and with no transpose to slow each pass."""

    def __init__(self, inputs: int, outputs: int, random: Generator) -> None:
        super().__init__()
        drawn = torch.tensor(random.uniform(-1, 1, (inputs + 1, outputs)) / inputs**0.5).float()
        self.matrix, self.bias = nn.Parameter(drawn[:-1]), nn.Parameter(drawn[-1])

    def forward(self, values: Tensor) -> Tensor:
        return torch.addmm(self.bias, values, self.matrix)


class MLP(nn.Module):
    __call__: Callable[..., Tensor]

    def __init__(
        self, sizes: Sequence[int], random: Generator, layer_norm: bool, bfloat16: bool, device: str = "cpu"
    ) -> None:
        """`bfloat16` is for learning. Acting stays in 32 bits, so it suits any machine."""
        super().__init__()
        *hidden, last = (Linear(*shape, random) for shape in pairwise(sizes))
        self.layers, self._bfloat16 = nn.Sequential(), bfloat16
        self._hidden: list[tuple[Tensor, Tensor, nn.LayerNorm | None]] = []
        self._last = last.matrix, last.bias
        for linear in hidden:
            norm = nn.LayerNorm(len(linear.bias)) if layer_norm else None
            self.layers.extend([linear, norm, nn.ReLU()] if norm else [linear, nn.ReLU()])
            self._hidden.append((linear.matrix, linear.bias, norm))
        self.layers.append(last).to(device)
        self._flatten()

    def forward(self, values: Tensor, only: Tensor | None = None) -> Tensor:
        """`self.layers(values)` in fewer calls. Given `only`, a column for each row, just those: (batch,)."""
        rounds = self._bfloat16 and not torch.is_inference_mode_enabled()
        for matrix, bias, norm in self._hidden:
            if rounds:  # weights and outputs stay float32
                values, matrix, bias = values.bfloat16(), matrix.bfloat16(), bias.bfloat16()
            values = torch.addmm(bias, values, matrix)
            values = (norm(values) if norm else values).relu_()
        values = values.float() if rounds else values
        matrix, bias = self._last
        if only is None:
            return torch.addmm(bias, values, matrix)
        return (values * nn.functional.embedding(only, matrix.T)).sum(dim=1) + bias[only]

    def soft_update(self, source: MLP, rate: float) -> None:
        """Polyak averaging: θ' ← θ' + τ·(θ − θ')."""
        self.weights.lerp_(source.weights, rate)

    def zero_grad(self, set_to_none: bool = False) -> None:
        """In place, so that the gradients stay views of one vector."""
        self.gradient.zero_()

    def clip_grad_norm(self, limit: float) -> None:
        self.gradient *= (limit / (self.gradient.norm() + 1e-6)).clamp(max=1)

    def get_state(self) -> State:
        return {"weights": self.weights.cpu().numpy().copy()}

    def set_state(self, state: State) -> None:
        self.weights.copy_(torch.tensor(state["weights"]).view_as(self.weights))

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._flatten()  # a deep copy has separate parameters

    def _flatten(self) -> None:
        """Runs store `weights`: layer by layer, a matrix (inputs, outputs) and then a bias."""
        self.weights = nn.utils.parameters_to_vector(self.parameters()).detach()
        self.gradient = torch.zeros_like(self.weights)
        nn.utils.vector_to_parameters(self.weights, self.parameters())
        gradients = torch.split(self.gradient, [parameter.numel() for parameter in self.parameters()])
        for parameter, gradient in zip(self.parameters(), gradients, strict=True):
            parameter.grad = gradient.view_as(parameter)
