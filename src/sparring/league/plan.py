"""The plan tells actors whom to play. The trainer makes it, and each actor draws its own matches from it."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from sparring.settings import Settings

MAIN = "latest"
RANDOM = "random"
SCRIPTED = "scripted"

_Share = Annotated[float, Field(ge=0)]


class OpponentPool(Settings):
    """Training matches of one learning agent, named by `trainee`. An opponent with that same name means self-play."""

    share: _Share
    trainee: str
    opponents: Annotated[dict[str, Annotated[float, Field(gt=0)]], Field(min_length=1)]


class EvaluationPairing(Settings):
    """Two players that are to play rated matches. In a mode with one team, both are the same player."""

    mode: str
    first: str
    second: str
    weight: Annotated[float, Field(gt=0)] = 1
    greedy: bool = False  # whether `first` plays greedily


class Plan(Settings):
    trainees: tuple[str, ...]  # the names of the learning agents
    pools: dict[str, OpponentPool]
    contests: tuple[EvaluationPairing, ...]  # the pairings whose rated matches are wanted
    mode_shares: dict[str, _Share]
    reward_weights: dict[str, float]
    return_weights: dict[str, float] | None = None  # for rated matches of one team
    guidance: Annotated[float, Field(ge=0, le=1)] = 0
    teacher: str = ""  # the player that labels the main agent's steps
    exploration: Annotated[float, Field(ge=0, le=1)] = 0
    senders: Annotated[int, Field(ge=1)] = 1  # how many machines play; with more, each sends smaller reports
    files: dict[str, str] = Field(default_factory=dict)  # file names by player, where the two differ

    def players(self) -> Iterator[str]:
        """The players that the plan needs, most needed first."""
        yield from filter(None, [self.teacher])
        for pairing in self.contests:
            yield from (pairing.first, pairing.second)
        for pool in self.pools.values():
            yield from sorted(pool.opponents, key=lambda name: -pool.opponents[name])

    def without(self, absent: set[str]) -> "Plan":
        """The plan without the `absent` players. A pool that has no opponent left, or no teacher, is dropped."""
        pools, teacher = {}, "" if self.teacher in absent else self.teacher
        for key, pool in self.pools.items() if teacher == self.teacher else ():
            if opponents := {name: weight for name, weight in pool.opponents.items() if name not in absent}:
                pools[key] = pool.model_copy(update={"opponents": opponents})
        contests = tuple(pairing for pairing in self.contests if not {pairing.first, pairing.second} & absent)
        return self.model_copy(update={"pools": pools, "contests": contests, "teacher": teacher})


def bot_names(bots: tuple[str, ...]) -> list[str]:
    """The league's names for a game's bots. The first bot is always called `scripted`."""
    return [SCRIPTED, *bots[1:]] if bots else []


def learner_name(trainee: str, policy: str) -> str:
    return f"{trainee}/{policy}"


def is_file_name(name: str) -> bool:
    """Whether a player's name is safe to use as the name of a file."""
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name))
