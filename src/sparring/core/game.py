"""The batched interface between the trainer and a game. Each poll returns whichever matches are ready.

A match is an episode, a slot is one of the parallel environments, and a seat is one agent in a match. A view is a
seat's observation and action spaces. A `Step` is one poll of many matches, not one transition.

Shapes: M matches, S seats (`GameSpec.seats`; a smaller mode leaves the last ones unused), R reward terms.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sparring.core.spec import GameSpec, View

Arrays = dict[str, np.ndarray]
Recipe = dict[str, Any]  # JSON
NO_BOT = -1
OWN_VIEW = -1


def under(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


class Status(IntEnum):
    RUNNING = 0
    TERMINATED = 1  # the rules ended it: nothing follows
    TRUNCATED = 2  # a limit cut it short: the observations are its true last ones
    ABORTED = 3  # it failed: the rest of its row means nothing, and it is not rated


@dataclass(frozen=True)
class Setups:
    """How to start some matches."""

    mode: np.ndarray  # [M] index into `GameSpec.modes`
    seed: np.ndarray  # [M] from 0 to 2**31 - 1
    bots: np.ndarray  # [M, S] index into `GameSpec.bots` for seats that the game plays itself, else NO_BOT
    rated: np.ndarray  # [M] bool: play by the rules of a real match, not by those of training
    views: np.ndarray | None = None  # [M, S] a number from `add_view`, else OWN_VIEW; None if all are


class Request(Enum):
    """What a game that takes orders from outside may ask of the trainer."""

    CHECKPOINT = "checkpoint"
    GUIDANCE_ON = "guidance_on"
    GUIDANCE_OFF = "guidance_off"


@dataclass(frozen=True)
class Taken:
    """Acting seats for which somebody else, such as a person, has already chosen. The game ignores what is sent."""

    seats: np.ndarray  # [M, S] bool
    actions: dict[str, Arrays]  # [view][head] is [M, S, ...]; legal under the step's masks


@dataclass(frozen=True)
class Step:
    """The new state of the matches that are ready. The arrays need to stay valid only until the next `poll`."""

    matches: np.ndarray  # [M] slots
    observations: dict[str, Arrays]  # [view][name] is [M, S, ...]; read only where a seat acts or is truncated
    masks: dict[str, Arrays]  # [view][masked head] is [M, S, choices] bool, true if legal; read likewise
    acting: np.ndarray  # [M, S] bool: who must move now; never a bot, an unused seat or a match that has ended
    rewards: np.ndarray  # [M, S, R] float32, unweighted, earned since the match's previous step
    status: np.ndarray  # [M] Status
    ranks: np.ndarray  # [M, GameSpec.teams] lower is better, equal is a draw; read only at the end
    stats: Arrays = field(default_factory=dict)  # name: [M], read only at the end; NaN where there is no value
    left: np.ndarray | None = None  # [M, S] bool: seats that are out, so that nothing follows their last step
    state: np.ndarray | None = None  # [M, GameSpec.teams, size] as each team would see it, if the spec has one
    pictures: Arrays = field(default_factory=dict)  # name: [height, width, 3] uint8, of a match that has just ended
    stat_weights: Arrays = field(default_factory=dict)  # name: [M] whole numbers: how much a match counts; else 1
    reward_ages: np.ndarray | None = None  # [M, S, R] how many of the seat's actions ago each reward was earned
    taken: Taken | None = None
    requests: tuple[Request, ...] = ()  # also in a step with no matches
    team_stats: Arrays = field(default_factory=dict)  # name: [M, GameSpec.teams], read only at the end, for `match`
    samples: Arrays = field(default_factory=dict)  # name: [any] whose mean is logged, whether or not a match ends

    @property
    def gone(self) -> np.ndarray:
        """[M, S] `left`, whether or not the game gives it."""
        return np.zeros_like(self.acting) if self.left is None else self.left


class Game(Protocol):
    """Holds a fixed number of slots, each idle or playing one match.

    After `start` or `send`, a match comes back in exactly one later `poll`. If it is running it then waits for
    `send`, even when nobody acts. If it has ended, its slot is idle until the next `start`.
    """

    spec: GameSpec

    def start(self, matches: np.ndarray, setups: Setups) -> None: ...

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        """`actions[view][head]` is [M, S, ...]. Entries of seats that were not acting mean nothing."""

    def poll(self, timeout: float) -> Step:
        """Whichever matches are ready, waiting at most `timeout` seconds for the first. There may be none."""

    def abort(self, matches: np.ndarray) -> None:
        """Drop these matches without a further step, and leave their slots idle."""

    def close(self) -> None: ...


@runtime_checkable
class SupportsExtraViews(Protocol):
    """A game that can seat a player who was trained under other settings, such as another observation."""

    def add_view(self, table: Mapping[str, Any]) -> tuple[int, View]:
        """The number and the view for a player of this `[game]` table; OWN_VIEW if it sees and acts as all do.

        That player's observations, masks and actions are keyed by `extra_view_name(number)`, and may be left out where
        no such seat acts. It acts at its own pace. Raises `GameError` if it cannot be seated.
        """


@dataclass(frozen=True)
class TeacherInputs:
    """The situations of n seats, as a teacher with another view meets them."""

    observations: Arrays  # [n, ...]
    masks: Arrays  # [n, choices]
    choices: Arrays  # [n, choices] by head: for each of the teacher's, the seat's legal one that is most like it


@runtime_checkable
class TranslatesViews(Protocol):
    """A game in which a player with an extra view can teach seats that have the game's own."""

    def labels_previous_step(self, view: int) -> bool:
        """Whether this teacher's actions take hold so much sooner that they answer each seat's previous decision."""

    def translate(self, view: int, matches: np.ndarray, seats: np.ndarray) -> TeacherInputs:
        """For n acting seats, each given by its slot and its seat. It is called at each of their decisions."""


