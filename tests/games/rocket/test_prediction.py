import numpy as np
import pytest

from sparring.games.rocket.observations import BUILDERS
from sparring.games.rocket.observations.prediction import ball_after, observe
from tests.games.rocket.driving import advance, begun, staged

SORTED = 74  # the inputs that come first


@pytest.mark.parametrize(
    ("ball", "velocity", "tolerance"),
    [
        ((0, 0, 900), (500, -300, 600), 40),
        ((0, 0, 500), (0, 0, -200), 60),  # off the floor
        ((3000, 0, 1200), (1200, 0, 500), 330),  # off a wall, whose friction it leaves out
    ],
)
def test_the_ball_goes_about_where_the_engine_takes_it(stage, ball, velocity, tolerance):
    scene = staged(ball=ball, ball_velocity=velocity)
    (game, step), path = begun(stage, scene), []
    for _ in range(27):
        step = advance(game, step)
        path.append(game.state_of(0)[0].ball_position[0])
    np.testing.assert_allclose(ball_after(scene, np.arange(1, 28)[None] / 15)[0], path, atol=tolerance)


def test_a_car_that_will_pass_the_ball_sees_when_and_how_near():
    # Blue faces +y, so its right is -x. With no boost it is taken to keep its speed of 1400.
    scene = staged(ball=(-100, 700, 93.15), cars=((0, 0), (0, 3500)))
    scene.velocity[0, 0, 1] = 1400
    blue = observe(scene, 1)[0, 0]
    distance = np.linalg.norm([100, 700, 76.15])
    seconds = distance / 1400 + 0.6 * (1 - 700 / distance)
    assert blue[:SORTED].tolist() == BUILDERS["sorted"](scene, 1)[0, 0, :SORTED].tolist()
    assert blue[SORTED + 9 : SORTED + 12] == pytest.approx(np.tanh([0, 100 / 200, 76.15 / 200]), abs=1e-4)
    assert blue[SORTED + 12 : SORTED + 18][[0, 5]] == pytest.approx([seconds, 0.5], abs=1e-4)
    assert observe(scene, 1)[0, 1, -12] == blue[SORTED + 12]  # orange sees blue's time too


@pytest.mark.parametrize(("across", "threat"), [(0, np.exp(-1 / 3)), (893, np.exp(-1 / 3) / 2), (1400, 0)])
def test_a_ball_on_target_is_a_threat_to_that_goal(across, threat):
    threats = observe(staged(ball=(0, 4120, 93.15), ball_velocity=(across, 1000, 0)), 1)[
        0, :, SORTED + 24 : SORTED + 26
    ]
    np.testing.assert_allclose(threats, [[threat, 0], [0, threat]], atol=1e-3)


@pytest.mark.parametrize("padding", [1, 3])
def test_its_size_is_as_documented(padding):
    assert observe(staged(), padding).shape == (1, 2, 68 + 64 * padding)
