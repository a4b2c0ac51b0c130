"""What an actor tells the trainer: experience, results and counts since its last report."""

from collections import Counter
from dataclasses import dataclass, field

from sparring.core.game import Arrays
from sparring.core.trajectories import TrajectoryBatch

REPEAT = ""  # the id of a match that repeats an earlier one: it counts for validation, but not for ratings


@dataclass(frozen=True)
class Result:
    """An evaluation match. `first` played team `side`. In a mode for one team, `second` is `first` again."""

    match_id: str
    mode: str
    first: str
    second: str
    side: int
    score: float  # for `first`: 1, 0.5 or 0; with one team, its return
    sender: str = ""  # filled in by the trainer, whatever the sender says
    greedy: bool = False  # `first` acted greedily, so the match says nothing about its rating
    rewards: dict[str, float] = field(default_factory=dict, compare=False)  # weighted, for a seat of team `side`


@dataclass(frozen=True)
class TrainingResults:
    """Training matches of one learning agent against one frozen opponent. They steer matchmaking, not ratings."""

    trainee: str
    opponent: str
    matches: int
    score: float  # summed


@dataclass
class Counters:
    decisions: int = 0  # of every seat that the trainer plays, frozen ones included
    matches: int = 0
    aborted: int = 0
    mode_steps: dict[str, int] = field(default_factory=dict)  # steps of learning seats
    reward_sums: dict[str, float] = field(default_factory=dict)  # weighted, over learning seats
    stat_sums: dict[str, float] = field(default_factory=dict)
    stat_counts: dict[str, int] = field(default_factory=dict)
    checkpoint_requests: int = 0
    # By role, over the learning seats of whole matches: how many they were, their returns, and their decisions.
    role_seats: dict[str, int] = field(default_factory=dict)
    role_returns: dict[str, float] = field(default_factory=dict)
    role_steps: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Counters") -> None:
        self.decisions += other.decisions
        self.matches += other.matches
        self.aborted += other.aborted
        self.checkpoint_requests += other.checkpoint_requests
        for name in (
            "mode_steps",
            "reward_sums",
            "stat_sums",
            "stat_counts",
            "role_seats",
            "role_returns",
            "role_steps",
        ):
            total = Counter(getattr(self, name))
            total.update(getattr(other, name))
            setattr(self, name, dict(total))


@dataclass(frozen=True)
class Report:
    session: str  # identifies the start of the trainer that the actor had its weights and config from
    batches: dict[str, TrajectoryBatch] = field(default_factory=dict)  # by learner, as "latest/default"
    versions: dict[str, int] = field(default_factory=dict)  # by learner: of the weights that the actor had
    results: list[Result] = field(default_factory=list)
    training_results: list[TrainingResults] = field(default_factory=list)
    counters: Counters = field(default_factory=Counters)
    pictures: Arrays = field(default_factory=dict)
    wants_critics: bool | None = None  # to show values in a replay; None from an actor that captures none
    replay: bytes = b""  # a file, from a worker
    recordings: list[Arrays] = field(default_factory=list)  # likewise, in the game's own form
