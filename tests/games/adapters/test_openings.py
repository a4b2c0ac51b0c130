import numpy as np
import pytest

from sparring import Categorical, Continuous, Turn, Vector, simple_spec
from sparring.core.game import NO_BOT, VariesOpenings
from sparring.games.adapters.batching import BatchedGame
from tests.games.adapters.driving import move, start


class Logged:
    """Both seats move at once, for ever. The bot uses one array for all its actions."""

    heads = {"action": Categorical(4), "push": Continuous(1)}  # noqa: RUF012
    spec = simple_spec(observation=Vector(1), action=heads, bots=["still"])
    push = np.zeros(1)

    def reset(self, seed):
        self.log = []
        return self.turn()

    def step(self, actions):
        self.log.append([(action["action"], action["push"].item()) for action in actions.values()])
        return self.turn()

    def turn(self):
        return Turn({0: [0], 1: [0]}, masks={seat: {"action": [1, 0, 1, 1]} for seat in (0, 1)})

    def bot(self, name, seat):
        self.push[0] = seat
        return {"action": 3, "push": self.push}


def play(game, seed, bots, moves=0):
    if moves:
        game.vary_openings(np.array([0]), moves)
    start(game, [seed], bots=bots)
    for _ in range(3):
        move(game, 0, push=0.5)
    return game.game_in(0).log


def test_an_opening_depends_on_the_seed_and_the_seat_alone():
    game = BatchedGame(Logged(), Logged, 1)
    assert isinstance(game, VariesOpenings)
    first, swapped = play(game, 7, [NO_BOT, 0], moves=2), play(game, 7, [0, NO_BOT], moves=2)
    assert first[:2] == swapped[:2] != play(game, 8, NO_BOT, moves=2)[:2]
    assert len({push for step in first[:2] for _, push in step}) == 4
    assert (first[2], swapped[2]) == ([(0, 0.5), (3, 1)], [(3, 0), (0, 0.5)])
    assert play(game, 7, 0) == [[(3, 0), (3, 1)]] * 3  # only the next match is varied


def test_an_opening_is_uniform_over_the_legal_actions():
    game = BatchedGame(Logged(), Logged, 1)
    choices = [action for seed in range(150) for step in play(game, seed, 0, moves=3) for action, _ in step]
    assert np.bincount(choices) == pytest.approx([300, 0, 300, 300], abs=45)  # a deviation is 14
    assert 1 not in choices
