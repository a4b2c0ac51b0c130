"""A request to train that has been checked, with all that it needs loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sparring.algorithms.data_parallel import DataParallel
from sparring.config.settings import Config
from sparring.core.game import Arrays
from sparring.games.fingerprints.check import CodeCheck
from sparring.models.agent import Agent
from sparring.players.external import PlayerModel
from sparring.storage.folder import RunFolder
from sparring.storage.identity import Identity
from sparring.storage.stages import History
from sparring.training.callbacks import Callback
from sparring.training.state import RunState


@dataclass(frozen=True, repr=False)  # the URL may hold a password
class Options:
    """What `train` and `resume` take that is not stored with the run."""

    redis: str | None
    data_parallel: DataParallel | None
    profile: bool
    quiet: bool
    check: CodeCheck
    callbacks: tuple[Callback, ...] = ()


@dataclass(frozen=True, repr=False)
class Launch:
    folder: RunFolder
    identity: Identity
    config: Config
    history: History  # with this stage at its end
    agent: Agent
    state: RunState
    imports: dict[str, PlayerModel]  # that the league does not have yet
    options: Options
    saved: Arrays = field(default_factory=dict)  # of the learners; empty in a new run
    warm_up: bool = False  # the weights are another player's, and their critic knows nothing of this run
    is_trial: bool = False  # the settings differ from the stored ones
    replaced_imports: tuple[str, ...] = ()  # names that another player had, in settings that were never stored
    has_new_mirror: bool = True
    go_back: Callable[[], None] | None = None  # makes an earlier checkpoint the newest
