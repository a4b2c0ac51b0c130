"""The part of a config that the algorithms own: which one runs, the network, and a table for each."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sparring.algorithms.registry import ALGORITHMS, Algorithm
from sparring.core.errors import SparringError
from sparring.core.spec import Continuous, GameSpec
from sparring.models.architecture import PolicySettings
from sparring.schedules import ChanceSchedule, Points, PositiveSchedule
from sparring.settings import Count, Float32, Fraction, Number, Positive, Settings

AVERAGE = "average"  # as `ppo.reference`: the running mean of the policy's own weights


class PPOSettings(Settings):
    batch_steps: Positive = 4096
    """Steps collected for each update."""
    epochs: Positive = 2
    """Times that an update goes over its batch."""
    minibatches: Positive = 4
    """Optimiser steps in each epoch."""
    pass_steps: Positive = 4096
    """Most steps in one forward pass. A larger minibatch adds up the gradients of several; the result is the same."""
    learning_rate: PositiveSchedule = (2.5e-3, 1e-4)
    """Adam's step size: a schedule."""
    entropy: PositiveSchedule = (0.15, 0.01)
    """Weight of the entropy bonus: a schedule. It starts high, or self-play would settle on a few lines of play."""
    gamma: Fraction = 0.99
    """Discount for each of a seat's own decisions."""
    gae_lambda: Fraction = 0.8
    """How far targets trust rewards over value estimates."""
    clip: Annotated[Float32, Field(gt=0)] = 0.2
    """How far from 1 the probability ratio may go and still gain."""
    value_weight: Annotated[Float32, Field(ge=0)] = 0.5
    """Weight of the value loss."""
    max_grad_norm: Annotated[Number, Field(gt=0)] = 1.0
    """Longer gradients are cut to this length."""
    max_lag: Annotated[Count, Field(ge=0)] = 8
    """What an actor sends while its weights are more than this many updates old is dropped and counted."""
    critic_warmup: Annotated[Count, Field(ge=0)] = 20
    """After `--init` or a change of algorithm, updates in which only the critic learns. As many ease the policy in."""
    averaging: Fraction = 0
    """Store, rate and play as past opponents a running mean of the weights, over about this share of the updates."""
    reference: str = ""
    """Whom to stay close to: a name in `league.imports`, or `average` for the running mean of its own weights."""
    reference_kl: PositiveSchedule = (0.1,)
    """Weight of the KL divergence from that player: a schedule."""


class COMASettings(Settings):
    target_every: Positive = 1
    """Updates between copies of the critic to its target network."""


class DQNSettings(Settings):
    replay_steps: Annotated[Count, Field(ge=1000)] = 200_000
    """Steps that the replay buffer holds. It is not stored, and fills again after `resume`."""
    replay_ratio: Annotated[Number, Field(gt=0, le=1000)] = 4
    """Steps replayed for each new one."""
    minibatch_steps: Positive = 512
    """Steps replayed in each optimiser step."""
    n_steps: Annotated[Positive, Field(le=64)] = 3
    """Rewards that a target adds up before it trusts the target network."""
    target_every: Positive = 100
    """Optimiser steps between copies to the target network."""
    priority: Fraction = 0.6
    """The power of a step's error by which it is chosen for replay; 0 chooses evenly."""
    importance: Fraction = 0.6
    """How fully the loss makes up for that choice."""
    epsilon: ChanceSchedule = (0.3, 0.05, 0.02)
    """Chance of a random action in training: a schedule."""
    temperature: Annotated[Float32, Field(ge=1e-4)] = 0.02
    """The policy is the softmax of the action values over this, in units of the targets' spread."""


class AlgorithmSettings(Settings):
    algorithm: Literal[*ALGORITHMS] = "ppo"  # type: ignore[valid-type]
    """`mappo` and `coma` learn from the team's reward with a central critic. All four read the `ppo` table."""
    policy: PolicySettings = PolicySettings()
    ppo: PPOSettings = PPOSettings()
    coma: COMASettings = COMASettings()
    dqn: DQNSettings = DQNSettings()

    @property
    def chosen_algorithm(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @property
    def max_lag(self) -> int:
        """Updates by which an actor's weights may be behind before its reports are dropped."""
        return 2**30 if self.chosen_algorithm.off_policy else self.ppo.max_lag

    @property
    def schedules(self) -> dict[str, Points]:
        """The settings that change as a run goes on, by their dotted keys."""
        return {
            "ppo.learning_rate": self.ppo.learning_rate,
            "ppo.entropy": self.ppo.entropy,
            "ppo.reference_kl": self.ppo.reference_kl,
            "dqn.epsilon": self.dqn.epsilon,
        }

    def require_playable(self, spec: GameSpec, game: str) -> None:
        continuous = any(isinstance(head, Continuous) for view in spec.views.values() for head in view.actions.values())
        if continuous and not self.chosen_algorithm.continuous_actions:
            able = " or ".join(sorted(name for name, other in ALGORITHMS.items() if other.continuous_actions))
            raise SparringError(
                f"{self.algorithm} needs discrete actions, and {game} has continuous actions; use {able}"
            )

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.ppo.reference == AVERAGE and not self.ppo.averaging:
            raise ValueError('ppo.reference is "average"; raise ppo.averaging above 0, or set ppo.reference to ""')
        for table, key in self.chosen_algorithm.unsupported:
            if value := getattr(getattr(self, table), key):
                off = '""' if isinstance(value, str) else 0
                raise ValueError(f"{self.algorithm} has no {key}; set {table}.{key}={off}")
        if self.ppo.minibatches > self.ppo.batch_steps:
            raise ValueError("ppo.minibatches must not be above ppo.batch_steps")
        return self
