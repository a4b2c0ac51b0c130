"""Action heads and their joint distribution. Shapes: N steps, A choices or dimensions of a head."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sparring.core.spec import Categorical, Continuous, Head, View
from sparring.core.trajectories import heads_in_use
from sparring.models.encoders import Tensors
from sparring.models.kernels import ILLEGAL, fused

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
_FIRST_LOG_STD = -0.5
_LOG_STD_RANGE = (-5, 1)


@dataclass(frozen=True)
class Choice:
    log_probs: Tensor  # [N, A]
    known_entropy: Tensor | None = None  # [N]

    def cpu(self) -> "Choice":
        return Choice(self.log_probs.cpu())

    def sample(self, generator: torch.Generator) -> Tensor:
        # Ten times faster than torch.multinomial. The target is above 0, so it lands where the running sum has
        # just risen, which is never at a masked choice.
        running = self.log_probs.exp().cumsum(1)
        target = (1 - torch.rand(len(running), 1, generator=generator)) * running[:, -1:]
        return torch.searchsorted(running, target).squeeze(1).clamp_(max=running.shape[1] - 1)

    def greedy(self) -> Tensor:
        return self.log_probs.argmax(1)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(1, action.long().unsqueeze(1)).squeeze(1)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(1) if self.known_entropy is None else self.known_entropy

    def log_barrier(self) -> Tensor:
        """The mean of -log(p) over the legal choices. Unlike the entropy's, its gradient stays as p goes to 0."""
        legal = self.log_probs > ILLEGAL / 2
        return -torch.where(legal, self.log_probs, 0).sum(1) / legal.sum(1).clamp(min=1)

    def kl(self, other: "Choice") -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(1)

    def as_label(self) -> Tensor:
        return self.log_probs.exp()

    def softened(self, temperature: float) -> "Choice":
        return Choice((self.log_probs / temperature).log_softmax(1))

    def cross_entropy(self, labels: Tensor) -> Tensor:
        return -(labels * self.log_probs).sum(1)


@dataclass(frozen=True)
class Gaussian:
    mean: Tensor  # [N, A]
    log_std: Tensor  # [A]

    def cpu(self) -> "Gaussian":
        return Gaussian(self.mean.cpu(), self.log_std.cpu())

    def sample(self, generator: torch.Generator) -> Tensor:
        return self.mean + self.log_std.exp() * torch.randn(self.mean.shape, generator=generator)

    def greedy(self) -> Tensor:
        return self.mean

    def log_prob(self, action: Tensor) -> Tensor:
        return (-0.5 * ((action - self.mean) / self.log_std.exp()).square() - self.log_std - _HALF_LOG_TAU).sum(1)

    def entropy(self) -> Tensor:
        return (self.log_std + _HALF_LOG_TAU + 0.5).sum().expand(len(self.mean))

    def kl(self, other: "Gaussian") -> Tensor:
        spread = ((2 * self.log_std).exp() + (self.mean - other.mean).square()) / (2 * other.log_std).exp()
        return (other.log_std - self.log_std + 0.5 * (spread - 1)).sum(1)

    def as_label(self) -> Tensor:
        return torch.cat([self.mean, self.log_std.exp().expand_as(self.mean)], dim=1)

    def softened(self, temperature: float) -> "Gaussian":
        return Gaussian(self.mean, self.log_std + 0.5 * math.log(temperature))

    def cross_entropy(self, labels: Tensor) -> Tensor:
        mean, deviation = labels[:, 1:].chunk(2, dim=1)
        return labels[:, 0] * (0.5 * (deviation / self.log_std.exp()).square().sum(1) - self.log_prob(mean))


