import numpy as np
import pytest

import sparring
from sparring.core.spec import DEFAULT
from sparring.games.rocket.actions import LOOKUP_TABLE, action_for
from sparring.games.rocket.masking import ActionMasks
from sparring.games.rocket.mirroring import mirrored_view
from sparring.games.rocket.state import BIG_PADS, PAD_PLACES, Car
from tests.driving import train_inline
from tests.games.rocket.driving import IDLE, STRAIGHT_BOOST, advance, begun, rocket, seen, staged, start

MASKS = ActionMasks(LOOKUP_TABLE)
RIGHT = action_for(throttle=1, steer=1, yaw=1)


def car_that(*, flies=False, flipped=False, boost=0):
    scene = staged()
    scene.boost[:], scene.cars[..., Car.HAS_FLIPPED] = boost, flipped
    if flies:
        scene.on_ground[:], scene.position[..., 2] = 0, 500
    return scene


@pytest.mark.parametrize(
    ("situation", "count"),
    [
        ({}, 3 * 3 * 2 + 1),  # throttle, steer and handbrake; a jump
        ({"boost": 50}, 4 * 3 * 2 + 2),  # boost is a fourth throttle, and may go with the jump
        ({"flies": True, "flipped": True}, 3 * 3 * 3),  # pitch, yaw and roll
        ({"flies": True}, 27 + 3 * 3),  # and a flip each way, or a second jump
        ({"flies": True, "boost": 50}, 2 * 36),
    ],
)
def test_one_action_is_left_for_each_thing_that_a_car_can_do(situation, count):
    assert MASKS.masks(car_that(**situation))[0, 0].sum() == count


@pytest.mark.parametrize("situation", [{}, {"boost": 50}, {"flies": True}, {"flies": True, "boost": 50}])
def test_in_the_engine_a_masked_action_does_what_the_allowed_one_does(stage, situation):
    def motion_after(rows):  # [90, 9]
        scene = car_that(**situation)[np.zeros(90, int)]
        scene.velocity[..., 1] = 500
        stage(scene)
        game = rocket(90, action_delay=0)
        start(game, range(90))
        advance(game, game.poll(0), rows[:, None])
        return np.array([game.state_of(match)[0].cars[0, 0, Car.VELOCITY.start : Car.SPIN.stop] for match in range(90)])

    rows = np.arange(90)
    allowed = MASKS.allowed(rows[:, None], car_that(**situation))[:, 0]
    errors = np.abs(motion_after(rows) - motion_after(allowed))
    takes_off = (LOOKUP_TABLE[:, 5] > 0) & ("flies" not in situation)  # it may already turn within that step
    assert errors[~takes_off, :3].max() < 10 and errors[~takes_off, 3:].max() < 0.05  # throttle nudges a flying car


def test_mirroring_swaps_left_and_right_only_where_the_ball_asks_for_it():
    scene = staged(ball=(-500, 700, 100), ball_velocity=(1, 2, 3))[np.zeros(2, int)]
    scene.ball[1, 1], scene.spin[:], scene.controls[:], scene.pads[:, BIG_PADS[0]] = -700, (4, 5, 6), 1, 9
    view = mirrored_view(scene)
    assert view.ball[0, :6].tolist() == [500, 700, 100, -1, 2, 3]
    assert (view.position[0, 0].tolist(), view.spin[0, 0].tolist()) == ([3000, -3000, 17], [4, -5, -6])
    assert view.controls[0, 0].tolist() == [1, -1, 1, -1, -1, 1, 1, 1]
    assert PAD_PLACES[view.pads.argmax(1), :2].tolist() == [[3072, -4096], [-3072, -4096]]
    assert all(np.array_equal(array[1], vars(scene)[name][1]) for name, array in vars(view).items())


def test_a_match_and_its_mirror_image_look_and_play_the_same(stage):
    def played(side):
        scene = staged(ball=(side * 900, 700, 93.15), cars=((side * 300, -2000), (side * -1000, 2500)))
        scene.boost[:] = 50
        game, step = begun(stage, scene, observation="relative", mirror_view=True)
        for action in [STRAIGHT_BOOST] * 3 + [RIGHT] * 5 + [action_for(jump=1), action_for(roll=1, pitch=1)]:
            step = advance(game, step, action)
        return seen(step), game.state_of(0)[0].position[0, 0, 0], game.name_choices(0, 0, "controls", [RIGHT])

    (first, x, name), (second, other_x, other_name) = played(1), played(-1)
    assert first == pytest.approx(second, abs=0.02) and x == pytest.approx(-other_x, abs=2) and abs(x - 300) > 10
    assert (name, other_name) == (["drive + right"], ["drive + left"])


def test_a_person_and_the_guiding_bot_steer_the_same_way_in_a_mirrored_match(stage):
    def controls(choose, **settings):
        game, step = begun(stage, staged(ball=(-900, 700, 93.15)), **settings)
        assert all(mask[0, 0, choose(game)] for mask in step.masks[DEFAULT].values())
        advance(game, step, [choose(game), IDLE])
        return game.state_of(0)[0].controls[0, 0].tolist()

    for choose in (
        lambda game: game.action_for_keys(0, 0, {"KeyW", "KeyD"})["controls"],
        lambda game: game.advise(np.array([0]), np.ones((1, 2), bool))[DEFAULT]["controls"][0, 0],
    ):
        plain = controls(choose)
        assert plain[1] != 0 and controls(choose, mirror_view=True, mask_actions=True) == plain


def test_a_bot_without_masks_starts_a_run_that_has_them_and_meets_it(tmp_path):
    earlier = train_inline("rocket", tmp_path / "a", 300, {"game.mask_actions": False, "game.mirror_view": False})
    later = train_inline("rocket", tmp_path / "b", 300, {"game.mask_actions": True}, init=earlier.run)
    for pair in ((earlier.run, later.run), (later.run, "random")):
        assert sparring.match(*pair, matches=2, settings={"game.match_s": 2}).draws == 2
