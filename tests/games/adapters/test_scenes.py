"""What the adapters show of a match."""

from dataclasses import replace

import numpy as np
import pytest

from sparring.core.scene import Disc, Sketch, Stage
from sparring.games.adapters.batching import BatchedGame
from sparring.games.registry import make_game
from tests.evaluation.test_check import Faulty
from tests.games.adapters.driving import legal, move, seen, start
from tests.games.drawing import of_seat


def game_of(name, needs, slots=1, **args):
    pytest.importorskip(needs)
    return make_game({"name": name, "args": args}, slots)


def test_nim_shows_its_heaps_and_names_its_moves():
    game = make_game({"name": "examples.nim:Nim", "args": {"stones": 1}}, 1)
    step = start(game)
    assert game.name_choices(0, 0, "action", legal(step, 0)) == ["1 from heap 1", "1 from heap 2"]
    move(game, 0)
    assert game.scene(0) == game.scene_for(0, 1) == Sketch(text="heap 1  \nheap 2  o ")


def test_a_plain_game_may_show_pixels_shapes_or_nothing():
    class Shown(Faulty):
        def stage(self):
            return Stage((0, 0, 1, 1))

    def batched(game):
        return BatchedGame(game, type(game), 1)

    plain, pixels, sketch = Shown(), np.zeros((2, 2, 3), np.uint8), Sketch([Disc(0, 0, 1)])
    game = batched(plain)
    assert (game.stage(0), game.scene(0), game.key_legend()) == (Stage(), Sketch(), {})  # `stage` alone means nothing
    assert game.name_choices(0, 0, "kind", [1]) == ["1"]
    plain.scene = lambda: pixels
    assert game.scene(0).pictures[0].pixels is pixels
    plain.scene = lambda: sketch
    assert (game.stage(0).bounds, game.scene(0)) == ((0, 0, 1, 1), sketch)
    plain.spec = replace(plain.spec, hidden_information=True)
    assert game.scene_for(0, 0) == Sketch()


def test_openspiel_shows_the_board_and_names_the_moves():
    game = game_of("openspiel:tic_tac_toe", "pyspiel")
    start(game)
    move(game, 4)
    assert game.scene(0) == game.scene_for(0, 1) == Sketch(text="...\n.x.\n...", caption="Player 1 to move")
    assert list(game.stage(0).teams) == ["Player 0", "Player 1"]
    assert game.name_choices(0, 1, "action", [0, 5]) == ["o(0,0)", "o(1,2)"]


def test_a_poker_player_sees_only_its_own_card_even_at_the_end():
    game = game_of("openspiel:kuhn_poker", "pyspiel")
    first, second = start(game, [5]), move(game, 1)
    cards = [seen(first, 0)[2:5].index(1), seen(second, 1)[2:5].index(1)]
    assert game.name_choices(0, 1, "action", [0, 1]) == ["Pass", "Bet"]
    move(game, 0)
    assert game.scene(0) == Sketch(text=f"{cards[0]} {cards[1]} bp", caption="Returns: +1, -1")
    assert [game.scene_for(0, seat).text for seat in range(2)] == [f"{card}bp" for card in cards]


@pytest.mark.parametrize("name", ["leduc_poker", "goofspiel(num_cards=3)"])
def test_the_tree_shows_what_the_engine_does(name):
    tree = game_of(f"openspiel:{name}", "pyspiel")
    from sparring.games.adapters.openspiel import EngineGame, GameSettings, LoadedGame

    engine, rng = EngineGame(LoadedGame(name, GameSettings()), 1), np.random.default_rng(0)
    for seed in range(20):
        step, _ = start(tree, [seed]), start(engine, [seed])
        while not step.status[0]:
            chosen = (rng.random((masks := step.masks["default"]["action"]).shape) + masks).argmax(2)
            step, _ = move(tree, chosen), move(engine, chosen)
            assert tree.scene(0) == engine.scene(0)


def test_pettingzoo_renders_only_while_it_is_captured():
    game = game_of("pettingzoo:pettingzoo.classic.tictactoe_v3", "pettingzoo")
    game.film(0, True)
    start(game)
    empty = game.scene(0).pictures[0].pixels
    game.film(0, False)  # the match goes on in the same environment
    assert legal(move(game, 0), 1) == list(range(1, 9))
    rows, columns = np.nonzero((game.scene(0).pictures[0].pixels != empty).any(2))
    assert len(rows) and max(rows.max(), columns.max()) < len(empty) / 2  # the mark is at the top left
    start(game)
    assert game.game_in(0)._env.render_mode is None


def test_pettingzoo_without_a_renderer_shows_observations_and_keeps_secrets():
    pytest.importorskip("pettingzoo")
    from tests.games.adapters.test_pettingzoo import relay

    game = relay(hidden_information=True)
    game.film(0, True)
    start(game)
    assert game.scene(0).text == "runner_0 observes [0]\nchaser_0 observes [0 0]"
    assert game.scene_for(0, 2).text == "chaser_0 observes [0 0]"


def test_pettingzoo_plays_on_if_its_renderer_fails(caplog):
    pytest.importorskip("pettingzoo")
    from tests.games.adapters.test_pettingzoo import Relay, relay

    class Broken(Relay):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

        def render(self):
            raise FileNotFoundError("board.png")

    game = relay(Broken)
    game.film(0, True)
    assert start(game).acting.any() and "observes" in game.scene(0).text
    assert "cannot render" in caplog.text and "board.png" in caplog.text


def test_rlgym_is_drawn_and_played_as_rocket_league_is():
    pytest.importorskip("rlgym.rocket_league.sim")
    from tests.games.adapters import test_rlgym

    game = test_rlgym.game_of(ball_y=700)
    start(game)
    blue, orange, ball = of_seat(game.scene(0), 0), of_seat(game.scene(0), 1), game.scene(0).shapes[-1]
    assert (ball.x, ball.y, blue.colour, orange.colour, blue.bar) == pytest.approx((700, 0, 0, 1, 1 / 3), abs=0.01)
    assert blue.x == -orange.x < -2000
    action = game.action_for_keys(0, 0, {"KeyW", "ShiftLeft"})["action"]
    assert game.name_choices(0, 0, "action", [action]) == ["boost"]
    move(game, action)
    assert game.scene(0).seconds == 8 / 120
    assert test_rlgym.game_of(sticks=True).key_legend() == {}
