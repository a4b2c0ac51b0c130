"""The part of a config that the algorithms own: which one runs, the network, and a table for each."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from sparring.algorithms.registry import ALGORITHMS, Algorithm, find_algorithm
from sparring.core.errors import SparringError
from sparring.core.search import MOST_SIMULATIONS
from sparring.core.spec import Continuous, GameSpec
from sparring.models.architecture import PolicySettings
from sparring.own_code.importing import CODE_NAME
from sparring.schedules import ChanceSchedule, Points, PositiveSchedule
from sparring.settings import (
    READS_AUTO,
    WRITES_AUTO,
    Count,
    Float32,
    Fraction,
    Number,
    Positive,
    Settings,
    parse_settings,
)

AVERAGE = "average"  # as `ppo.reference`: the running mean of the policy's own weights
_ENTROPY, _ENTROPY_LIMIT = (0.15, 0.01), (0.9, 0.3)


class PPOSettings(Settings):
    batch_steps: Positive = 4096
    """Steps collected for each update."""
    epochs: Positive = 2
    """Times that an update goes over its batch."""
    minibatches: Positive = 4
    """Optimiser steps in each epoch."""
    pass_steps: Positive = 4096
    """Most steps in one forward pass. A larger minibatch adds up the gradients of several."""
    optimiser: Literal["soap", "adam"] = "soap"
    """[`soap`](algorithms.md#the-optimiser) learns more from each step; `adam` is quicker to compute. DQN uses Adam."""
    learning_rate: PositiveSchedule = (2.5e-3, 1e-4)
    """The optimiser's step size: a schedule."""
    entropy: PositiveSchedule = _ENTROPY
    """Weight of the entropy bonus: a schedule. It starts high, or self-play would settle on a few lines of play."""
    entropy_limit: Annotated[ChanceSchedule | None, READS_AUTO, WRITES_AUTO] = None
    """The bonus falls while entropy is above this share of its maximum: [a schedule](algorithms.md#exploration)."""
    log_barrier: PositiveSchedule = (0,)
    """Weight of a loss that keeps every legal action in use, such as a rare bluff: a schedule."""
    gamma: Fraction = 0.99
    """Discount for each of a seat's own decisions."""
    gae_lambda: Fraction = 0.8
    """How far targets trust rewards over value estimates."""
    clip: Annotated[Float32, Field(gt=0)] = 0.2
    """How far from 1 the probability ratio may go and still gain."""
    value_weight: Annotated[Float32, Field(ge=0)] = 0.5
    """Weight of the value loss."""
    max_grad_norm: Annotated[Number, Field(gt=0)] = 1.0
    """Longer gradients are cut to this length."""
    max_lag: Annotated[Count, Field(ge=0)] = 8
    """What an actor sends while its weights are more than this many updates old is dropped and counted."""
    critic_warmup: Annotated[Count, Field(ge=0)] = 20
    """After `--init` or a change of algorithm, updates in which only the critic learns. As many ease the policy in."""
    averaging: Fraction = 0
    """Store, rate and play as past opponents a running mean of the weights, over about this share of the updates."""
    reference: str = ""
    """Whom to stay close to: a name in `league.imports`, or `average` for the running mean of its own weights."""
    reference_kl: PositiveSchedule = (0.1,)
    """Weight of the KL divergence from that player: a schedule."""

    @property
    def entropy_limit_points(self) -> Points:
        """Under `auto`, a bonus that someone has chosen is not lowered."""
        return self.entropy_limit or (_ENTROPY_LIMIT if self.entropy == _ENTROPY else (1,))


class TeacherSettings(Settings):
    player: str = ""
    """The PLAYER to [learn from](teachers.md), as given by `--teacher`, or a name in `league.imports`."""
    weight: ChanceSchedule = (1, 0.1, 0.03, 0.01, 0, 0, 0, 0, 0)
    """The teacher's share of the policy's loss; the rest is reinforcement learning: a schedule."""
    temperature: Annotated[Number, Field(ge=0.01, le=100)] = 1
    """The teacher's logits are divided by this. Below 1, labels say more about its best actions."""
    sharpening: Annotated[Number, Field(ge=1, le=100)] = 1
    """The student's logits learn to be this many times the labels', so that it plays more greedily than they say."""
    replay_ratio: Annotated[Number, Field(ge=0, le=100)] = 1
    """Earlier labels that are replayed for each step of a minibatch, at a weight of 1."""
    replay_mb: Annotated[Number, Field(gt=0, le=1e6)] = 250
    """Memory for those labels. They are not stored, and it fills again after `resume`."""


class COMASettings(Settings):
    target_every: Positive = 1
    """Updates between moves of the target network towards the critic."""
    target_rate: Annotated[Number, Field(gt=0, le=1)] = 1
    """The share of the way that it moves. 1 is a copy."""
    replay_steps: Annotated[Count, Field(ge=0)] = 0
    """Earlier steps that are kept for the critic alone. They are not stored, and it fills again after `resume`."""
    replay_ratio: Annotated[Number, Field(gt=0, le=100)] = 1
    """Those that it replays for each step of a minibatch."""


class DQNSettings(Settings):
    replay_steps: Annotated[Count, Field(ge=1000)] = 200_000
    """Steps that the replay buffer holds. It is not stored, and fills again after `resume`."""
    replay_ratio: Annotated[Number, Field(gt=0, le=1000)] = 4
    """Steps replayed for each new one."""
    minibatch_steps: Positive = 512
    """Steps replayed in each optimiser step."""
    n_steps: Annotated[Positive, Field(le=64)] = 3
    """Rewards that a target adds up before it trusts the target network."""
    target_every: Positive = 100
    """Optimiser steps between copies to the target network."""
    priority: Fraction = 0.6
    """The power of a step's error by which it is chosen for replay; 0 chooses evenly."""
    importance: Fraction = 0.6
    """How fully the loss makes up for that choice."""
    epsilon: ChanceSchedule = (0.3, 0.05, 0.02)
    """Chance of a random action in training: a schedule."""
    temperature: Annotated[Float32, Field(ge=1e-4)] = 0.02
    """The policy is the softmax of the action values over this, in units of the targets' spread."""


class AlphaZeroSettings(Settings):
    simulations: Annotated[Positive, Field(le=MOST_SIMULATIONS)] = 24
    """Of the [search](search.md) for each move in training."""
    considered: Annotated[Positive, Field(le=1024)] = 8
    """Most moves that a search tries from its root."""
    value_weight: Annotated[Float32, Field(gt=0, le=1000)] = 0.1
    """How far the search trusts values over the policy: the paper's `c_scale`, for values in units of their spread."""
    temperature: Annotated[Float32, Field(gt=0, le=100)] = 1
    """The search divides the policy's logits by this."""
    random_opening: Annotated[Number, Field(ge=0, le=1000)] = 3
    """Mean number of random moves near the start of a training match."""
    random_moves: Fraction = 0.04
    """Chance of a random move after that."""
    replay_steps: Positive = 60_000
    """Steps that the replay buffer holds. It is not stored, and fills again after `resume`."""
    replay_ratio: Annotated[Number, Field(gt=0, le=1000)] = 4
    """Steps replayed for each new one."""
    minibatch_steps: Positive = 512
    """Steps replayed in each optimiser step."""


def _algorithm(name: str) -> str:
    if name not in ALGORITHMS and not re.fullmatch(CODE_NAME, name):
        raise ValueError(f"it must be {', '.join(ALGORITHMS)}, or MODULE:NAME for your own")
    return name


class AlgorithmSettings(Settings):
    algorithm: Annotated[str, AfterValidator(_algorithm)] = "ppo"
    """`ppo`, `mappo`, `coma`, `dqn`, `alphazero`, or [your own](extending.md#your-own-algorithm). All read `[ppo]`."""
    own: dict[str, bool | int | float] = Field(default_factory=dict)
    """The options of your own algorithm."""
    policy: PolicySettings = PolicySettings()
    ppo: PPOSettings = PPOSettings()
    teacher: TeacherSettings = TeacherSettings()
    coma: COMASettings = COMASettings()
    dqn: DQNSettings = DQNSettings()
    alphazero: AlphaZeroSettings = AlphaZeroSettings()

    @property
    def chosen_algorithm(self) -> Algorithm:
        """It imports a user's own algorithm, which checking the settings never does."""
        return find_algorithm(self.algorithm)

    @property
    def own_code(self) -> list[str]:
        """Each MODULE:NAME that training would import, apart from the game's."""
        return [name for name in (self.algorithm, self.policy.encoder) if ":" in name]

    def with_own_defaults(self) -> Self:
        """Checks the table `own` against the learner's options, and fills it in."""
        options = self.chosen_algorithm.learner_class.options if ":" in self.algorithm else {}
        fields: dict[str, Any] = {key: (type(default), default) for key, default in options.items()}
        own = parse_settings(create_model("Own", __base__=Settings, **fields), self.own, "own.")
        return self.model_copy(update={"own": own.model_dump()})

    @property
    def max_lag(self) -> int:
        """Updates by which an actor's weights may be behind before its reports are dropped."""
        return 2**30 if self.chosen_algorithm.off_policy else self.ppo.max_lag

    @property
    def schedules(self) -> dict[str, Points]:
        """The settings that change as a run goes on, by their dotted keys."""
        return {
            "ppo.learning_rate": self.ppo.learning_rate,
            "ppo.entropy": self.ppo.entropy,
            "ppo.entropy_limit": self.ppo.entropy_limit_points,
            "ppo.log_barrier": self.ppo.log_barrier,
            "ppo.reference_kl": self.ppo.reference_kl,
            "teacher.weight": self.teacher.weight if self.teacher.player else (0,),
            "dqn.epsilon": self.dqn.epsilon,
        }

    def require_playable(self, spec: GameSpec, game: str) -> None:
        continuous = any(isinstance(head, Continuous) for view in spec.views.values() for head in view.actions.values())
        if continuous and not self.chosen_algorithm.continuous_actions:
            able = " or ".join(sorted(name for name, other in ALGORITHMS.items() if other.continuous_actions))
            raise SparringError(
                f"{self.algorithm} needs discrete actions, and {game} has continuous actions; use {able}"
            )
        if continuous and min(self.ppo.entropy_limit_points) < 1:
            raise SparringError(f"{game} has continuous actions, whose entropy has no maximum; set ppo.entropy_limit=1")
        if problem := self._unsupported(self.chosen_algorithm):
            raise SparringError(problem)

    def _unsupported(self, algorithm: Algorithm) -> str | None:
        if self.teacher.player and not algorithm.learns_from_labels:
            able = ", ".join(name for name, other in ALGORITHMS.items() if other.learns_from_labels)
            return f"{self.algorithm} cannot learn from a teacher; use one of {able}"
        for table, key in algorithm.unsupported:
            if value := getattr(getattr(self, table), key):
                off = '""' if isinstance(value, str) else 0
                return f"{self.algorithm} has no {key}; set {table}.{key}={off}"
        return None

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.ppo.reference == AVERAGE and not self.ppo.averaging:
            raise ValueError('ppo.reference is "average"; raise ppo.averaging above 0, or set ppo.reference to ""')
        if self.algorithm in ALGORITHMS and (problem := self._unsupported(ALGORITHMS[self.algorithm])):
            raise ValueError(problem)
        if self.ppo.minibatches > self.ppo.batch_steps:
            raise ValueError("ppo.minibatches must not be above ppo.batch_steps")
        return self
