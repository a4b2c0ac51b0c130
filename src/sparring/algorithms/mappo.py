"""MAPPO (arXiv:2103.01955): PPO on the team's reward, with a central critic.

That critic sees what no policy may, so it lives only in the learner and its checkpoints. The policy's own critic learns
to copy it from a seat's observation, so that the viewer has a value to show.

Shapes: N steps, K next observations, F features.
"""

import torch
from torch import Tensor, nn

from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.learner import Coefficients, Sums
from sparring.algorithms.ppo import PPOLearner
from sparring.algorithms.settings import AlgorithmSettings
from sparring.algorithms.teamwork import ACTIONS, PLACE, STATE
from sparring.core.spec import View
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import Tensors, Trunk
from sparring.models.heads import ActionDistribution
from sparring.models.network import Network

COPIED_EVERY = 8  # of a segment's steps, one in so many trains the policy's own critic


class CentralCritic(Network):
    """The team's value, from the state and the seat's own observation."""

    def __init__(self, view: View, settings: PolicySettings) -> None:
        inputs = {name: space for name, space in view.observations.items() if name != ACTIONS}
        super().__init__(View(inputs, view.actions), settings)
        self.trunk = Trunk(self.view, settings.for_critic, team_inputs=(PLACE, STATE))
        self.value = nn.Linear(self.trunk.size, 1)
        self._initialise({self.value: 0.1})

    def forward(self, observations: Tensors) -> tuple[Tensor, Tensor]:
        """Values [N + K], and the features [N + K, F] that they come from."""
        features = self.precision.encode(self.trunk, *self._prepare(observations))[0]
        return self.values_of(features), features


class MAPPOLearner(PPOLearner):
    central_critic: CentralCritic
    critic_class = CentralCritic

    @classmethod
    def make_central_critic(cls, settings: AlgorithmSettings, view: View, seed: int) -> CentralCritic:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return cls.critic_class(view, settings.policy)

    def evaluate(self, batch: TensorBatch) -> tuple[ActionDistribution, Tensor]:
        distribution = self.policy.distribution(batch.observations, batch.masks, batch.layout)
        return distribution, self.central_critic(batch.observations)[0]

    def loss(self, batch: TensorBatch, coefficients: Coefficients) -> tuple[Tensor, Sums]:
        total, sums = super().loss(batch, coefficients)
        layout = batch.layout
        times = layout.places[: layout.steps] // len(layout.memory)
        rows = ((times - self.version) % COPIED_EVERY == 0).nonzero().squeeze(1)
        if len(rows) and total.requires_grad:
            with torch.no_grad():
                wanted = self.central_critic({name: values[rows] for name, values in batch.observations.items()})[0]
            errors = (self.policy.values_at(batch.observations, layout, rows) - wanted) / self.policy.value_scale
            total = total + 0.5 * self.settings.value_weight * errors.square().sum()
        return total, sums
