"""The trainer's part in filming. Actors hold no critics, so the one that films is sent them for as long as it does."""

from sparring.config.settings import Config
from sparring.models.policy import as_arrays
from sparring.training.learning_agents import Trainees
from sparring.transport.parameter_store import CRITIC
from sparring.transport.wire import CriticHeader, pack


class CriticFeed:
    def __init__(self, trainees: Trainees, config: Config) -> None:
        self._learners = trainees.learners if config.replays.keep else {}
        self._posted: dict[str, int] = {}  # versions

    def news(self, steps: int) -> dict[str, bytes]:
        """For the board: each critic that has changed since the last call."""
        messages = {}
        for name, learner in self._learners.items():
            if self._posted.get(name) != learner.version:
                self._posted[name], valuation = learner.version, learner.policy.valuation
                header = CriticHeader(learner=name, version=learner.version, valuation=valuation, steps=steps)
                weights = {} if valuation.kind == "none" else as_arrays(learner.policy.critic_state())
                messages[CRITIC + name] = pack(header, weights)
        return messages
