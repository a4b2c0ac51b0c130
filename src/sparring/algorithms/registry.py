"""One record for each algorithm: all that the rest of sparring knows about it. Reading it needs no torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Algorithm:
    learner_path: str  # its subclass of `Learner`, as MODULE:CLASS

    # What actors add to a trajectory. `teamwork.py` does it.
    team_critic: bool = False  # the team's reward, and the state that a central critic sees
    team_actions: bool = False  # also the actions of the team-mates

    # How actors choose. They sample from the policy, but for a share of uniformly random actions.
    exploration: str | None = None  # the key of that share's schedule

    # What it can learn from.
    off_policy: bool = False  # steps of any age
    continuous_actions: bool = True
    data_parallel: bool = True  # a batch that is split between the processes of `torchrun`
    unsupported: tuple[tuple[str, str], ...] = ()  # each table and key that must be left off

    @property
    def learner_class(self) -> Any:
        return resolve_name(self.learner_path)


ALGORITHMS = {
    "ppo": Algorithm("sparring.algorithms.ppo:PPOLearner"),
    "mappo": Algorithm("sparring.algorithms.mappo:MAPPOLearner", team_critic=True),
    "coma": Algorithm(
        "sparring.algorithms.coma:COMALearner", team_critic=True, team_actions=True, continuous_actions=False
    ),
    "dqn": Algorithm(
        "sparring.algorithms.dqn:DQNLearner",
        exploration="dqn.epsilon",
        off_policy=True,
        continuous_actions=False,
        data_parallel=False,
        unsupported=(("policy", "memory"), ("ppo", "reference")),
    ),
}
