"""Double (arXiv:1509.06461), dueling (arXiv:1511.06581) DQN with n-step targets and masks. Shapes: n steps, A choices.

It learns an ordinary `Policy`, whose value layer is the state's value and whose logits are the advantages. With several
heads, an action's value is the state's plus the advantage of each head that it uses.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from sparring.models.encoders import Tensors
from sparring.models.heads import ActionDistribution, Choice
from sparring.models.policy import Policy


@dataclass(frozen=True)
class ActionValues:
    values: Tensor  # [n]
    advantages: Tensors  # head: [n, A] in units of `scale`; far below any other where masked
    scale: Tensor
    distribution: ActionDistribution

    @staticmethod
    def of(network: Policy, observations: Tensors, masks: Tensors) -> "ActionValues":
        distribution, values = network.judge(observations, masks)
        return ActionValues(values, distribution.advantages(masks), network.value_scale, distribution)

    def of_actions(self, actions: Tensors) -> Tensor:  # [n]
        chosen = {name: Choice(advantages).log_prob(actions[name]) for name, advantages in self.advantages.items()}
        return self.values + self.scale * self.distribution.sum_used(chosen, actions)

    def best_actions(self) -> Tensors:
        return self.distribution.likeliest()

    def softmax(self, temperature: float) -> ActionDistribution:
        parts = {
            name: Choice((advantages / temperature).log_softmax(1)) for name, advantages in self.advantages.items()
        }
        return ActionDistribution(self.distribution.heads, dict(parts))


def double_q_targets(returns: Tensor, discounts: Tensor, online: ActionValues, target: ActionValues) -> Tensor:
    """[n] the online network picks the next action, and the target network says what it is worth."""
    return returns + discounts * target.of_actions(online.best_actions())


def dqn_loss(now: ActionValues, actions: Tensors, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean Huber loss, and the errors [n], both in units of the targets' spread."""
    errors = (targets - now.of_actions(actions)) / now.scale
    return (weights * functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")).mean(), errors.detach()
