"""What a user's own code writes either reaches RocketSim or is refused by name."""

import sys
import types

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.evaluation.check import check_game
from sparring.games.rocket.state import Car
from tests.games.rocket.driving import advance, rocket, start

SETTER = {"setters": {"x": "mine:f"}, "starts": {"kickoff": 0, "x": 1}}
FLYING = {
    "ball_position": (1000, 2000, 900),
    "ball_velocity": (300, -600, 0),
    "ball_spin": (1, 2, 3),
    "position": [(-2000, 0, 800), (2000, 0, 1000)],
    "forward": (1, 0, 0),
    "up": (0, 0, -1),
    "velocity": [(600, 0, 0), (0, -900, 0)],
    "spin": [(0, 0, 0), (0, 0, 3)],
    "boost": (80, 5),
}


@pytest.fixture
def mine(monkeypatch):
    """Makes a function `mine:f`."""
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    return lambda function: setattr(module, "f", function)


def writing(**fields):
    def write(scene, _=None):
        for name, value in fields.items():
            getattr(scene, name)[:] = value

    return write


def play_a_step(**settings):
    game = rocket(3, **settings)
    start(game, range(3))
    advance(game, game.poll(0))


def test_each_field_that_a_setter_may_write_is_in_the_engine_and_moves_things(mine):
    mine(writing(**FLYING))
    game = rocket(tick_skip=12, **SETTER)
    start(game, [0])
    ball, cars = game._arenas[0]._balls[0].get_state(), [car.get_state() for car in game._arenas[0]._cars[0]]
    read = {"ball_position": ball.pos, "ball_velocity": ball.vel, "ball_spin": ball.ang_vel}
    read |= {"forward": cars[1].rot_mat.forward, "up": cars[1].rot_mat.up}
    for name, vector in read.items():
        assert vector.as_numpy() == pytest.approx(FLYING[name], abs=1e-3), name
    for name, own in (("position", "pos"), ("velocity", "vel"), ("spin", "ang_vel")):
        np.testing.assert_allclose([getattr(car, own).as_numpy() for car in cars], FLYING[name], atol=1e-3)
    assert [(car.boost, car.is_on_ground) for car in cars] == [(80, False), (5, False)]

    advance(game, game.poll(0))  # a tenth of a second, in which all fall 650 / 2 / 100 units
    scene = game._arenas[0].scene
    assert scene.ball_position[0] == pytest.approx([1030, 1940, 896.75], abs=0.5)
    np.testing.assert_allclose(scene.position[0], [(-1940, 0, 796.75), (2000, -90, 996.75)], atol=0.5)
    assert scene.forward[0, :, 1] == pytest.approx([0, 0.3], abs=0.04)  # 3 radians a second, less the air's drag


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("has_flip", False),
        ("demolished", True),
        ("goal", 1),
        ("on_ground", 0),
        ("on_ground", 1),
        ("pads", 3),
        ("controls", 1),
    ],
)
def test_any_other_field_is_refused_by_name_however_rare_the_start(mine, name, value):
    mine(writing(position=FLYING["position"], **{name: value}))
    settings = SETTER | {"starts": {"x": 1e-9}}
    message = f"game.setters.x (mine:f) wrote to scene.{name}, which"
    with pytest.raises(SparringError) as refusal:
        play_a_step(**settings)
    assert message in str(refusal.value)
    assert message in check_game({"name": "rocket", **settings}).problems[0]
    start(rocket(**settings), [0], rated=True)  # a stored player of such a run still plays


def spends_the_flip(scene, dice):
    scene.cars[..., Car.HAS_FLIPPED] = 1


def writes_a_copy(scene, dice):
    scene[np.arange(1)].boost[:] = 0


def assigns(scene, dice):
    scene.ball_pos = 0


def scales_in_place(scene, padding):
    position = scene.position
    position /= 2300
    return position


def refills(step):
    step.after.boost[:] = 100
    return step.touched


def forges_a_touch(step):
    step.touched[:] = True
    return step.demos


@pytest.mark.parametrize(
    ("settings", "function", "message"),
    [
        (SETTER, spends_the_flip, "wrote to scene.has_flipped,"),
        (SETTER, writes_a_copy, r"wrote to scene\[...\].boost,"),
        (SETTER, assigns, "cannot assign to field 'ball_pos'"),
        ({"observation": "mine:f"}, scales_in_place, "wrote to scene.position, .* work on a copy"),
        ({"observation": "mine:f"}, lambda scene, _: np.ma.masked_less(scene.position, 0), "mask would be lost"),
        ({"terms": {"x": "mine:f"}}, refills, "wrote to step.after.boost,"),
        ({"terms": {"x": "mine:f"}}, forges_a_touch, "wrote to step.touched,"),
    ],
)
def test_other_writes_that_would_be_lost_are_refused(mine, settings, function, message):
    mine(function)
    with pytest.raises(SparringError, match=message):
        play_a_step(**settings)


def test_a_setter_may_read_every_field(mine):
    def reader(scene, dice):
        scene.boost[:] = 10 * scene.has_flip + 20 * (scene.on_ground == 1) + scene.demolished + scene.goal[:, None]

    mine(reader)
    game = rocket(**SETTER)
    start(game, [0])
    assert game._arenas[0].scene.boost.tolist() == [[30, 30]]


def test_check_reports_what_replay_starts_leave_out_and_degrees_are_refused(tmp_path):
    car = [0, 1000, 17, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.5]
    rows = np.array([[0, 0, 93.15, *[0] * 6, *car]] * 4)
    rows[0, 0] = 9000
    np.save(file := tmp_path / "states.npy", rows)
    table = {"name": "rocket", "modes": ["1v0", "1v1"], "replays": {"x": str(file)}, "starts": {"x": 1e-9}}
    warnings = "\n".join(check_game(table, seconds=0.05).warnings)
    assert "25.0% of the states are skipped" in warnings and "no array for 1v1" in warnings
    rows[:, 9 + 4] = 90
    np.save(file, rows)
    assert "in radians" in check_game(table, seconds=0.05).problems[0]
