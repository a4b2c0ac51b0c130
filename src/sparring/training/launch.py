"""A request to train that has been checked, with all that it needs loaded."""

from dataclasses import dataclass

from sparring.core.game import Arrays
from sparring.learning.peers import Leader
from sparring.policy.agent import Agent
from sparring.policy.outside.outsider import Contender
from sparring.run.config import Config
from sparring.run.folder import RunFolder
from sparring.run.storage import Mirror
from sparring.training.state import RunState


@dataclass(frozen=True, repr=False)  # the URL may hold a password
class Launch:
    folder: RunFolder
    config: Config
    agent: Agent
    state: RunState
    saved: Arrays  # of the learners; empty in a new run
    imports: dict[str, Contender]  # that the league does not have yet
    warm_up: bool  # the weights are another player's, and their critic knows nothing of this run
    mirror: Mirror | None
    redis: str | None
    leader: Leader | None
    profile: bool
