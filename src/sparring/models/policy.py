"""The one network that acts, learns and is stored.

Shapes: N steps, K observations that follow a segment's last step, B segments, H the size of the RNN state.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from sparring.core.game import Arrays
from sparring.core.spec import View
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import Tensors, Trunk
from sparring.models.heads import ActionDistribution, Heads
from sparring.models.kernels.layers import Gru
from sparring.models.network import Network
from sparring.settings import Settings


class ValueMeaning(Settings):
    """What a policy's value layer estimates, which depends on the algorithm that trained it."""

    kind: Literal["none", "state", "best_action"] = "none"  # none: it is untrained, or its weights are missing
    temperature: float = 0  # for `best_action`: the logits are advantages over this


CRITIC_PREFIXES = ("critic.", "value")  # in `state_dict`; no dot, to match `value_mean` and `value_scale` too


@dataclass(frozen=True)
class SegmentLayout:
    """Each row's time and segment. The N steps come first, then the K observations that segments bootstrap from."""

    places: Tensor  # [N + K] time * B + segment
    memory: Tensor  # [B, H] before each segment
    steps: int  # N
    longest: int  # T: steps in the longest segment

    @staticmethod
    def unordered(steps: int) -> "SegmentLayout":
        """For steps in any order, and a policy with no memory."""
        return SegmentLayout(torch.zeros(0), torch.zeros(0), steps, 1)

    def by_time(self, rows: Tensor) -> Tensor:
        """[N, ...] or [N + K, ...] as [T + 1, B, ...], padded with 0."""
        padded = rows.new_zeros((self.longest + 1) * len(self.memory), *rows.shape[1:])
        return padded.index_copy_(0, self.places[: len(rows)], rows).unflatten(0, (self.longest + 1, -1))

    def by_row(self, padded: Tensor, rows: int) -> Tensor:
        """The inverse of `by_time`."""
        return padded.flatten(0, 1).index_select(0, self.places[:rows])


class Policy(Network):
    def __init__(self, view: View, settings: PolicySettings) -> None:
        super().__init__(view, settings)
        self.memory_size = settings.memory
        self.value_meaning = ValueMeaning()
        self.acts_on_values = False  # whether acting needs the critic, as a search does
        self.load_count = 0  # of new weights, so that a copy can tell that it is stale
        self.trunk = Trunk(view, settings)
        self.gru = Gru(self.trunk.size, settings.memory) if settings.memory else None
        features = settings.memory or self.trunk.size
        self.heads = Heads(view, features, settings.entity_width, settings.sharpening)
        self.critic = Trunk(view, settings.for_critic) if settings.separate_critic else None
        self.value = nn.Linear(self.critic.size + settings.memory if self.critic else features, 1)

    def initialise(self) -> None:
        """Orthogonal weights, and a first policy that is nearly uniform. Not needed before loading weights."""
        self._initialise({self.heads.output: 0.01, self.value: 0.1})

    def forward(self, observations: Tensors, masks: Tensors, memory: Tensor) -> tuple[ActionDistribution, Tensor]:
        """One step of N seats: their distribution, and their next memory [N, H]."""
        features, embeddings = self.precision.encode(self.trunk, *self._prepare(observations))
        if self.gru is not None:
            features = memory = self.gru.step(features, memory)
        return self.heads(features, embeddings, masks), memory

    def evaluate(
        self, observations: Tensors, masks: Tensors, layout: SegmentLayout
    ) -> tuple[ActionDistribution, Tensor]:
        """Runs whole segments, and gives the distribution at the N steps and the values [N + K]."""
        inputs, present = self._prepare(observations)
        features, embeddings = self._unroll(inputs, present, layout, with_next=self.critic is None)
        values = self._values(inputs, present, features)
        return self._heads_at_steps(features, embeddings, masks, layout.steps), values

    def values_at(self, observations: Tensors, layout: SegmentLayout, rows: Tensor) -> Tensor:
        """The values at some of the N steps. Their gradient reaches the critic alone."""
        inputs, present = self._prepare({name: observations[name][rows] for name in self.view.observations})
        with torch.no_grad():
            if self.gru is not None:
                features = self._unroll(*self._prepare(observations), layout, with_next=True)[0][rows]
            else:
                features = torch.zeros(0) if self.critic else self.precision.encode(self.trunk, inputs, present)[0]
        return self._values(inputs, present, features)

    def evaluate_steps(self, observations: Tensors, masks: Tensors) -> tuple[ActionDistribution, Tensor]:
        """N steps in any order, for a policy with no memory: their distribution and their values [N]."""
        return self.evaluate(observations, masks, SegmentLayout.unordered(len(next(iter(observations.values())))))

    def state_values(self, distribution: ActionDistribution, values: Tensor, masks: Tensors) -> Tensor:
        """[N] what each state is worth, from what `evaluate` gives. DQN's value layer leaves out the best advantage."""
        if self.value_meaning.kind != "best_action":
            return values
        best = torch.stack([choices.amax(1) for choices in distribution.advantages(masks).values()]).sum(0)
        return values + self.value_scale * self.value_meaning.temperature * best

    def distribution(self, observations: Tensors, masks: Tensors, layout: SegmentLayout) -> ActionDistribution:
        """As `evaluate`, without the values."""
        features, embeddings = self._unroll(*self._prepare(observations), layout, with_next=False)
        return self._heads_at_steps(features, embeddings, masks, layout.steps)

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self.load_count += 1
        return super().load_state_dict(*arguments, **options)

    def load_acting_state(self, weights: Arrays) -> None:
        self.load_count += 1
        for name, tensor in self.acting_state().items():
            tensor.copy_(torch.from_numpy(weights[name]))

    def acting_state(self) -> Tensors:
        """The tensors that acting needs. They share memory with the policy."""
        return {name: value for name, value in self.state_dict().items() if self._acts_on(name)}

    def critic_state(self) -> Tensors:
        """The others, which only the value estimate needs."""
        return {name: value for name, value in self.state_dict().items() if not self._acts_on(name)}

    def _acts_on(self, name: str) -> bool:
        return self.acts_on_values or not name.startswith(CRITIC_PREFIXES)

    def _values(self, inputs: Tensors, present: Tensors, features: Tensor) -> Tensor:
        """`features` are the policy's. A separate critic reads only its memory, so that actors need not run another."""
        if self.critic is None:
            return self.values_of(features)
        own = self.precision.encode(self.critic, inputs, present)[0]
        return self.values_of(own if self.gru is None else torch.cat([own, features.detach()], dim=1))

    def _unroll(
        self, inputs: Tensors, present: Tensors, layout: SegmentLayout, *, with_next: bool
    ) -> tuple[Tensor, Tensors]:
        """Features and embeddings of the N steps, and of what follows them if `with_next` or there is memory."""
        if self.gru is None and not with_next:
            return self.precision.encode(self.trunk, _first(inputs, layout.steps), _first(present, layout.steps))
        features, embeddings = self.precision.encode(self.trunk, inputs, present)
        if self.gru is not None:
            features = layout.by_row(self.gru.unroll(layout.by_time(features), layout.memory), len(features))
        return features, embeddings

    def _heads_at_steps(self, features: Tensor, embeddings: Tensors, masks: Tensors, steps: int) -> ActionDistribution:
        if len(features) > steps:
            features, embeddings = features[:steps], _first(embeddings, steps)
        return self.heads(features, embeddings, masks)


def as_tensors(arrays: Arrays) -> Tensors:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def as_arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}


def _first(tensors: Tensors, count: int) -> Tensors:
    return {name: tensor[:count] for name, tensor in tensors.items()}