@dataclass(frozen=True)
class ActionDistribution:
    """All heads together. Sums over heads [N] leave out those that the given actions do not use."""

    heads: dict[str, Head]
    parts: dict[str, Choice | Gaussian]

    def cpu(self) -> "ActionDistribution":
        return ActionDistribution(self.heads, {name: part.cpu() for name, part in self.parts.items()})

    def sample(self, generator: torch.Generator) -> Tensors:
        return {name: part.sample(generator) for name, part in self.parts.items()}

    def greedy(self) -> Tensors:
        return {name: part.greedy() for name, part in self.parts.items()}

    def log_prob(self, actions: Tensors) -> Tensor:
        return self.sum_used({name: part.log_prob(actions[name]) for name, part in self.parts.items()}, actions)

    def entropies(self, actions: Tensors) -> list[Tensor]:
        """Each head's entropy [N], or 0 where the head is not used."""
        return self.where_used({name: part.entropy() for name, part in self.parts.items()}, actions)

    def log_barrier(self, actions: Tensors) -> Tensor:
        """A continuous head has none."""
        terms = {
            name: part.log_barrier() if isinstance(part, Choice) else part.mean.new_zeros(len(part.mean))
            for name, part in self.parts.items()
        }
        return self.sum_used(terms, actions)

    def kl(self, other: "ActionDistribution", actions: Tensors) -> Tensor:
        terms = {name: part.kl(other.parts[name]) for name, part in self.parts.items()}  # type: ignore[arg-type]
        return self.sum_used(terms, actions)

    def cross_entropy(self, labels: Tensors, temperature: float = 1) -> Tensor:
        """Of itself at this `temperature`, from `labels` as in `core.labels`. They already say which heads count."""
        parts = (
            self.parts if temperature == 1 else {name: own.softened(temperature) for name, own in self.parts.items()}
        )
        first, *rest = (part.cross_entropy(labels[name]) for name, part in parts.items())
        return sum(rest, first)

    def sum_used(self, terms: Tensors, actions: Tensors) -> Tensor:
        first, *rest = self.where_used(terms, actions)
        return sum(rest, first)

    def advantages(self, masks: Tensors) -> Tensors:
        """Each head's logits [N, A] as dueling DQN reads them: about the mean of the legal ones."""
        advantages = {}
        for name, part in self.parts.items():
            assert isinstance(part, Choice)
            if self.heads[name].when:  # the best of them adds nothing, so the head before can choose alone
                centre = part.log_probs.amax(1)
            elif name in masks:
                centre = torch.where(masks[name], part.log_probs, 0).sum(1) / masks[name].sum(1).clamp(min=1)
            else:
                centre = part.log_probs.mean(1)
            advantages[name] = part.log_probs - centre.unsqueeze(1)
        return advantages

    def where_used(self, terms: Tensors, actions: Tensors) -> list[Tensor]:
        """Each head's term [N], or 0 where the head is not used."""
        used = heads_in_use(self.heads, actions)
        return [torch.where(used[name], term, 0.0) if name in used else term for name, term in terms.items()]


class Heads(nn.Module):
    def __init__(self, view: View, features: int, entity_width: int, sharpening: float) -> None:
        super().__init__()
        self.heads, self._sharpening = view.actions, sharpening
        self.widths = [
            entity_width if isinstance(head, Categorical) and head.points_at else head.size
            for head in self.heads.values()
        ]
        self.output = nn.Linear(features, sum(self.widths))
        dimensions = sum(head.size for head in self.heads.values() if isinstance(head, Continuous))
        self.log_std = nn.Parameter(torch.full((dimensions,), _FIRST_LOG_STD)) if dimensions else None

    @torch.no_grad()
    def clamp_log_std(self) -> None:
        """Call it after each optimiser step. Outside its range `log_std` has no gradient, and could never return."""
        if self.log_std is not None:
            self.log_std.clamp_(*_LOG_STD_RANGE)

    def forward(self, features: Tensor, embeddings: Tensors, masks: Tensors) -> ActionDistribution:
        joined = fused.linear(features, self.output.weight, self.output.bias)
        outputs = joined.split(self.widths, dim=1) if len(self.widths) > 1 else (joined,)
        parts: dict[str, Choice | Gaussian] = {}
        dimension = 0
        for (name, head), output in zip(self.heads.items(), outputs, strict=True):
            if isinstance(head, Continuous):
                assert self.log_std is not None
                parts[name] = Gaussian(output, self.log_std[dimension : dimension + head.size].clamp(*_LOG_STD_RANGE))
                dimension += head.size
                continue
            if head.points_at:
                output = fused.point(embeddings[head.points_at], output / math.sqrt(output.shape[1]))
            if self._sharpening != 1:  # weights that had to grow this much would learn slowly
                output = output * self._sharpening
            parts[name] = Choice(*fused.log_softmax(output, masks[name] if head.masked else None))
        return ActionDistribution(self.heads, parts)
