import numpy as np
import pytest

from sparring.core.scene import Draws, NamesActions, PreparesToDraw, TakesKeys
from tests.games.doom.driving import play
from tests.games.doom.wads import RING, room

DELTAS = ["MOVE_FORWARD_BACKWARD_DELTA", "TURN_LEFT_RIGHT_DELTA", "LOOK_UP_DOWN_DELTA"]


def pressed(game, *held):
    chosen = game.action_for_keys(0, 0, set(held))
    return [game.name_choices(0, 0, head, [choice])[0] for head, choice in chosen.items() if choice]


def test_choices_have_names(doom):
    game = doom(buttons=["MOVE_FORWARD", "MOVE_BACKWARD", "TURN_LEFT_RIGHT_DELTA", "SELECT_WEAPON3"], turns=[2.5])
    assert all(isinstance(game, kind) for kind in (Draws, PreparesToDraw, NamesActions, TakesKeys))
    assert game.name_choices(0, 0, "move", [2, 0, 1]) == ["back", "none", "forward"]
    assert game.name_choices(0, 0, "turn", [1, 2]) == ["turn left 2.5°", "turn right 2.5°"]
    assert game.name_choices(0, 0, "weapon", [1]) == ["weapon 3"]


@pytest.mark.parametrize(
    ("held", "names"),
    [
        (["KeyZ"], []),
        (["KeyW", "ArrowUp", "KeyA", "Space", "Digit3"], ["forward", "strafe left", "weapon 3", "fire"]),
        (["KeyW", "KeyS", "ArrowLeft"], ["turn left 2.5°"]),
        (["ArrowRight", "ShiftLeft"], ["turn right 7.5°", "run"]),
        (["ArrowRight", "KeyQ"], ["turn right 1.25°"]),
    ],
)
def test_keys_choose_actions(doom, held, names):
    assert pressed(doom(), *held) == names


def test_the_legend_lists_what_the_buttons_allow(doom):
    game = doom(buttons=DELTAS[:1])
    assert list(game.key_legend()) == ["forward", "back", "faster"]
    assert (pressed(game, "KeyS"), pressed(game, "KeyW", "ShiftRight")) == (["back 25"], ["forward 50"])


def test_a_captured_match_shows_each_seats_screen_and_keys_steer_as_named(doom, corridor, tmp_path):
    (tmp_path / "a.cfg").write_text("available_game_variables = { POSITION_X PITCH ANGLE }")
    game = doom(wad=corridor, config=str(tmp_path / "a.cfg"), buttons=DELTAS, time_limit_s=2)
    captions, screens = [], []

    def choose(slot, step):
        scene = game.scene(slot)
        assert [picture.seat for picture in scene.pictures] == [0, 1] and scene.seconds == step * 4 / 35
        captions.append(scene.caption)
        screens.append(np.stack([picture.pixels for picture in scene.pictures]))
        chosen = game.action_for_keys(slot, 0, {"KeyW", "ArrowLeft", "KeyI"} if step in (4, 5) else set())
        return {head: np.array([choice, 0]) for head, choice in chosen.items()}

    play(game, choose)
    assert not np.any(screens)  # nothing is copied until it is wanted
    screens.clear()
    game.film(0, True)
    match = play(game, choose)
    assert np.array_equal(np.array(screens)[:, :, ::5, ::5], match.screens[:-1])  # 160 x 120 against 32 x 24
    assert (captions[0], game.scene(0).caption) == ("Frags 0 : 0 · 0:02 left", "Frags 0 : 0 · 0:00 left")
    (x, _, angle), (later_x, pitch, later_angle) = (match.variables[step][0, -3:] for step in (0, -1))
    assert (later_x - x) * np.cos(np.radians(angle)) > 10
    assert (later_angle - angle) % 360 == pytest.approx(20, abs=0.1)  # anticlockwise: 8 tics of 2.5
    assert pitch == pytest.approx(-20, abs=0.1)  # the engine's pitch grows downwards


def test_bots_alone_fight_before_a_spectator(doom, tmp_path):
    (tmp_path / "a.wad").write_bytes(room(RING))
    game = doom(wad=str(tmp_path / "a.wad"), bots=1, time_limit_s=40, frame_skip=35)
    game.film(0, True)
    match = play(game, bots=[0, 1])
    assert not np.any(match.acting) and np.isnan(match.stats["frags"])
    (picture,), (first, second) = game.scene(0).pictures, match.total("frag")
    other = round(3 * match.stats["bot_frags"] - first - second)
    assert first + second + other > 0
    assert game.scene(0).caption == f"Frags {first:.0f} : {second:.0f} (others {other}) · 0:00 left"
    assert picture.seat is None and picture.pixels.std() > 10
