import numpy as np
import pytest

pytest.importorskip("pyspiel")

import pyspiel

from sparring.core.errors import SparringError
from sparring.core.game import Status
from sparring.core.spec import Vector
from sparring.evaluation.check import check_game
from sparring.games.adapters.openspiel import GameSettings, exact_exploitability
from sparring.games.adapters.openspiel.engine import EngineGame
from sparring.games.adapters.openspiel.loading import LoadedGame
from sparring.games.adapters.openspiel.tree import TreeGame
from sparring.games.registry import game_spec, make_game
from tests.games.adapters.driving import legal, move, seen, start


def table(name, **settings):
    return {"name": f"openspiel:{name}", **settings}


def uniform(seat, observations, masks):
    return masks["action"] / masks["action"].sum(1, keepdims=True)


def test_a_hand_of_kuhn_poker_is_the_librarys():
    game = make_game(table("kuhn_poker"), 1)
    assert game.spec.hidden_information
    assert game.spec.views["default"].observations == {"observation": Vector(11 + 2, normalise=False)}
    first, second, end = start(game, [5]), move(game, 1), move(game, 1)  # bet, call
    cards = [seen(first, 0)[2:5].index(1), seen(second, 1)[2:5].index(1)]
    state = pyspiel.load_game("kuhn_poker").new_initial_state().child(cards[0]).child(cards[1]).child(1)
    assert seen(second, 1) == [*state.information_state_tensor(1), 0, 1]
    won = cards[0] > cards[1]
    assert end.status[0] == Status.TERMINATED
    assert (end.rewards[0, :, 0].tolist(), end.ranks[0].tolist()) == (([2, -2], [0, 1]) if won else ([-2, 2], [1, 0]))


def test_consecutive_seeds_deal_fairly():
    game, count = make_game(table("kuhn_poker"), 6000), 6000
    first = start(game, range(count)).observations["default"]["observation"][:, 0, 2:5]
    game.send(np.arange(count), {"default": {"action": np.zeros((count, 2), np.int32)}})
    second = game.poll(0).observations["default"]["observation"][:, 1, 2:5]
    assert first.T @ second == pytest.approx(1000 * (1 - np.eye(3)), abs=100)  # a deviation is 29


@pytest.mark.parametrize("name", ["leduc_poker", "goofspiel(num_cards=3)", "matrix_brps", "deep_sea"])
def test_the_tree_plays_as_the_engine_does(name):
    games = [make_game(table(name), 200), EngineGame(LoadedGame(name, GameSettings()), 200)]
    assert isinstance(games[0], TreeGame)
    rng = np.random.default_rng(0)
    tree, engine = (start(game, range(200)) for game in games)
    while len(tree.matches):
        for field in ("matches", "acting", "status", "rewards"):
            np.testing.assert_allclose(getattr(tree, field), getattr(engine, field), atol=1e-6)
        running, acting, masks = tree.status == Status.RUNNING, tree.acting, tree.masks["default"]["action"]
        np.testing.assert_array_equal(tree.ranks[~running], engine.ranks[~running])
        np.testing.assert_array_equal(masks[acting], engine.masks["default"]["action"][acting])
        np.testing.assert_array_equal(*(step.observations["default"]["observation"][acting] for step in (tree, engine)))
        actions = np.where(acting, (rng.random(masks.shape) + masks).argmax(-1), 99)
        for game in games:
            game.send(tree.matches[running], {"default": {"action": actions[running]}})
        tree, engine = (game.poll(0) for game in games)


def test_a_large_game_is_played_by_the_engine():
    game = make_game(table("tic_tac_toe"), 1)
    start(game)
    steps = [move(game, cell) for cell in (0, 3, 1, 4, 2)]
    assert not game.spec.hidden_information
    assert legal(steps[1], 0) == [1, 2, 4, 5, 6, 7, 8]
    assert (steps[-1].rewards[0, :, 0].tolist(), steps[-1].ranks.tolist()) == ([1, -1], [[0, 1]])


@pytest.mark.parametrize("name", ["markov_soccer", "negotiation", "pig(winscore=10)"])
def test_other_kinds_of_game_are_sound(name):
    report = check_game(table(name), matches=3)
    assert (report.matches, report.problems) == (3, [])


def test_parameters_and_teams():
    assert game_spec(table("kuhn_poker(players=3)")).seats == 3
    spec = game_spec(table("kuhn_poker", args={"players": 3}, teams=[[0, 2], [1]]))
    assert spec.modes["default"].teams == (0, 1, 0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kuhn_poker", 0.458),
        ("leduc_poker", 2.374),
        ("kuhn_poker(players=3)", 2.0625 / 3),  # OpenSpiel's NashConv of uniform play
        ("matrix_rps", 0),
        ("matrix_brps", 25 / 3),  # rock earns (0 - 25 + 50) / 3
    ],
)
def test_exploitability_of_uniform_play(name, expected):
    assert exact_exploitability(table(name), uniform) == pytest.approx(expected, abs=5e-4)


def test_exploitability_sees_the_observations_of_training():
    training = start(make_game(table("matrix_rps"), 1))

    def always_rock(seat, observations, masks):
        assert observations["observation"].tolist() == [seen(training, seat)]
        return np.array([[1, 0, 0]], np.float32)

    assert exact_exploitability(table("matrix_rps"), always_rock) == pytest.approx(1)


@pytest.mark.parametrize("name", ["connect_four", "markov_soccer", "negotiation"])
def test_a_game_that_cannot_be_enumerated_has_no_exact_exploitability(name):
    assert exact_exploitability(table(name), uniform) is None


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (table("kuhn_pokr"), "did you mean kuhn_poker"),
        (table("kuhn_poker(player=3)"), "did you mean players"),
        (table("kuhn_poker(players=99)"), "cannot load"),
        (table("kuhn_poker", teams=[[0]]), "exactly one team"),
        (table("mfg_garnet"), "mean-field"),
        (table("coin_game"), "no tensor"),
    ],
)
def test_a_mistake_is_named_once(game, message, capfd):
    with pytest.raises(SparringError, match=message):
        game_spec(game)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "name",
    [
        "connect_four",
        "chess",
        "go(board_size=5)",
        "leduc_poker",
        "goofspiel",
        "hearts",
        "hanabi",
        "phantom_ttt",
        "laser_tag",
        "misere(game=hex())",
    ],
)
def test_tensors_that_are_read_in_place_are_the_states_own(name):
    loaded, rng = LoadedGame(name, GameSettings()), np.random.default_rng(0)
    read, state, moves = loaded.tensor_reader(), loaded.new_state(1), 0
    while not state.is_terminal() and moves < 30:
        if state.is_chance_node():
            state.apply_action(int(rng.choice([outcome for outcome, _ in state.chance_outcomes()])))
            continue
        choices, moves = loaded.legal_actions(state), moves + 1
        for seat in choices:
            assert list(read(state, seat)) == getattr(state, loaded.tensor_name)(seat)
        loaded.apply(state, {seat: int(rng.choice(own)) for seat, own in choices.items()})
    assert moves > 1
    assert (read is loaded.tensor) == name.startswith("misere")
