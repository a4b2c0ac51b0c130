"""One record for each algorithm: all that the rest of sparring knows about it. Reading it needs no torch."""

from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.spec import Vector
from sparring.own_code.importing import load_module

SEARCH = "search.notes"  # [2] the value that the search found, and 1 if a random move is about to be played
_LEARNER = "sparring.algorithms.learner:Learner"


@dataclass(frozen=True)
class Algorithm:
    learner: Any  # its subclass of `Learner`, or that as MODULE:CLASS

    # What actors add to a trajectory. `teamwork.py` does it.
    team_critic: bool = False  # the team's reward, and the state that a central critic sees
    team_actions: bool = False  # also the actions of the team-mates

    # How actors choose. They sample from the policy, but for a share of uniformly random actions.
    exploration: str | None = None  # the key of that share's schedule
    planner: str | None = None  # or by this `Planner`, as MODULE:CLASS. They then hold the critic, and send labels
    planner_inputs: dict[str, Vector] = field(default_factory=dict)  # more observations, which it adds to each step

    # What it can learn from.
    off_policy: bool = False  # steps of any age
    learns_from_labels: bool = False  # a teacher's
    continuous_actions: bool = True
    data_parallel: bool = True  # a batch that is split between the processes of `torchrun`
    unsupported: tuple[tuple[str, str], ...] = ()  # each table and key that must be left off
    defaults: dict[str, Any] = field(default_factory=dict)  # settings that suit it, over those for the kind of game

    @property
    def learner_class(self) -> Any:
        return resolve_name(self.learner) if isinstance(self.learner, str) else self.learner


ALGORITHMS = {
    "ppo": Algorithm("sparring.algorithms.ppo:PPOLearner", learns_from_labels=True),
    "mappo": Algorithm("sparring.algorithms.mappo:MAPPOLearner", team_critic=True, learns_from_labels=True),
    "coma": Algorithm(
        "sparring.algorithms.coma:COMALearner",
        team_critic=True,
        team_actions=True,
        learns_from_labels=True,
        continuous_actions=False,
    ),
    "dqn": Algorithm(
        "sparring.algorithms.dqn:DQNLearner",
        exploration="dqn.epsilon",
        off_policy=True,
        continuous_actions=False,
        data_parallel=False,
        unsupported=(("policy", "memory"), ("ppo", "reference")),
    ),
    "alphazero": Algorithm(
        "sparring.algorithms.alphazero:AlphaZeroLearner",
        planner="sparring.algorithms.alphazero:SelfPlaySearch",
        planner_inputs={SEARCH: Vector(2, normalise=False)},
        off_policy=True,
        continuous_actions=False,
        data_parallel=False,
        unsupported=(("policy", "memory"), ("ppo", "reference")),
        defaults={
            "policy": {
                "separate_critic": False,
                "layers": [128],
                "residual_channels": 32,
                "sharpening": 8,
            },
            "ppo": {
                "batch_steps": 1024,
                "learning_rate": [1.5e-3, 1e-3, 1e-4],
                "entropy_limit": 1,
                "gae_lambda": 0.6,
                "value_weight": 1,
            },
            "acting": {"matches": 128},
            "league": {"latest": 1, "past": 0},  # a past version does not search, so beating it would teach little
        },
    ),
}


def find_algorithm(name: str) -> Algorithm:
    """A user's MODULE:NAME is a record, or a learner that takes the record of the built-in one that it derives from."""
    if name in ALGORITHMS:
        return ALGORITHMS[name]
    module, _, attribute = name.partition(":")
    found = getattr(load_module(module), attribute, None)
    record = found if isinstance(found, Algorithm) else Algorithm(found, data_parallel=False)
    learner = record.learner_class
    bases = [f"{base.__module__}:{base.__name__}" for base in getattr(learner, "__mro__", ())]
    if _LEARNER not in bases:
        raise SparringError(
            f"algorithm is {name}, which must be a subclass of sparring.Learner or a sparring.Algorithm"
        )
    if missing := sorted(learner.__abstractmethods__):
        raise SparringError(f"algorithm is {name}, which lacks {', '.join(missing)}; see docs/extending.md")
    parents = [own for base in bases for own in ALGORITHMS.values() if own.learner == base]
    return replace(parents[0], learner=learner) if parents and record is not found else record
