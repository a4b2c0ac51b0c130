"""The agents that learn in a run, with a learner for each of their policies."""

import copy
from collections.abc import Callable, Mapping

import numpy as np
import torch

from sparring.algorithms.learner import Learner
from sparring.algorithms.losses import Coefficients
from sparring.algorithms.q_learner import QLearner
from sparring.config.settings import Config
from sparring.core.errors import DivergedError
from sparring.core.game import Arrays, under
from sparring.league.plan import MAIN, learner_name
from sparring.models.agent import Agent
from sparring.models.policy import Policy, as_arrays, as_tensors
from sparring.models.valuation import Valuation
from sparring.transport.parameter_store import WEIGHTS
from sparring.transport.wire import WeightsHeader, pack

MakeLearner = Callable[[str, Policy], Learner | QLearner]  # given the policy's key


def exploiter_names(config: Config) -> list[str]:
    league = config.league
    return [f"exploiter{number + 1}" for number in range(league.exploiter_count)] if league.exploiters else []


class Trainees:
    def __init__(self, main: Agent, config: Config, make_learner: MakeLearner, rng: np.random.Generator) -> None:
        self.main = main  # as it is stored: the weights that learn, or their running mean
        self.agents = {MAIN: copy.deepcopy(main) if config.ppo.averaging else main}
        self._config = config
        self._rng = rng
        for name in exploiter_names(config):
            self.agents[name] = Agent(main.game, main.spec, main.settings)
            self.agents[name].fingerprint, self.agents[name].real_game = main.fingerprint, main.real_game
            self.agents[name].initialise(int(rng.integers(2**63)))
        valuations = {
            "ppo": Valuation(kind="state"),
            "dqn": Valuation(kind="best_action", temperature=config.dqn.temperature),
        }
        for agent in (main, *self.agents.values()):
            for policy in agent.policies.values():
                policy.valuation = valuations.get(config.algorithm, Valuation())  # a central critic is not its own
        self.learners = {
            learner_name(name, key): make_learner(key, policy)
            for name, agent in self.agents.items()
            for key, policy in agent.policies.items()
        }

    def learners_of(self, trainee: str) -> list[str]:
        return [learner_name(trainee, key) for key in self.agents[trainee].policies]

    def updates_of(self, trainee: str) -> int:
        return max(self.learners[name].version for name in self.learners_of(trainee))

    def coefficients(self, learner: str, scheduled: Mapping[str, float]) -> Coefficients:
        imitation, ppo = scheduled["imitation.weight"], self._config.ppo
        if learner not in self.learners_of(MAIN):  # an exploiter keeps starting afresh, so annealing is not for it
            return Coefficients(ppo.learning_rate[0], ppo.entropy[-1], 0, imitation)
        rate, entropy, reference_kl = (scheduled[f"ppo.{key}"] for key in ("learning_rate", "entropy", "reference_kl"))
        return Coefficients(rate, entropy, reference_kl, imitation)

    def average(self, learner: str) -> None:
        """Self-play circles around an equilibrium, and the mean of its weights lies nearer to it than any one set."""
        trainee, _, key = learner.partition("/")
        if trainee == MAIN and self.agents[MAIN] is not self.main:
            source = self.learners[learner]
            newest, weight = source.policy.state_dict(), 1 / (1 + self._config.ppo.averaging * source.version)
            with torch.no_grad():
                for name, mean in self.main.policies[key].state_dict().items():
                    mean.lerp_(newest[name].to(mean.device), weight)

    def start_afresh(self, trainee: str) -> None:
        self.agents[trainee].initialise(int(self._rng.integers(2**63)))
        for name in self.learners_of(trainee):
            self.learners[name].forget()
            self.learners[name].version += self._config.ppo.max_lag + 1  # reports of the old weights are stale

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
        if not all(np.isfinite(array).all() for array in arrays.values()):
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
