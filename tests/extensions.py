"""Encoders and algorithms as users would write them."""

import torch
from torch import nn

import sparring


class Stateful(nn.Module):
    """It has all that makes play and learning disagree: dropout, batch norm, and buffers of every kind."""

    def __init__(self, view):
        super().__init__()
        self.layers = nn.Sequential(nn.LazyLinear(24, bias=False), nn.BatchNorm1d(24), nn.ReLU(), nn.Dropout(0.5))
        self.register_buffer("blocked", torch.tensor([0.0] * 23 + [-torch.inf]))
        self.register_buffer("unsaved", torch.full((24,), 2.0), persistent=False)
        self.constant = torch.ones(24)

    def forward(self, observations):
        joined = torch.cat([own.float().flatten(1) for own in observations.values()], dim=1)
        return self.layers(joined) * self.unsaved * self.constant * self.blocked.exp()


class Unpooled(nn.Module):
    def __init__(self, view):
        super().__init__()

    def forward(self, observations):
        return observations["observation"][:, None]


class Odd(nn.Module):
    def __init__(self, view, fault=""):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(8, 4, dtype=torch.float64 if fault == "double" else None).T)
        self.noise = torch.randn(8) if fault == "random" else 0

    def forward(self, observations):
        return observations["observation"].to(self.weight.dtype) @ self.weight + self.noise


def double(view):
    return Odd(view, "double")


def random(view):
    return Odd(view, "random")


def not_a_module(view):
    return print


def misspelt(view):
    return nn.Linear(view.observations["sight"].size, 3)


class FavourFirst(sparring.MAPPOLearner):
    options = {"weight": 0.0, "whole": False}  # noqa: RUF012

    def extra_losses(self, batch, losses):
        term = -self.own["weight"] * losses.distribution.parts["action"].log_probs[:, 0]
        return {"favour": term.sum() if self.own["whole"] else term}


class Reinforce(sparring.Learner):
    """For games of one move."""

    def learn(self, trajectories, coefficients, rng, shard):
        batch = sparring.TensorBatch.of(trajectories, self.device)
        distribution = self.policy.distribution(batch.observations, batch.masks, batch.layout)
        loss = -(distribution.log_prob(batch.actions) * (batch.rewards - batch.rewards.mean())).mean()
        self.policy.zero_grad()
        loss.backward()
        with torch.no_grad():
            for weight in self.policy.parameters():
                weight -= 0 if weight.grad is None else coefficients.learning_rate * weight.grad.sign()
        self.track_inputs(self.policy, trajectories.observations, rng.permutation(trajectories.steps), shard)
        return {"loss": loss.item()}

    def tensors(self):
        return {}

    def load_tensors(self, saved):
        return True

    def reset_optimiser(self):
        pass


RECORD = sparring.Algorithm(Reinforce, continuous_actions=False)


class Unfinished(sparring.Learner):
    pass
