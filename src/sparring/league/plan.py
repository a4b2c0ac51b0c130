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


class Pool(Settings):
    """Training matches of one learning agent. An opponent with the trainee's own name is self-play."""

    share: _Share
    trainee: str
    opponents: Annotated[dict[str, Annotated[float, Field(gt=0)]], Field(min_length=1)]


class Contest(Settings):
    """A pair whose rated matches are wanted."""

    mode: str
    first: str
    second: str
    weight: Annotated[float, Field(gt=0)] = 1


class Plan(Settings):
    trainees: tuple[str, ...]
    pools: dict[str, Pool]
    contests: tuple[Contest, ...]
    mode_shares: dict[str, _Share]
    reward_weights: dict[str, float]

    def players(self) -> Iterator[str]:
        for contest in self.contests:
            yield from (contest.first, contest.second)
        for pool in self.pools.values():
            yield from pool.opponents


def bot_names(bots: tuple[str, ...]) -> list[str]:
    """The league's names for a game's bots: the strongest is always `scripted`."""
    return [SCRIPTED, *bots[1:]] if bots else []


def learner_name(trainee: str, policy: str) -> str:
    return f"{trainee}/{policy}"


def is_file_name(name: str) -> bool:
    """Whether a player's name is safe to use as the name of a file."""
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name))