def extra_view_name(number: int) -> str:
    return f"guest{number}"


@runtime_checkable
class ReadsWeights(Protocol):
    """A game that skips reward terms with no weight, or has a term that is made of others as they are weighted."""

    def read_weights(self, weights: np.ndarray) -> None:
        """[R]. From now on a term whose weight is 0 may be left 0."""


@runtime_checkable
class Advises(Protocol):
    """A game that can say what its first bot, `scripted`, would do in a seat that the bot does not play."""

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        """[view][head] is [M, S, ...], legal where `seats` [M, S] is true. The matches are waiting for `send`."""


@runtime_checkable
class AdvisesAsAnyBot(Protocol):
    def advise_as(self, bot: str, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        """As `Advises.advise`, for any of `GameSpec.bots`."""


@runtime_checkable
class UsesFiles(Protocol):
    """A game whose settings name files that it opens only once it plays."""

    def check_files(self) -> None:
        """Raises `SparringError` for one that training could not read or write. It writes nothing."""


@runtime_checkable
class SharesRecordings(Protocol):
    """A game that saves matches in a form of its own. Those that workers play are saved where the run is."""

    def wanted_recordings(self) -> dict[str, Any] | None:
        """On the trainer: which matches workers should send, as JSON. None for none."""

    def send_recordings(self, wanted: Mapping[str, Any], deliver: Callable[[Arrays], None]) -> None:
        """On a worker: from now on, deliver each such match as it ends."""

    def store_recording(self, arrays: Arrays) -> None:
        """On the trainer. The arrays are a stranger's, so it raises `BadMessageError` unless they are a match."""


@runtime_checkable
class VariesOpenings(Protocol):
    """A game that can vary the start of a rated match, for players who would otherwise repeat the same few games."""

    def vary_openings(self, matches: np.ndarray, moves: int) -> None:
        """The next match in each of these idle slots opens by chance, from its seed, and no side is favoured.

        Each seat, a bot's too, takes its first `moves` actions at random; or the game varies the start its own way.
        """


class Coder(Protocol):
    """Converts between one seat's view and the forms that its environment uses."""

    @property
    def name(self) -> str:
        """The environment's own name for the seat."""

    def encode(self, observation: Any, mask: Any) -> tuple[Any, Any, Callable[[Any], Any]]:
        """The observation and mask as a `Turn` holds them, and a function that converts the action back."""

    def recipe(self) -> Recipe:
        """The same conversion as JSON, for programs without sparring. docs/export.md describes it."""


@runtime_checkable
class WrapsEnvironment(Protocol):
    """A game that adapts a library's environment."""

    def coders(self, mode: str) -> Sequence[Coder]:
        """One for each seat, or none. They stay valid after `close`."""
