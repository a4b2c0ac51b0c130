"""PPO (arXiv:1707.06347), from a batch of trajectories to new weights. Shapes: N steps, K next observations.

It departs from CleanRL's ppo.py in these ways:
- Targets are V-trace's, because actors run ahead of the learner. They equal GAE's while every ratio is 1.
- Targets and advantages are computed again for each minibatch, from the same forward pass as its loss.
- A minibatch is a set of whole segments, not of shuffled steps.
- The optimiser is SOAP by default.
- The policy loss has a second clip. The value loss has none, and is in units of the targets' spread (PopArt).
- Advantages are scaled by running moments of earlier minibatches, not by those of their own. A gradient is then a plain
  sum over steps, and comes out the same however they are split between passes or processes.

A teacher's labels take a share of the policy's loss, as in kickstarting (arXiv:1803.03835).
"""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.adam import Adam
from sparring.algorithms.batch import TensorBatch, as_played
from sparring.algorithms.fused_losses import FusedLosses
from sparring.algorithms.label_replay import LabelReplay
from sparring.algorithms.learner import (
    TARGET_DECAY,
    Coefficients,
    Footprint,
    Learner,
    LearnerSetup,
    Metrics,
    Shard,
    Sums,
    is_out_of_memory,
    mean_and_deviation,
)
from sparring.algorithms.settings import AlgorithmSettings, PPOSettings
from sparring.algorithms.soap import Soap
from sparring.core.errors import SparringError
from sparring.core.game import Arrays, under
from sparring.core.spec import View
from sparring.core.trajectories import TrajectoryBatch
from sparring.models.encoders import Tensors
from sparring.models.heads import ActionDistribution
from sparring.models.network import Network
from sparring.models.policy import CRITIC_PREFIXES, SegmentLayout, ValueMeaning, as_tensors

log = logging.getLogger(__name__)

DUAL_CLIP = 3.0  # caps the ratio where the advantage is negative, so that no step dominates (arXiv:1912.09729)
ADVANTAGE_DECAY = 0.9  # of the advantages' running moments, at each optimiser step
NORMALISER_SEGMENTS = 64  # of each batch: plenty for the mean and deviation of the observations
_ADVANTAGES, _TARGETS = 0, 1  # rows of `_return_moments`; each is a running count, sum and sum of squares
_MOMENTS = ("advantage", "target", "error")  # summed with their squares, and not reported as they are


def clipped_policy_loss(ratios: Tensor, advantages: Tensor, *, clip: float) -> Tensor:
    """[N] PPO's clipped surrogate (equation 7), negated, with the dual clip."""
    clipped = ratios.clamp(1 - clip, 1 + clip)
    return -torch.minimum(ratios.clamp(max=max(DUAL_CLIP, 1 + clip)) * advantages, clipped * advantages)


@dataclass(frozen=True)
class StepLosses:
    """The policy and value losses of each of N steps, and what they were made from."""

    distribution: ActionDistribution
    log_ratios: Tensor
    policy_loss: Tensor
    value_loss: Tensor
    advantages: Tensor  # before scaling
    targets: Tensor
    errors: Tensor  # of the critic, for the explained variance; PPO gives its advantages, as GAE would


