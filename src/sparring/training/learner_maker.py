"""Makes the learner that a run's config asks for, on its device."""

import logging
from collections.abc import Callable

import torch

from sparring.algorithms.critics import CriticDesign
from sparring.algorithms.data_parallel import own_device
from sparring.algorithms.learner import Learner
from sparring.algorithms.q_learner import QLearner
from sparring.config.settings import AVERAGE
from sparring.core.errors import SparringError
from sparring.core.teams import TEAM_ALGORITHMS, learning_view
from sparring.models.agent import Agent
from sparring.models.policy import Policy
from sparring.models.precision import Arithmetic, choose_device, log_device
from sparring.storage.folder import player_file
from sparring.training.launch import Launch

log = logging.getLogger(__name__)


class LearnerMaker:
    def __init__(self, launch: Launch, before_pass: Callable[[], None]) -> None:
        self._launch, self._before_pass = launch, before_pass
        config = launch.config
        self._device = (own_device if launch.options.leader else choose_device)(config.device)
        log_device("the learner", self._device, config.device)
        self._arithmetic = Arithmetic.on(self._device, config.precision, compiled=config.compile)
        if config.precision == "bfloat16" and not self._arithmetic.bfloat16:
            log.warning("the learner's %s has no bfloat16, so it uses float32", self._device.type.upper())

    def __call__(self, key: str, policy: Policy) -> Learner | QLearner:
        try:
            return self._make(key, policy)
        except torch.OutOfMemoryError:
            raise SparringError(
                f"{self._device} has no room for the network; free its memory, shrink policy.layers or set device=cpu"
            ) from None

    def _make(self, key: str, policy: Policy) -> Learner | QLearner:
        config, device, arithmetic, critic = self._launch.config, self._device, self._arithmetic, None
        if config.algorithm == "dqn":
            return QLearner(
                policy, config.ppo, config.dqn, device, arithmetic=arithmetic, before_pass=self._before_pass
            )
        if config.algorithm in TEAM_ALGORITHMS:
            view = learning_view(self._launch.agent.spec, policy.view, config.algorithm)
            critic = CriticDesign(view, config.policy, config.coma.target_every).build(config.seed)
        return Learner(
            policy,
            config.ppo,
            device,
            critic=critic,
            reference=self._reference(key),
            arithmetic=arithmetic,
            before_pass=self._before_pass,
        )

    def _reference(self, key: str) -> Policy | None:
        name = self._launch.config.ppo.reference
        if not name:
            return None
        if name == AVERAGE:
            return self._launch.agent.policies[key]
        policies = Agent.from_bytes(player_file(self._launch.folder.league, name).read_bytes(), name)[0].policies
        if key not in policies:
            raise SparringError(f"ppo.reference {name} has no policy {key}; it needs this run's policy.sharing")
        return policies[key]
