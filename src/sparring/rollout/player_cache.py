"""The players that an actor has at hand: live ones that learn, and a few frozen ones."""

import logging
from collections.abc import Callable, Iterable
from typing import cast

import numpy as np

from sparring.algorithms.teamwork import trajectory_view
from sparring.config.settings import Config
from sparring.core.search import mcts_simulations
from sparring.league.plan import RANDOM, bot_names, learner_name
from sparring.models.agent import Agent
from sparring.models.precision import Precision, acting_device
from sparring.players.external import PlayerModel
from sparring.rollout.buffer import RolloutBuffer
from sparring.rollout.controllers import PolicyController, SeatedPlayer
from sparring.rollout.external_seats import seat, seat_random
from sparring.rollout.planning import seat_mcts, with_planner
from sparring.rollout.runner import MatchRunner

log = logging.getLogger(__name__)
_CACHE_BYTES = 128 << 20
_OBJECT_BYTES = 200_000  # a generous guess at an agent's size beside its weights


class PlayerCache:
    def __init__(
        self,
        runner: MatchRunner,
        config: Config,
        load: Callable[[str], PlayerModel],
        rng: np.random.Generator,
        index: int,
    ) -> None:
        self.learning_controllers: dict[str, PolicyController] = {}
        self._runner = runner
        self._config = config
        self._read = load
        self._agents: dict[str, tuple[PlayerModel, int]] = {}  # each with its bytes, the last used last
        self._rng = rng
        self._device = acting_device(config.acting.gpu, index)
        self._precision = Precision.on(self._device, config.precision, spares_memory=not config.single_process)
        self._live: dict[str, int] = {}
        self._frozen: dict[tuple[str, bool], int] = {}

    def add_trainee(self, name: str) -> None:
        if name in self._live:
            return
        config, lane_count = self._config, self._runner.lane_count
        max_age = max(1, config.max_lag // 2)
        seated = SeatedPlayer(name, {}, config.policy.sharing)
        for key, policy in self._placed(Agent(config.game, self._runner.spec, config.policy)).policies.items():
            view = trajectory_view(self._runner.spec, policy.view, config.chosen_algorithm)
            buffer = RolloutBuffer(view, policy.memory_size, lane_count, config.acting.segment_steps, max_age)
            seated.controllers[key] = PolicyController(policy, lane_count, self._rng, greedy=False, buffer=buffer)
        seated = with_planner(seated, self._runner, config, self._rng)
        for key, controller in seated.controllers.items():
            self.learning_controllers[learner_name(name, key)] = cast(PolicyController, controller)
        self._live[name] = self._runner.policy_map.add(seated)

    def number_of(self, name: str, *, greedy: bool = False) -> int | None:
        """None if the player has been retired since the plan was made."""
        if name in self._live:
            return self._live[name]
        if (name, greedy) not in self._frozen:
            try:
                self._frozen[name, greedy] = self._runner.policy_map.add(self.make_frozen(name, greedy))
            except FileNotFoundError:
                log.info("%s has no file any more", name)
                return None
        return self._frozen[name, greedy]

    def keep_only(self, player_numbers: Iterable[int]) -> None:
        needed = set(player_numbers)
        for key, number in list(self._frozen.items()):
            if number not in needed:
                self._runner.policy_map.remove(number)
                del self._frozen[key]

    def make_frozen(self, name: str, greedy: bool) -> SeatedPlayer:
        spec = self._runner.spec
        if name == RANDOM:
            return seat_random(self._runner, self._config.game, self._rng)
        if simulations := mcts_simulations(name):
            return seat_mcts(name, simulations, self._runner, self._rng)
        if name in bot_names(spec.bots):
            return SeatedPlayer(name, bot=bot_names(spec.bots).index(name))
        return seat(name, self._load(name), self._runner, self._config.game, self._rng, greedy=greedy, in_league=True)

    def _placed(self, agent: Agent) -> Agent:
        for policy in agent.policies.values():
            policy.place(self._device, self._precision)
        return agent

    def _load(self, name: str) -> PlayerModel:
        entry = self._agents.pop(name, None)
        if entry is None:
            model = self._read(name)
            if isinstance(model, Agent):
                self._placed(model)
            entry = (model, _OBJECT_BYTES + _weight_bytes(model))
            while self._agents and entry[1] + sum(size for _, size in self._agents.values()) > _CACHE_BYTES:
                del self._agents[next(iter(self._agents))]
        self._agents[name] = entry
        return entry[0]


def _weight_bytes(model: PlayerModel) -> int:
    if not isinstance(model, Agent):
        return 2 * len(model.model)  # ONNX Runtime has a copy
    return sum(tensor.nbytes for policy in model.policies.values() for tensor in policy.parameters())
