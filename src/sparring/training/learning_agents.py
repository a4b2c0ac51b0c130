"""The agents that learn in a run, with a learner for each of their policies."""

import copy
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch

from sparring.algorithms.data_parallel import own_device
from sparring.algorithms.entropy_limit import EntropyLimiter, largest_entropy
from sparring.algorithms.learner import Coefficients, Learner, LearnerSetup, Metrics
from sparring.algorithms.settings import AVERAGE
from sparring.algorithms.teamwork import trajectory_view
from sparring.config.settings import Config
from sparring.core.errors import DivergedError, SparringError
from sparring.core.game import Arrays, under
from sparring.core.trajectories import TrajectoryBatch
from sparring.league.plan import MAIN, learner_name
from sparring.models.agent import Agent, trusts_all
from sparring.models.own_encoder import is_own
from sparring.models.policy import Policy, as_arrays, as_tensors
from sparring.models.precision import Precision, choose_device, fastest_precision, log_device
from sparring.storage.folder import player_file
from sparring.training.launch import Launch
from sparring.transport.parameter_store import CRITIC, WEIGHTS
from sparring.transport.wire import CriticHeader, WeightsHeader, pack

log = logging.getLogger(__name__)

_LONGEST_WARMUP = 0.25  # of a stage with a limit, so that a short one still trains the policy
MakeLearner = Callable[[str, Policy], Learner]  # given the policy's key


def exploiter_names(config: Config) -> list[str]:
    league = config.league
    return [f"exploiter{number + 1}" for number in range(league.exploiter_count)] if league.exploiters else []


class LearningAgents:
    def __init__(
        self,
        main: Agent,
        config: Config,
        make_learner: MakeLearner,
        rng: np.random.Generator,
        entropy_limiters: dict[str, EntropyLimiter],
    ) -> None:
        self.main = main  # as it is stored: the weights that learn, or their running mean
        self.agents = {MAIN: copy.deepcopy(main) if config.ppo.averaging else main}
        self._config = config
        self._rng = rng
        self._entropy_limiters = entropy_limiters
        for name in exploiter_names(config):
            self.agents[name] = Agent(main.game, main.spec, main.settings)
            self.agents[name].fingerprint, self.agents[name].real_game = main.fingerprint, main.real_game
            self.agents[name].initialise(int(rng.integers(2**63)))
        self.learners = {
            learner_name(name, key): make_learner(key, policy)
            for name, agent in self.agents.items()
            for key, policy in agent.policies.items()
        }
        for key, policy in main.policies.items():
            policy.value_meaning = self.agents[MAIN].policies[key].value_meaning

    def reconfigure(self, config: Config) -> None:
        self._config = config
        for learner in self.learners.values():
            learner.setup = replace(learner.setup, settings=config)

    def learners_of(self, trainee: str) -> list[str]:
        return [learner_name(trainee, key) for key in self.agents[trainee].policies]

    def updates_of(self, trainee: str) -> int:
        return max(self.learners[name].version for name in self.learners_of(trainee))

    def coefficients(self, learner: str, scheduled: Mapping[str, float], policy_lr_scale: float) -> Coefficients:
        imitation, ppo = scheduled["imitation.weight"], self._config.ppo
        if learner not in self.learners_of(MAIN):  # an exploiter keeps starting afresh, so annealing is not for it
            return Coefficients(ppo.learning_rate[0], ppo.entropy[-1], 0, imitation, 0, policy_lr_scale)
        rate, entropy, reference_kl = (scheduled[f"ppo.{key}"] for key in ("learning_rate", "entropy", "reference_kl"))
        if limiter := self._entropy_limiter(learner):
            entropy = limiter.weight(entropy)
        barrier, teacher = scheduled["ppo.log_barrier"], scheduled["teacher.weight"]
        return Coefficients(rate, entropy, reference_kl, imitation, barrier, policy_lr_scale, teacher=teacher)

    def limit_entropy(
        self, learner: str, trajectories: TrajectoryBatch, entropy: float, scheduled: Mapping[str, float]
    ) -> Metrics:
        """After an update that measured this `entropy`, sets the bonus for the next."""
        limiter = self._entropy_limiter(learner)
        if not (limiter and (largest := largest_entropy(self.learners[learner].policy.view, trajectories))):
            return {}
        metrics = {"entropy_weight": limiter.weight(scheduled["ppo.entropy"]), "entropy_share": entropy / largest}
        limiter.observe(entropy / largest, limit=scheduled["ppo.entropy_limit"], scheduled=scheduled["ppo.entropy"])
        return metrics

    def _entropy_limiter(self, learner: str) -> EntropyLimiter | None:
        ppo = self._config.ppo
        if min(ppo.entropy_limit_points) == 1 or learner not in self.learners_of(MAIN):
            return None
        return self._entropy_limiters.setdefault(learner, EntropyLimiter(steady_weight=ppo.entropy[0]))

    def average(self, learner: str) -> None:
        """Self-play circles around an equilibrium, and the mean of its weights lies nearer to it than any one set."""
        trainee, _, key = learner.partition("/")
        if trainee == MAIN and self.agents[MAIN] is not self.main:
            source = self.learners[learner]
            newest, weight = source.policy.state_dict(), 1 / (1 + self._config.ppo.averaging * source.version)
            with torch.no_grad():
                for name, mean in self.main.policies[key].state_dict().items():
                    value = newest[name].to(mean.device)
                    if is_own(name) and not (mean.is_floating_point() and mean.isfinite().all()):
                        mean.copy_(value)  # a counter or a mask
                    else:
                        mean.lerp_(value, weight)

    def start_afresh(self, trainee: str) -> None:
        self.agents[trainee].initialise(int(self._rng.integers(2**63)))
        for name in self.learners_of(trainee):
            self.learners[name].reset_optimiser()
            self.learners[name].version += self._config.ppo.max_lag + 1  # so reports of the old weights count as stale

    def weights_message(self, learner: str) -> dict[str, bytes]:
        source = self.learners[learner]
        header = WeightsHeader(learner=learner, version=source.version)
        return {WEIGHTS + learner: pack(header, as_arrays(source.policy.acting_state()))}

    def state(self) -> Arrays:
        """All but the weights of `main`, which are the checkpoint's own."""
        arrays: Arrays = {}
        for name, learner in self.learners.items():
            arrays |= {f"{name}/learner/{key}": array for key, array in learner.state().items()}
            if learner.policy not in self.main.policies.values():
                weights = as_arrays(learner.policy.state_dict())
                arrays |= {f"{name}/weights/{key}": array for key, array in weights.items()}
        if not all(is_own(name) or np.isfinite(array).all() for name, array in arrays.items()):
            raise DivergedError("the optimiser's state is not finite; resume with a lower ppo.learning_rate")
        return arrays

    def restore(self, arrays: Arrays) -> list[str]:
        """Returns the learners whose stored critic does not suit them."""
        unsuited = []
        for name, learner in self.learners.items():
            if weights := under(arrays, f"{name}/weights/"):
                learner.policy.load_state_dict(as_tensors(weights))
            if (state := under(arrays, f"{name}/learner/")) and not learner.restore(state):
                unsuited.append(name)
        return unsuited


