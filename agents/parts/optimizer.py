"""AdamW on a network's one vector, through `torch.optim.functional`.

The class `torch.optim.AdamW` takes the same steps, but loads torch's compiler, which delays every start.
"""

import torch
from torch.optim.functional import adamw

from reacharm.agents.config import NetworkConfig
from reacharm.agents.parts.networks import MLP
from reacharm.common.state import State

_USUAL: State = {"beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class AdamW:
    def __init__(self, network: MLP, lr: float, config: NetworkConfig) -> None:
        self.lr = self.initial_lr = lr
        self.parameters, self.zero_grad = list(network.parameters()), network.zero_grad
        self._network = network
        self._options: State = _USUAL | {"beta1": config.momentum, "weight_decay": config.weight_decay}
        self._mean, self._square = torch.zeros_like(network.weights), torch.zeros_like(network.weights)
        self._steps = network.weights.new_zeros(())

    def step(self) -> None:
        tensors = [self._network.weights], [self._network.gradient], [self._mean], [self._square]
        adamw(*tensors, [], [self._steps], lr=self.lr, **self._options)

    def get_state(self) -> State:
        averages = {"mean": self._mean.cpu().numpy(), "square": self._square.cpu().numpy()}
        return averages | {"steps": int(self._steps)}

    def set_state(self, state: State) -> None:
        self._mean.copy_(torch.tensor(state["mean"]))
        self._square.copy_(torch.tensor(state["square"]))
        self._steps.fill_(state["steps"])
