"""COMA (arXiv:1705.08926). Shapes: N steps, A choices of a head.

It departs from the paper where actors run ahead of the learner: the policy's gradient is taken through PPO's clipped
ratio, and a trace fades with the ratio as V-trace's does. With no lag both are the paper's. An entropy bonus explores
in place of its epsilon. A seat with several heads has a counterfactual for each.
"""

import torch
from torch import Tensor

from sparring.algorithms.batch import Batch
from sparring.algorithms.critics import CounterfactualCritic
from sparring.algorithms.losses import Coefficients, Terms, log_ratios_of, total_loss, trace_weights
from sparring.algorithms.ppo import clipped_policy_loss
from sparring.algorithms.returns import vtrace
from sparring.config.settings import PPOSettings
from sparring.models.heads import Choice
from sparring.models.policy import Policy


def counterfactual_advantage(action_values: Tensor, probabilities: Tensor, actions: Tensor) -> Tensor:
    """[N] equation 4: the value [N, A] of the choice made, less the policy's mean with the others' choices fixed."""
    return _of_choice(action_values, actions) - (probabilities * action_values).sum(1)


def td_lambda_targets(batch: Batch, taken: Tensor, values: Tensor, ratios: Tensor, settings: PPOSettings) -> Tensor:
    """[N] from the values [N] of the actions taken. Past a segment's end no action is known, so `values` stand in."""
    taken = torch.where(batch.shown > 0, values[: len(taken)], taken)
    along = batch.values_by_time(taken, values[len(taken) :])
    rewards, ratios = batch.by_time(batch.rewards)[:-1], trace_weights(batch, ratios)
    errors = vtrace(rewards, along, ratios, gamma=settings.gamma, gae_lambda=settings.gae_lambda)[1]
    return taken + batch.by_step(errors)


def coma_loss(
    policy: Policy,
    batch: Batch,
    settings: PPOSettings,
    coefficients: Coefficients,
    advantage_scale: tuple[Tensor, Tensor],  # mean and deviation; the baseline has already taken the mean out
    reference: Policy | None,
    critic: CounterfactualCritic,
) -> tuple[Tensor, Tensor]:
    """The loss summed over steps, and the `Sum`s in float64."""
    actions, first = batch.actions, next(iter(policy.view.actions))
    distribution = policy.replay_choices(batch.observations, batch.masks, batch.layout)
    log_ratios = log_ratios_of(distribution, batch)
    ratios = log_ratios.detach().exp()
    with torch.no_grad():
        old_values, old = critic.target.action_values(batch.observations, actions)
        targets = td_lambda_targets(batch, _of_choice(old[first], actions[first]), old_values, ratios, settings)
    values, action_values = critic.action_values(batch.observations, actions)
    errors = {name: targets - _of_choice(action_values[name], actions[name]) for name in action_values}
    squares = (targets - values[: len(targets)]).square() + sum(e.square() for e in errors.values()) / len(errors)
    advantages, losses = {}, {}
    for name, part in distribution.parts.items():
        assert isinstance(part, Choice)
        with torch.no_grad():
            advantages[name] = counterfactual_advantage(action_values[name], part.log_probs.exp(), actions[name])
        log_prob = part.log_prob(actions[name])
        own_ratios = ratios * (log_prob - log_prob.detach()).exp()  # the joint ratio, with this head's gradient alone
        losses[name] = clipped_policy_loss(own_ratios, advantages[name] / advantage_scale[1], clip=settings.clip)
    terms = Terms(
        policy_loss=distribution.sum_used(losses, actions),
        value_loss=0.5 * squares / critic.value_scale.square(),
        # They set the scale. Scaled by their own spread, an untrained critic's whims would be full-sized gradients.
        advantages=targets - values[: len(targets)],
        targets=targets,
        errors=errors[first],
        log_ratios=log_ratios,
    )
    return total_loss(terms, distribution, batch, settings, coefficients, reference)


def _of_choice(action_values: Tensor, actions: Tensor) -> Tensor:
    return action_values.gather(1, actions.long().unsqueeze(1)).squeeze(1)
