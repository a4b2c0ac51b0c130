"""Tug: in each round, both players choose in secret how hard to pull a rope.

The rope moves by the difference between the pulls. A pull of N costs N stamina, and a pull of 0 gives 1 back.
Whoever has the rope on their side after the last round wins.
"""

from argparse import ArgumentParser, Namespace
from functools import cache

import numpy as np
from pydantic import Field

from sparring import Categorical, Game, GameOptions, Tool, Turn, Vector, make_batched, simple_spec

MAX_PULL = 3
MAX_STAMINA = 6


class TugSettings(GameOptions):
    """The `[game]` table. Change a key with `--set game.rounds=12`."""

    rounds: int = Field(default=8, ge=1)


def stamina_after(stamina: int, pull: int) -> int:
    return stamina - pull if pull else min(stamina + 1, MAX_STAMINA)


class Tug:
    """One match, in the plain form."""

    spec = simple_spec(observation=Vector(4), action=Categorical(MAX_PULL + 1), hidden_information=True)

    def __init__(self, rounds: int) -> None:
        self.rounds = rounds

    def reset(self, seed: int) -> Turn:
        self.rounds_left = self.rounds
        self.rope = 0  # above 0, it is on seat 0's side
        self.stamina = [MAX_STAMINA, MAX_STAMINA]
        return self.ask_for_pulls()

    def step(self, actions: dict[int, int]) -> Turn:
        self.rope += actions[0] - actions[1]
        self.stamina = [stamina_after(self.stamina[seat], actions[seat]) for seat in (0, 1)]
        self.rounds_left -= 1
        if self.rounds_left:
            return self.ask_for_pulls()
        result = np.sign(self.rope)
        return Turn(rewards=[result, -result], terminated=True)

    def ask_for_pulls(self) -> Turn:
        observations = {  # each seat sees the match from its own side
            0: [self.rope, self.stamina[0], self.stamina[1], self.rounds_left],
            1: [-self.rope, self.stamina[1], self.stamina[0], self.rounds_left],
        }
        return Turn(observations, masks={seat: np.arange(MAX_PULL + 1) <= self.stamina[seat] for seat in (0, 1)})


def make(target: str, settings: TugSettings, slots: int) -> Game:
    return make_batched(lambda: Tug(settings.rounds), slots)


@cache
def count_plans(rounds: int, stamina: int) -> int:
    if rounds <= 0:
        return 1
    return sum(count_plans(rounds - 1, stamina_after(stamina, pull)) for pull in range(min(MAX_PULL, stamina) + 1))


def add_plans_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=TugSettings().rounds)


def run_plans(arguments: Namespace) -> dict[str, int]:
    return {"plans": count_plans(arguments.rounds, MAX_STAMINA)}


TOOLS = {  # `sparring tool tug plans`
    "plans": Tool(
        summary="Count the sequences of pulls that a player can afford.",
        add_arguments=add_plans_arguments,
        run=run_plans,
        describe=lambda result: f"{result['plans']:,} plans",
    )
}
