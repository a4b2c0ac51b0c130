"""What the adapters show of a match."""

import re
from dataclasses import replace

import numpy as np
import pytest

from sparring.core.scene import Box, Disc, Line, Sketch, Stage, Text
from sparring.games.adapters.batching import BatchedGame
from sparring.games.registry import make_game
from tests.evaluation.test_check import Faulty
from tests.games.adapters.driving import legal, move, start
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


def words_in(shapes):
    return [shape.text for shape in shapes if isinstance(shape, Text)]


def stones_in(sketch):
    return {(shape.x, -shape.y): shape.colour for shape in sketch.shapes if isinstance(shape, Disc)}


def scenes_of(name, *moves):
    pytest.importorskip("pyspiel")
    from sparring.games.adapters.openspiel import GameSettings, LoadedGame
    from sparring.games.adapters.openspiel.scenes import SceneBuilder

    loaded = LoadedGame(name, GameSettings())
    state = loaded.new_state(0)
    for action in moves:
        state.apply_action(state.string_to_action(action) if isinstance(action, str) else action)
    return SceneBuilder(loaded), state


def test_openspiel_shows_the_board_and_names_the_moves():
    game = game_of("openspiel:tic_tac_toe", "pyspiel")
    start(game)
    move(game, 5)
    assert (stones_in(game.scene(0)), game.scene(0).caption) == ({(2, 1): 0}, "Player 1 to move")
    assert list(game.stage(0).teams) == ["Player 0 (x)", "Player 1 (o)"]
    assert words_in(game.stage(0).backdrop) == [*"012012"]
    assert game.name_choices(0, 1, "action", [0, 7]) == ["o(0,0)", "o(2,1)"]


@pytest.mark.parametrize(
    ("name", "played", "marked"),
    [
        ("othello", "d3", ["d3"]),  # not the stone that it turned
        ("breakthrough", "a7b6", ["a7", "b6"]),
        ("checkers", "a3b4", ["a3", "b4"]),
        ("chess", "Nf3", ["f3", "g1"]),
        ("go(board_size=9)", "B j2", ["j2"]),
    ],
)
def test_the_last_move_is_marked_at_its_own_coordinates(name, played, marked):
    scenes, state = scenes_of(name, played)
    labels = [shape for shape in scenes.stage.backdrop if isinstance(shape, Text)]
    columns = {label.x: label.text.lower() for label in labels if label.text.isalpha()}
    rows = {label.y: label.text for label in labels if label.text.isdigit()}
    boxes = [shape for shape in scenes.sketch(state).shapes if isinstance(shape, Box)]
    assert sorted(columns[box.x] + rows[box.y] for box in boxes) == marked


def test_hex_shows_each_player_the_edges_to_join():
    scenes, state = scenes_of(
        "hex(board_size=3)", "a1", "b1", "a2", "b2", "a3"
    )  # the first player joins top and bottom
    lines = [shape for shape in scenes.stage.backdrop if isinstance(shape, Line)]
    is_level = sorted((line.colour, line.points[0][1] == line.points[1][1]) for line in lines)
    assert state.returns() == [1, -1] and is_level == [(0, True), (0, True), (1, False), (1, False)]


def test_havannah_is_a_hexagon_of_cells():
    scenes, state = scenes_of("havannah(board_size=3)", "d2", "e3")
    assert sum(isinstance(shape, Box) for shape in scenes.stage.backdrop) == 19
    assert sorted(words_in(scenes.stage.backdrop)) == [*"12345abcde"]
    assert list(stones_in(scenes.sketch(state)).values()) == [0, 1]


@pytest.mark.parametrize(("name", "marks"), [("backgammon", "xo"), ("nine_mens_morris", "WB"), ("dark_hex", "xo")])
def test_any_other_game_says_which_mark_is_whose(name, marks):
    scenes, state = scenes_of(name)
    assert list(scenes.stage.teams) == [f"Player {seat} ({mark})" for seat, mark in enumerate(marks)]
    assert not scenes.sketch(state).shapes


def test_a_poker_player_sees_another_card_only_at_a_showdown():
    scenes, state = scenes_of("kuhn_poker", 0, 2, "Pass", "Bet")
    assert scenes.name_choices(state, 0, [0, 1]) == ["Fold", "Call 1"]
    folded, called = (scenes.sketch(state.child(action), 0) for action in (0, 1))
    assert {"J", "?", "You checked", "Player 1 bet 1", "You folded", "You lost 1 chip"} <= {*words_in(folded.shapes)}
    assert "K" not in repr(folded) and folded.chips == [-1, 1]
    assert (called.reason, called.chips) == ("K against J at the showdown", [-2, 2])


