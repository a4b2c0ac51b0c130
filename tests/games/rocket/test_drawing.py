"""The scene, the names of actions, and the keys."""

import math

import numpy as np
import pytest

from sparring.games.rocket.actions import TABLES
from sparring.games.rocket.drawing import FIELD
from sparring.games.rocket.keys import name_of, nearest_row
from sparring.games.rocket.state import Car
from tests.games.drawing import of_seat, seats_in
from tests.games.rocket.driving import IDLE, advance, begun, demolition, play_out, rocket, staged, start


def hold(game, step, keys, steps):
    """Blue's car after that many steps with these keys down."""
    for _ in range(steps):
        step = advance(game, step, [game.action_for_keys(0, 0, set(keys.split()))["controls"], IDLE])
    return step, game.state_of(0)[0].cars[0, 0]


def test_cars_and_the_ball_are_where_they_are_with_blue_attacking_to_the_right(stage):
    scene = staged(ball=(100, 200, 593.15), cars=((-3000, -1000), (500, 4000)))
    scene.cars[0, :, Car.BOOST], scene.cars[0, 1, Car.FORWARD] = (25, 100), (1, 0, 0)
    game, _ = begun(stage, scene)
    sketch = game.scene(0)
    blue, orange, ball = of_seat(sketch, 0), of_seat(sketch, 1), sketch.shapes[-1]
    assert (blue.x, blue.y, blue.angle, blue.bar, blue.colour) == pytest.approx((-1000, -3000, 0, 0.25, 0), abs=1e-3)
    assert (orange.x, orange.y, orange.angle, orange.colour) == pytest.approx((4000, 500, math.pi / 2, 1), abs=1e-3)
    assert (ball.x, ball.y, ball.z, sketch.seconds) == pytest.approx((200, 100, 500, 0), abs=1e-3)
    assert game.stage(0) is FIELD and list(FIELD.teams) == ["Blue", "Orange"]


def test_the_last_scene_names_the_scorer(stage):
    stage(staged(ball=(0, -5000, 300), ball_velocity=(0, -2000, 0)))
    start(game := rocket(), [0])
    steps = play_out(game)
    assert (game.scene(0).caption, game.scene(0).seconds) == ("Orange scores", pytest.approx((len(steps) - 1) / 15))


def test_a_demolished_car_is_gone_and_a_taken_pad_is_dark(stage):
    scene = demolition()
    game, step = begun(stage, scene)
    hold(game, step, "KeyW ShiftLeft", 6)
    assert seats_in(game.scene(0)) == [0]
    game, step = begun(stage, staged(cars=((3584, -100), (0, 3000))))
    hold(game, step, "KeyW", 3)
    assert (game.scene(0).shapes[0].x, game.scene(0).shapes[0].y) == (0, 3584)


@pytest.mark.parametrize("actions", list(TABLES))
@pytest.mark.parametrize(("key", "side"), [("KeyA", 1), ("PadRight", -1)])
def test_left_on_the_keys_is_anticlockwise_in_the_picture(stage, actions, key, side):
    game, step = begun(stage, staged(), actions=actions)
    hold(game, step, f"KeyW {key}", 10)
    car = of_seat(game.scene(0), 0)
    assert car.angle * side > 0.2 and car.x > -3000 and (car.y + 3000) * side > 0


@pytest.mark.parametrize("actions", list(TABLES))
def test_space_jumps_and_then_s_lifts_the_nose(stage, actions):
    game, step = begun(stage, staged(), actions=actions)
    step, car = hold(game, step, "Space", 3)
    assert car[Car.POSITION][2] > 50
    assert hold(game, step, "KeyS", 4)[1][Car.FORWARD][2] > 0.2


def test_a_second_jump_with_a_direction_flips_that_way(stage):
    game, step = begun(stage, staged())
    for keys in ("Space", "", "Space KeyD"):
        step, car = hold(game, step, keys, 2)
    assert car[Car.HAS_FLIPPED] and car[Car.VELOCITY][0] < -300  # facing +y, the car's right is -x


@pytest.mark.parametrize(
    ("keys", "on_ground", "name"),
    [
        ("", True, "coast"),
        ("KeyW KeyS", True, "coast"),
        ("ArrowDown ArrowLeft", True, "reverse + left"),
        ("ShiftLeft KeyD KeyX", True, "right + boost + slide"),
        ("KeyW Space", True, "jump"),
        ("KeyW Space", False, "nose down + jump"),
        ("KeyS ShiftLeft", False, "nose up + boost"),
        ("KeyA KeyX", False, "roll left"),
        ("KeyA KeyE", False, "left + roll right"),
    ],
)
def test_keys_pick_a_row_of_rlgyms_table(keys, on_ground, name):
    car, table = np.zeros(Car.COLUMNS), TABLES["rlgym"]
    car[Car.ON_GROUND] = on_ground
    assert name_of(table[nearest_row(table, set(keys.split()), car)]) == name


def test_each_action_has_a_name_of_its_own():
    for table in TABLES.values():
        assert len({name_of(row) for row in table}) == len(table)
    assert name_of(np.array([0.5, -0.25, 0, 0, 0, 0, 0, 0])) == "drive 0.5 + steer left 0.25"


def test_a_player_with_its_own_view_is_named_and_played_by_its_own_table():
    game = rocket()
    number, _ = game.add_view({"actions": "ground"})
    start(game, [0], views=[-1, number])
    game.poll(0)
    assert game.name_choices(0, 1, "controls", [32]) == ["jump"] != game.name_choices(0, 0, "controls", [32])
