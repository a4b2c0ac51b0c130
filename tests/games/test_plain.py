import numpy as np
import pytest

from sparring import make_batched
from sparring.core.errors import GameError, SparringError
from sparring.core.game import NO_BOT, Status
from sparring.core.spec import Categorical, Continuous, GameSpec, Image, Mode, Vector, View
from sparring.games.adapters.batching import BatchedGame
from sparring.games.adapters.plain import Turn, simple_spec
from tests.games.adapters.driving import legal, move, seen, start

SPEC = simple_spec(observation=Vector(2), action=Categorical(3))
BOTH = {0: [1, 2], 1: [3, 4]}


class Script:
    """Returns the listed turns, and records the arguments of each call."""

    def __init__(self, turns, spec):
        self.spec, self.turns, self.calls = spec, list(turns), []

    def reset(self, seed, **options):
        self.calls.append((seed, options))
        return self.turns.pop(0)

    def step(self, actions):
        self.calls.append(actions)
        return self.turns.pop(0)

    def bot(self, name, seat):
        return f"{name} at {seat}"


def scripted(*turns, spec=SPEC):
    script = Script(turns, spec)
    return BatchedGame(script, lambda: Script(turns, spec), 2), script


def test_only_the_seats_with_an_observation_move():
    game, script = scripted(Turn({1: [5, 6]}, masks={1: [1, 0, 1]}), Turn({1: [7, 8]}))
    first = start(game, [9])
    second = move(game, [0, 2])
    assert first.acting.tolist() == [[False, True]]
    assert (seen(first, 1), legal(first, 1)) == ([5, 6], [0, 2])
    assert (seen(second, 1), legal(second, 1)) == ([7, 8], [0, 1, 2])
    assert script.calls == [(9, {}), {1: 2}]


def test_mean_total_reward_ranks_teams_afresh_in_each_match():
    spec = simple_spec(players=3, teams=(0, 0, 1), observation=Vector(2), action=Categorical(3))
    first = [Turn(BOTH), Turn(BOTH, rewards={2: 4}), Turn(rewards=[2, 2, -1], terminated=True)]
    game, _ = scripted(*first, Turn(BOTH), Turn(terminated=True), spec=spec)
    start(game), move(game, 0)
    end = move(game, 0)
    assert end.rewards[0, :, 0].tolist() == [2, 2, -1]
    assert end.ranks.tolist() == [[1, 0]]  # (2 + 2) / 2 against 4 - 1
    assert (end.status[0], end.acting.any()) == (Status.TERMINATED, False)
    start(game)
    assert move(game, 0).ranks.tolist() == [[0, 0]]


def test_a_truncation_carries_last_observations_ranks_and_stats():
    game, _ = scripted(Turn(BOTH), Turn({0: [8, 9]}, truncated=True, left=[1], ranks=[1, 0], stats={"laps": 3}))
    start(game)
    end = move(game, 0)
    assert (end.status[0], end.acting.any(), seen(end, 0)) == (Status.TRUNCATED, False, [8, 9])
    assert (end.left.tolist(), end.ranks.tolist(), end.stats["laps"].tolist()) == ([[False, True]], [[1, 0]], [3])


def test_modes_heads_terms_and_bots():
    view = View({"a": Vector(1), "b": Image(1, 1, 1)}, {"pick": Categorical(2), "aim": Continuous(1)})
    modes = {"solo": Mode((0,)), "duel": Mode((0, 1))}
    spec = GameSpec({"default": view}, modes, rewards={"win": 1.0, "fuel": -2.0}, bots=("rusher",))
    sight = {"a": [1], "b": [[[7]]]}
    end = Turn(rewards={0: {"win": 1, "fuel": 1}}, terminated=True)
    game, script = scripted(Turn({0: sight, 1: sight}), end, spec=spec)
    assert start(game, mode=1, bots=[NO_BOT, 0]).acting.tolist() == [[True, False]]
    step = move(game, pick=1, aim=0.5)
    assert script.calls == [(0, {"mode": "duel"}), {0: {"pick": 1, "aim": [0.5]}, 1: "rusher at 1"}]
    assert step.rewards.tolist() == [[[1, 1], [0, 0]]]
    assert step.ranks.tolist() == [[1, 0]]  # 1 - 2 against 0


def test_an_aborted_match_does_not_come_back():
    game, _ = scripted(Turn(BOTH), Turn(BOTH))
    start(game, [0, 1])
    game.send(np.arange(2), {"default": {"action": np.zeros((2, 2), np.int32)}})
    game.abort(np.array([0]))
    assert game.poll(0).matches.tolist() == [1]
    assert game.poll(0).matches.tolist() == []


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        (Turn({1: [1]}), r"seat 1's observation 'observation' has shape \(1,\), but the spec says \(2,\)"),
        (Turn({0: ["a", "b"]}), "seat 0's observation 'observation' is not an array of numbers"),
        (Turn({0: {"board": [1, 2]}}), r"seat 0's observation has the names \['board'\]"),
        (Turn(BOTH, masks={1: [True]}), "seat 1's mask 'action' has shape"),
        (Turn({2: [1, 2]}), "seat 2 in observations"),
        (Turn(np.zeros(2)), "dicts by seat"),
        (Turn(BOTH, rewards=1.0), "one for each of the 2 seats"),
        (Turn(BOTH, rewards={-1: 1}), "seat -1 in rewards"),
        (Turn(BOTH, rewards={0: {"win": 1}}), "seat 0's reward"),
        (Turn({0: [1, 2]}, truncated=True), "no observation for seat 1"),
        (Turn(terminated=True, ranks=[0.5, 0.2]), "whole number for each of the 2 teams"),
        (None, "must return a sparring.Turn"),
    ],
)
def test_a_fault_is_named(turn, message):
    with pytest.raises(GameError, match=message):
        start(scripted(turn)[0])


def test_pixels_beyond_a_byte_are_refused():
    class TooBright:
        spec = simple_spec(observation=Image(1, 1, 1), action=Categorical(2), players=1)

        def reset(self, seed):
            return Turn({0: [[[300]]]})

    with pytest.raises(GameError, match="0 to 255"):
        start(BatchedGame(TooBright(), TooBright, 1))


def test_make_batched_needs_a_new_plain_game_for_each_slot():
    assert start(make_batched(lambda: Script([Turn(BOTH)], SPEC), 2), [0, 1]).acting.tolist() == [[True, True]] * 2
    with pytest.raises(SparringError, match=r"returned a dict, which has no spec .*, method reset, method step"):
        make_batched(dict, 1)
    shared = Script([Turn(BOTH)] * 2, SPEC)
    with pytest.raises(SparringError, match="same object twice"):
        start(make_batched(lambda: shared, 2), [0, 1])
