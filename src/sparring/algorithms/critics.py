"""Central critics. They see what no policy may, so they live in the learner and its checkpoints alone.

Shapes: N steps, K observations that follow a segment's last step, A choices of a head, F features.
"""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.core.spec import View
from sparring.core.teams import ACTIONS
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import Tensors, Trunk
from sparring.models.network import Network


@dataclass(frozen=True)
class CriticDesign:
    view: View  # a `learning_view`
    settings: PolicySettings
    target_every: int

    def build(self, seed: int) -> "CentralCritic":
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return CounterfactualCritic(self) if ACTIONS in self.view.observations else CentralCritic(self)


class CentralCritic(Network):
    """The team's value, from the state and the seat's own observation."""

    def __init__(self, design: CriticDesign) -> None:
        inputs = {name: space for name, space in design.view.observations.items() if name != ACTIONS}
        super().__init__(View(inputs, design.view.actions), design.settings)
        self.design = design
        self.trunk = Trunk(self.view, design.settings)
        self.value = nn.Linear(self.trunk.size, 1)
        self._initialise({self.value: 0.1})

    def forward(self, observations: Tensors) -> tuple[Tensor, Tensor]:
        """Values [N + K], and the features [N + K, F] that they come from."""
        features = self.arithmetic.encode(self.trunk, *self._prepare(observations))[0]
        return self.value(features).squeeze(1) * self.value_scale + self.value_mean, features

    def after_update(self, version: int) -> None:
        pass


class CounterfactualCritic(CentralCritic):
    """Also the value of each of a seat's choices, with those of its team-mates and its other heads held fixed."""

    target: "CounterfactualCritic"

    def __init__(self, design: CriticDesign) -> None:
        super().__init__(design)
        self._sizes = {name: head.size for name, head in design.view.actions.items()}
        self._team = design.view.observations[ACTIONS].shape[0] // len(self._sizes)
        choices, width = sum(self._sizes.values()), self.trunk.size
        self.joint = nn.Linear(width + self._team * choices, width)
        self.own = nn.Linear(choices, width)
        self.gains = nn.Linear(width, choices)
        self._initialise({self.value: 0.1, self.gains: 0.01})
        self.target = copy.deepcopy(self).requires_grad_(False)

    def action_values(self, observations: Tensors, actions: Tensors) -> tuple[Tensor, Tensors]:
        """State values [N + K], and for each head [N, A]: the state's value plus what that choice gains."""
        values, features = self(observations)
        own = [functional.one_hot(actions[name].long(), size).float() for name, size in self._sizes.items()]
        steps = len(own[0])
        mates = observations[ACTIONS][:steps].unflatten(1, (self._team, -1)).unbind(2)  # each head's [N, team]
        shown = [
            (chosen.unsqueeze(2) == torch.arange(1, size + 1, device=chosen.device)).flatten(1)
            for chosen, size in zip(mates, self._sizes.values(), strict=True)
        ]
        joint = self.joint(torch.cat([features[:steps], *shown], dim=1))
        action_values, start = {}, 0
        for index, (name, size) in enumerate(self._sizes.items()):
            hidden = joint
            if len(own) > 1:
                hidden = joint + self.own(torch.cat([part * (n != index) for n, part in enumerate(own)], dim=1))
            gains = self.gains(hidden.relu())[:, start : start + size]
            action_values[name], start = values[:steps, None] + gains * self.value_scale, start + size
        return values, action_values

    @torch.no_grad()
    def rescale_values(self, mean: Tensor, scale: Tensor) -> None:
        for parameter in self.gains.parameters():
            parameter.mul_(self.value_scale / scale)
        super().rescale_values(mean, scale)

    def after_update(self, version: int) -> None:
        if version % self.design.target_every == 0:
            own = {name: value for name, value in self.state_dict().items() if not name.startswith("target.")}
            self.target.load_state_dict(own)
