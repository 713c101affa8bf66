"""The hyperparameters, `[agent]` in the config. It imports no torch. Recipes change these defaults."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from reacharm.common.settings import Count, Settings


class AgentConfig(Settings):
    name: str
    discount: float = Field(0.7, ge=0, le=1)
    """γ: how much a reward one step later counts."""


class NetworkConfig(AgentConfig):
    hidden: tuple[PositiveInt, ...] = (64, 64, 64)
    """Widths of the hidden layers."""
    learning_rate: PositiveFloat = 1e-2
    """Adam's step size at the start."""
    final_learning_rate: float = Field(0.0, ge=0, le=1)
    """The fraction of the learning rate that is left at the last step."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """Adam's β₁: how much of its running mean of the gradient each update keeps."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's pull of the weights towards zero."""
    batch_size: PositiveInt = 128
    """Transitions in each gradient update."""


class ReplayConfig(NetworkConfig):
    updates_per_step: PositiveFloat = 1 / 16
    """Gradient updates for each env step."""
    warmup_steps: Count = Field(1000, ge=0)
    """Steps of random actions before learning starts."""
    replay_size: Count = Field(1_000_000, ge=1)
    """Steps that the replay buffer holds."""
    n_steps: int = Field(1, ge=1, le=100)
    """Rewards added up before the critic's own estimate takes over."""
    target_rate: float = Field(0.1, gt=0, le=1)
    """τ: how far a soft update moves a target network towards its original."""
    hindsight: float = Field(0.0, ge=0, le=1)
    """The share of each batch whose goal is replaced by one that was reached later."""


class OffPolicyConfig(ReplayConfig):
    loss: Literal["squared", "huber"] = "squared"
    huber_width: PositiveFloat = 1.0
    """Under the Huber loss, a TD error beyond this pulls no harder."""
    max_value: float | None = None
    """A known upper bound on any return, which caps the TD target."""
    layer_norm: bool = False
    """Layer normalisation after each hidden layer of the critics, or of DQN's network."""
    onednn: bool = False
    """Learn wide layers with oneDNN, in 32 bits except on Intel's AMX. If left out, the processor decides."""
    bfloat16: bool = False
    """Learn with 16-bit products: quicker for wide networks on a CPU that has them, and slower elsewhere."""
    moved_share: float = Field(0.0, ge=0, le=1)
    """With hindsight, the share of each batch drawn from steps after which the achieved goal moved on."""
    normalize_observations: bool = False
    """Scale each input by its running mean and standard deviation. Such a policy cannot be exported."""


class DDPGConfig(OffPolicyConfig):
    name: str = "ddpg"
    actor_learning_rate: PositiveFloat = 6e-3
    actor_delay: PositiveInt = 2
    """Critic updates for each update of the actor and the targets."""
    policy_rate: float = Field(1.0, gt=0, le=1)
    """How far the policy that is kept moves towards the actor each time. Below 1, it is a running average."""
    noise: Literal["gaussian", "ornstein-uhlenbeck"] = "gaussian"
    noise_scale: NonNegativeFloat = 0.2
    """Exploration noise, as a fraction of the action's range either side of its middle."""
    noise_spread: float = Field(20.0, ge=1)
    """How many times quieter than `noise_scale` the quietest of the parallel envs explores."""
    saturation_penalty: NonNegativeFloat = 0.001
    """Weight on the actor's squared output before tanh, where a large one would stop its gradient."""
    smoothness_penalty: NonNegativeFloat = 3.0
    """Weight on the squared change of the action from one state to the next, which calms jitter."""
    smoothness_ramp: Count = Field(1, ge=1)
    """Updates over which that penalty grows to its full weight, as it slows the first learning."""
    critic_sees_next_state: bool = False
    """Use the critic Q(s, a, s'), with a learned model to supply s'."""

    @model_validator(mode="after")
    def _next_state_is_one_step_on(self) -> Self:
        if self.critic_sees_next_state and (self.n_steps != 1 or self.name != "ddpg"):
            raise ValueError("critic_sees_next_state works with ddpg and n_steps = 1 only.")
        return self


class TD3Config(DDPGConfig):
    name: str = "td3"
    smoothing_noise: NonNegativeFloat = 0.02
    """Noise on the target's action, in the units of `noise_scale`."""
    smoothing_limit: NonNegativeFloat = 0.05


class DiscreteConfig(AgentConfig):
    levels: int = Field(21, ge=2, le=1001)
    """How many values each dimension of a continuous action can take."""
    level_power: PositiveFloat = 2.0
    """1 spaces the levels evenly; more packs them around zero."""
    final_epsilon: float = Field(0.05, ge=0, le=1)
    """The chance of a random action once exploration has faded."""
    exploration_fraction: float = Field(0.1, gt=0, le=1)
    """The part of the run over which that chance falls from 1."""


class DQNConfig(OffPolicyConfig, DiscreteConfig):
    name: str = "dqn"
    hidden: tuple[PositiveInt, ...] = (128, 128)
    learning_rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 256
    head: Literal["per-joint", "flat"] = "per-joint"
    """One set of outputs for each dimension of the action, or one output for each combination."""
    double: bool = True
    """The online network picks the next action, and the target network values it."""
    dueling: bool = True
    """Split Q into a state's value and each action's advantage."""
    target_interval: PositiveInt = 1
    """Updates between moves of the target network."""
    max_gradient_norm: PositiveFloat | None = None


class QLearningConfig(DiscreteConfig):
    name: str = "q-learning"
    learning_rate: float = Field(0.1, gt=0, le=1)
    """α"""
    levels: int = Field(3, ge=2, le=1001)
    """How many values each dimension of a continuous action can take."""
    bins: int = Field(5, ge=2, le=1001)
    """How many bins each feature of a continuous observation falls into."""
    features: tuple[NonNegativeInt, ...] | None = None
    """Which entries of the observation the table sees. All of them if left out."""
    feature_limit: PositiveFloat = 10.0
    """The bins cover the observation space, but no further than this from its point nearest zero."""