class PPOLearner(Learner):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self.reference = setup.reference
        # PPO itself has none, and uses the policy's own critic. With one, the policy's only serves the viewer.
        self.central_critic = self.make_central_critic(setup.settings, setup.view, setup.seed)
        self.policy.value_meaning = ValueMeaning(kind="state")
        for network in filter(None, (self.central_critic, self.reference)):
            network.place(setup.device, setup.precision)
        named = [
            *self.policy.named_parameters(),
            *(self.central_critic.named_parameters("central") if self.central_critic else ()),
        ]
        self._parameters = {name: parameter for name, parameter in named if parameter.requires_grad}
        # What serves only the viewer comes last and is left out of the gradient's norm, so that it changes no learning.
        unclipped = [name for name in self._parameters if self.central_critic and name.startswith(CRITIC_PREFIXES)]
        self._parameters |= {name: self._parameters.pop(name) for name in unclipped}
        # Every gradient is a view of one flat array, so that one call zeroes, sums, measures or scales them all.
        sizes = [parameter.numel() for parameter in self._parameters.values()]
        self._gradient = torch.zeros(sum(sizes), device=self.device)
        self._clipped_gradient = self._gradient[: sum(sizes[: len(sizes) - len(unclipped)])]
        for parameter, part in zip(self._parameters.values(), self._gradient.split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        self._label_replay: LabelReplay | None = None
        self.reset_optimiser()

    @property
    def settings(self) -> PPOSettings:
        return self.setup.settings.ppo

    def learn(
        self, trajectories: TrajectoryBatch, coefficients: Coefficients, rng: np.random.Generator, shard: Shard
    ) -> Metrics:
        """No result is read between minibatches, so a GPU's queue stays full."""
        settings, grad_norms = self.settings, [self._gradient.new_zeros(())]
        passes: list[Sums] = []
        if self._return_moments[_ADVANTAGES, 0] == 0:  # the first update has no running moments yet
            with torch.no_grad():
                first, _ = self._forward_backward(trajectories, np.arange(trajectories.segments), coefficients, shard)
            self._track_advantages(first, shard)
            self._track_targets(shard.sum_metrics(Sums.read(first)))

        self._keep_labels(trajectories, coefficients.teacher, rng)
        for _ in range(settings.epochs):
            for minibatch in np.array_split(rng.permutation(shard.segments), settings.minibatches):
                self._gradient.zero_()
                sums, steps = self._forward_backward(trajectories, shard.local(minibatch), coefficients, shard)
                if not steps:
                    continue
                shard.sum_tensors([self._gradient])
                grad_norms.append(norm := torch.linalg.vector_norm(self._clipped_gradient) / steps)
                # The loss was a sum over steps. This makes its gradient a mean, and clips it like `clip_grad_norm_`.
                self._gradient /= (norm / settings.max_grad_norm).clamp_(min=1).mul_(steps)
                self._optimiser.step(coefficients.learning_rate, coefficients.policy_lr_scale)
                self.policy.heads.clamp_log_std()
                self._track_advantages(sums, shard)
                passes += sums

        totals = shard.sum_metrics(Sums.read(passes))
        grad_norm = float(torch.stack(grad_norms).sum()) / max(len(grad_norms) - 1, 1)
        if not math.isfinite(grad_norm + sum(totals.values())):
            raise self.diverged("the loss or its gradient")
        self._track_targets(totals)
        # The normalisers move last. Moving them first would shift every ratio before any gradient step.
        sample = trajectories.steps_of(shard.local(rng.permutation(shard.segments)[:NORMALISER_SEGMENTS]))
        for network in filter(None, (self.policy if coefficients.policy_lr_scale else None, self.central_critic)):
            self.track_inputs(network, trajectories.observations, sample, shard)
        self.require_finite(*filter(None, (self.policy, self.central_critic)))
        return _means(totals) | {"grad_norm": grad_norm}

    def _forward_backward(
        self, trajectories: TrajectoryBatch, segments: np.ndarray, coefficients: Coefficients, shard: Shard
    ) -> tuple[list[Sums], float]:
        """Adds these segments' gradient, in passes of `pass_steps`. Gives each one's sums, and all processes' steps."""
        sums, counts = [], {"steps": float(trajectories.lengths[segments].sum())}
        passes = min(len(segments), math.ceil(counts["steps"] / self.settings.pass_steps))
        try:
            for part in np.array_split(segments, passes) if passes else ():
                self.setup.before_pass()
                batch = TensorBatch.of(trajectories.select(part), self.device, coefficients.largest_reward)
                loss, pass_sums = self.loss(batch, coefficients)
                if loss.requires_grad:
                    loss.backward()
                sums.append(pass_sums)
                if loss.requires_grad:
                    self._replay(batch.layout.steps, coefficients)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            counts["out_of_memory"] = 1  # other processes are waiting for these counts, and must stop too
        counts = shard.sum_metrics(counts)
        if "out_of_memory" in counts:
            raise MemoryError
        return sums, counts["steps"]

    def _keep_labels(self, trajectories: TrajectoryBatch, weight: float, rng: np.random.Generator) -> None:
        teacher = self.setup.settings.teacher
        if not (weight and teacher.replay_ratio) or self.policy.memory_size:
            self._label_replay = None
            return
        if self._label_replay is None:
            self._label_replay = LabelReplay([*self.policy.view.observations], most_bytes=teacher.replay_mb * 1e6)
        self._label_replay.add(trajectories)
        self._replay_rng = rng.spawn(1)[0]  # `rng` must stay the same in all processes

    def _replay(self, played_steps: int, coefficients: Coefficients) -> None:
        """Adds the gradient of earlier labels. Fewer are needed as their weight fades."""
        replay, weight = self._label_replay, coefficients.teacher
        if replay is None:
            return
        wanted = math.ceil(self.setup.settings.teacher.replay_ratio * weight * played_steps)
        for done in range(0, wanted, self.settings.pass_steps):
            steps = min(wanted - done, self.settings.pass_steps)
            observations, masks, labels = map(self.on_device, replay.sample(steps, self._replay_rng))
            distribution = self.policy.distribution(observations, masks, SegmentLayout.unordered(steps))
            (weight * self._teacher_loss(distribution, labels).sum()).backward()

    def _teacher_loss(self, distribution: ActionDistribution, labels: Tensors) -> Tensor:
        """[N] scaled so that its gradient is as large at any sharpening."""
        sharpening = self.setup.settings.teacher.sharpening
        return sharpening * distribution.cross_entropy(labels, sharpening)

    def loss(self, batch: TensorBatch, coefficients: Coefficients) -> tuple[Tensor, Sums]:
        """The loss and the metrics, each summed over steps. Demonstrated steps count for the imitation loss alone."""
        settings, losses = self.settings, self.step_losses(batch)
        distribution, actions = losses.distribution, batch.actions
        entropies = distribution.entropies(actions)
        entropy = sum(entropies[1:], entropies[0])
        loss = losses.policy_loss.sub(entropy, alpha=coefficients.entropy)
        if coefficients.log_barrier:
            loss = loss.add(distribution.log_barrier(actions), alpha=coefficients.log_barrier)

        reference_kl = torch.zeros_like(entropy)
        if self.reference:
            with torch.no_grad():  # actors do not run the reference, so its memory begins empty in each segment
                blank = batch.layout.memory.new_zeros(len(batch.layout.memory), self.reference.memory_size)
                wanted = self.reference.distribution(
                    batch.observations, batch.masks, replace(batch.layout, memory=blank)
                )
            reference_kl = distribution.kl(wanted, actions)
            loss = loss + coefficients.reference_kl * reference_kl

        taught = {}
        if coefficients.teacher:
            teacher_loss = self._teacher_loss(distribution, batch.labels) if batch.labels else torch.zeros_like(loss)
            loss, taught = torch.lerp(loss, teacher_loss, coefficients.teacher), {"teacher_loss": teacher_loss}
        loss = loss.add(losses.value_loss, alpha=settings.value_weight)

        extra_losses = self.extra_losses(batch, losses)
        for name, term in extra_losses.items():
            if term.shape != loss.shape:  # torch would broadcast it
                raise SparringError(
                    f"the loss {name} has shape {list(term.shape)}; give one number a step, [{len(loss)}]"
                )
            loss = loss + term

        on_policy = 1 - batch.demonstrated
        total, imitation = loss @ on_policy, {}
        if batch.has_demonstrations:
            imitation_loss = -distribution.log_prob(as_played(actions)) * batch.demonstrated
            total = total + coefficients.imitation * imitation_loss.sum()
            imitation = {"demonstrated_steps": batch.demonstrated, "imitation_loss": imitation_loss}

        with torch.no_grad():
            growth = losses.log_ratios.expm1()  # the ratio less 1
            metrics = {
                "steps": on_policy,
                "advantage": losses.advantages,
                "target": losses.targets,
                "error": losses.errors,
                "policy_loss": losses.policy_loss,
                "value_loss": losses.value_loss,
                "entropy": entropy,
                "kl": growth - losses.log_ratios,  # from the policy that acted
                "clip_fraction": growth.abs() > settings.clip,
                "reference_kl": reference_kl,
                **taught,
                **extra_losses,
            }
            if len(entropies) > 1:
                metrics |= {f"entropy_of/{head}": own for head, own in zip(distribution.parts, entropies, strict=True)}
            rows, weights = torch.stack([*metrics.values()]).double(), on_policy.double()
            sums = [rows[1 : 1 + len(_MOMENTS)].square() @ weights, rows @ weights]
            sums += [row.sum(0, keepdim=True) for row in imitation.values()]
        return total, Sums([*(f"{name}_squared" for name in _MOMENTS), *metrics, *imitation], torch.cat(sums))

    def step_losses(self, batch: TensorBatch) -> StepLosses:
        gamma, gae_lambda, clip = self.settings.gamma, self.settings.gae_lambda, self.settings.clip
        distribution, values = self.evaluate(batch)
        log_ratios = batch.log_ratios(distribution)
        (mean, deviation), value_scale = self.advantage_scale, (self.central_critic or self.policy).value_scale
        if FusedLosses.supports(log_ratios, values, batch):  # the same as below
            numbers = gamma, gae_lambda, clip, max(DUAL_CLIP, 1 + clip), batch.largest_value(gamma)
            policy_loss, value_loss, advantages, targets = FusedLosses.apply(
                log_ratios, values, batch, *numbers, mean, deviation, value_scale
            )
        else:
            ratios = log_ratios.exp()
            with torch.no_grad():
                targets, advantages = batch.vtrace(values, ratios, gamma=gamma, gae_lambda=gae_lambda)
            policy_loss = clipped_policy_loss(ratios, (advantages - mean) / deviation, clip=clip)
            value_loss = 0.5 * ((values[: batch.layout.steps] - targets) / value_scale).square()
        return StepLosses(distribution, log_ratios, policy_loss, value_loss, advantages, targets, errors=advantages)

    def extra_losses(self, batch: TensorBatch, losses: StepLosses) -> Tensors:
        """For subclasses: more terms [N] of the loss, each logged under its name."""
        return {}

    def evaluate(self, batch: TensorBatch) -> tuple[ActionDistribution, Tensor]:
        """The policy's distribution at the N steps, and the values [N + K]."""
        return self.policy.evaluate(batch.observations, batch.masks, batch.layout)

    @classmethod
    def make_central_critic(cls, settings: AlgorithmSettings, view: View, seed: int) -> Network | None:
        """A network that gives the values in place of the policy's own critic."""
        return None

    def _track_advantages(self, passes: list[Sums], shard: Shard) -> None:
        moments = self._return_moments.new_zeros(3)
        for sums in passes:
            moments += torch.stack([sums["steps"], sums["advantage"], sums["advantage_squared"]])
        shard.sum_tensors([moments])
        self._return_moments[_ADVANTAGES].mul_(ADVANTAGE_DECAY).add_(moments)

    def _track_targets(self, totals: Metrics) -> None:
        moments = self._return_moments[_TARGETS].mul_(TARGET_DECAY)
        moments += moments.new_tensor([totals["steps"], totals["target"], totals["target_squared"]])
        if moments[0] > 0:
            for network in filter(None, (self.policy, self.central_critic)):
                network.rescale_values(*mean_and_deviation(moments, smallest=1e-3))

    @property
    def advantage_scale(self) -> tuple[Tensor, Tensor]:
        """The running mean and deviation."""
        return mean_and_deviation(self._return_moments[_ADVANTAGES], smallest=1e-6)

    def reset_optimiser(self) -> None:
        self._optimiser = (Soap if self.settings.optimiser == "soap" else Adam)(self._parameters)
        self._return_moments = torch.zeros(2, 3, dtype=torch.float64, device=self.device)

    def tensors(self) -> Tensors:
        critic = self.central_critic.state_dict(prefix="central/") if self.central_critic else {}
        return {"moments": self._return_moments} | self._optimiser.state() | critic

    def load_tensors(self, saved: Arrays) -> bool:
        if "moments" not in saved:
            return False
        saved_critic, own_critic = (
            under(saved, "central/"),
            self.central_critic.state_dict() if self.central_critic else {},
        )
        if {name: a.shape for name, a in saved_critic.items()} != {name: t.shape for name, t in own_critic.items()}:
            log.info("the algorithm or the teams have changed, so the critic and the optimiser start afresh")
            return False
        if self.central_critic:
            self.central_critic.load_state_dict(as_tensors(saved_critic))
        self._return_moments.copy_(torch.tensor(saved["moments"]))
        self._optimiser.restore(saved)
        return True

    def steps_at_once(self, trajectories: TrajectoryBatch) -> tuple[str, int]:
        return "ppo.pass_steps", min(self.settings.pass_steps, trajectories.steps)

    @classmethod
    def optimiser_steps(cls, settings: AlgorithmSettings) -> tuple[int, str]:
        ppo = settings.ppo
        return ppo.epochs * ppo.minibatches, f"lower ppo.epochs ({ppo.epochs:,}) or ppo.minibatches"

    @classmethod
    def footprint(cls, settings: AlgorithmSettings, view: View, step_bytes: float, pass_bytes: float) -> Footprint:
        steps = min(settings.ppo.pass_steps, settings.ppo.batch_steps / settings.ppo.minibatches)
        critic = cls.make_central_critic(settings, view, 0)
        needs, teacher = {"ppo.pass_steps": steps * (step_bytes + pass_bytes)}, settings.teacher
        if teacher.player and teacher.replay_ratio and not settings.policy.memory:
            needs["teacher.replay_mb"] = teacher.replay_mb * 1e6
        return Footprint(needs, networks=(critic,) if critic else ())


def _means(totals: Metrics) -> Metrics:
    """The metrics that a run reports, from the sums of a whole update."""
    steps, demonstrated_steps, imitation_loss = (
        totals.pop(name, 0) for name in ("steps", "demonstrated_steps", "imitation_loss")
    )
    means = {name: total / max(steps, 1) for name, total in totals.items()}
    variances = {name: means.pop(f"{name}_squared") - means.pop(name) ** 2 for name in _MOMENTS}
    means["explained_variance"] = 1 - variances["error"] / variances["target"] if variances["target"] > 0 else math.nan
    if demonstrated_steps:
        means |= {
            "shown_share": demonstrated_steps / (steps + demonstrated_steps),
            "imitation_loss": imitation_loss / demonstrated_steps,
        }
    return means