def advance_warmup(warmups: dict[str, int], learner: str, length: int, fraction: float | None) -> float:
    """The policy's share of the learning rate in this update: 0 for `length` updates, then rising to 1 over as many.

    A fresh critic's advantages are noise that would undo a trained policy, so the critic learns alone at first.
    `warmups` counts the updates of each learner that is warming up. `fraction` is how much of the stage is done.
    """
    if learner not in warmups:
        return 1
    warmups[learner] += 1
    rate = max(warmups[learner] / length, (fraction or 0) / _LONGEST_WARMUP) - 1 if length else 1
    if rate >= 1:
        del warmups[learner]
    return min(1, max(0, rate))


class CriticFeed:
    """Actors hold no critics. The one that captures replays is sent them, to show value estimates."""

    def __init__(self, agents: LearningAgents, config: Config) -> None:
        self._learners = agents.learners if config.replays.keep else {}
        self._posted: dict[str, int] = {}  # versions

    def messages(self, steps: int) -> dict[str, bytes]:
        """For the parameter store: each critic that has changed since the last call."""
        messages = {}
        for name, learner in self._learners.items():
            if self._posted.get(name) != learner.version:
                self._posted[name], valuation = learner.version, learner.policy.value_meaning
                header = CriticHeader(learner=name, version=learner.version, valuation=valuation, steps=steps)
                weights = {} if valuation.kind == "none" else as_arrays(learner.policy.critic_state())
                messages[CRITIC + name] = pack(header, weights)
        return messages


class LearnerMaker:
    """Makes the learner that a run's config asks for, on its device."""

    def __init__(self, launch: Launch, before_pass: Callable[[], None]) -> None:
        self._launch, self._before_pass = launch, before_pass
        config = launch.config
        self._device = (own_device if launch.options.data_parallel else choose_device)(config.device)
        log_device("the learner", self._device, config.device)
        self.precision_name: str = config.precision
        if config.precision == "auto":
            weights = max(sum(p.numel() for p in own.trunk.parameters()) for own in launch.agent.policies.values())
            self.precision_name = fastest_precision(weights, self._device, actors_on_gpu=config.acting.gpu)
            log.info("encoders and dense layers use %s", self.precision_name)
        self._precision = Precision.on(self._device, self.precision_name, compiled=config.compile)
        if config.precision == "bfloat16" and not self._precision.bfloat16:
            log.warning("the learner's %s has no bfloat16, so it uses float32", self._device.type.upper())

    def __call__(self, key: str, policy: Policy) -> Learner:
        config, algorithm = self._launch.config, self._launch.config.chosen_algorithm
        policy.acts_on_values = bool(algorithm.planner)
        view, reference = trajectory_view(self._launch.agent.spec, policy.view, algorithm), self._reference(key)
        try:
            return algorithm.learner_class(
                LearnerSetup(
                    policy, config, view, config.seed, self._device, self._precision, reference, self._before_pass
                )
            )
        except torch.OutOfMemoryError:
            raise SparringError(
                f"{self._device} has no room for the network; free its memory, shrink policy.layers or set device=cpu"
            ) from None

    def _reference(self, key: str) -> Policy | None:
        name = self._launch.config.ppo.reference
        if not name:
            return None
        if name == AVERAGE:
            return self._launch.agent.policies[key]
        policies = Agent.from_bytes(player_file(self._launch.folder.league, name).read_bytes(), name, trusts_all)[
            0
        ].policies
        if key not in policies:
            raise SparringError(f"ppo.reference {name} has no policy {key}; it needs this run's policy.sharing")
        return policies[key]