@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "leduc_poker", "leduc_poker(players=3)", "universal_poker"])
def test_whoever_loses_at_poker_loses_what_the_table_says_they_put_in(name):
    (scenes, root), rng = scenes_of(name), np.random.default_rng(0)
    for _ in range(40):
        state = root.clone()
        while not state.is_terminal():
            state.apply_action(rng.choice(state.legal_actions()))
        words, returns = words_in(scenes.sketch(state).shapes), state.returns()
        for seat, won in enumerate(returns):
            assert won >= 0 or {f"Player {seat}: {-won:g} in the pot", f"Player {seat}: folded"} & {*words}
        if sum(won < 0 for won in returns) == len(returns) - 1:
            winner = returns.index(max(returns))
            (stake,) = (int(line.split()[2]) for line in words if line.startswith(f"Player {winner}: "))
            assert f"Pot: {stake + max(returns):g}" in words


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
    game = game_of("pettingzoo:pettingzoo.classic.rps_v2", "pettingzoo")
    game.film(0, True)
    start(game)
    empty = game.scene(0).pictures[0].pixels
    game.film(0, False)  # the match goes on in the same environment
    move(game, 0), move(game, 1)
    assert (game.scene(0).pictures[0].pixels != empty).any()
    start(game)
    assert game.game_in(0)._env.render_mode is None


def test_pettingzoos_go_keeps_each_players_colour_through_a_capture_and_a_pass():
    game = game_of("pettingzoo:pettingzoo.classic.go_v6", "pettingzoo", board_size=5)
    game.film(0, True)
    start(game)
    for action in (1, 0, 5, 24, 25):  # the corner stone is taken, and then black passes
        move(game, action)
    assert stones_in(game.scene(0)) == {(1, 0): 0, (0, 1): 0, (4, 4): 1}
    assert game.name_choices(0, 1, "action", [7, 25]) == ["row 1, column 2", "pass"]
    assert list(game.stage(0).teams) == ["black_0", "white_0"]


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


def pettingzoo_poker(name, **args):
    game = game_of(f"pettingzoo:pettingzoo.classic.{name}", "rlcard", **args)
    game.film(0, True)
    return game


def test_pettingzoos_poker_is_a_table_that_keeps_secrets():
    game = pettingzoo_poker("leduc_holdem_v4")
    step = start(game)
    first = int(step.acting[0].argmax())
    assert game.name_choices(0, first, "action", legal(step, first)) == ["Call 1", "Raise 2 (pay 3)", "Fold"]
    move(game, 1), move(game, 2)
    sketch = game.scene_for(0, first)
    assert {"You raised 2, paying 3", f"Player {1 - first} folded", "You won 2 chips net", "?", "Pot: 6"} <= {
        *words_in(sketch.shapes)
    }
    assert (sketch.chips[first], sketch.chips[1 - first]) == (2, -2) and "?" not in words_in(game.scene(0).shapes)


@pytest.mark.parametrize("name", ["leduc_holdem_v4", "texas_holdem_v4", "texas_holdem_no_limit_v6"])
def test_pettingzoos_showdowns_go_to_the_better_kind_of_hand_and_pay_what_was_put_in(name):
    kinds = ["high card", "pair", "two pair", "three of a kind", "straight", "flush", "full house", "four of a kind"]
    game, rng, showdowns = pettingzoo_poker(name), np.random.default_rng(0), 0
    for seed in range(40):
        step = start(game, [seed])
        while not step.status[0]:
            choices = legal(step, seat := int(step.acting[0].argmax()))
            names = game.name_choices(0, seat, "action", choices)
            step = move(game, rng.choice([choice for choice, own in zip(choices, names, strict=True) if own != "Fold"]))
        sketch = game.scene(0)
        winner, loser = map(kinds.index, re.findall(r"\((.*?)\)", sketch.reason))
        assert winner >= loser and sum(sketch.chips) == 0
        if lost := -min(sketch.chips):
            assert f"Player {np.argmin(sketch.chips)}: {lost:g} in the pot" in words_in(sketch.shapes)
            showdowns += winner > loser
    assert showdowns > 5
