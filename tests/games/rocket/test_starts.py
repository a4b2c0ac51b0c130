from itertools import combinations

import numpy as np
import pytest

from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.starts.mix import StartMix
from sparring.games.rocket.state import Car
from tests.games.rocket.driving import advance, rocket, seen, start


def draw(cars=2, count=2000, **weights):
    return StartMix(GameSettings(starts={"kickoff": 0} | weights)).draw(np.arange(count), np.zeros(count, bool), cars)


@pytest.mark.parametrize("cars", [2, 4, 6])
@pytest.mark.parametrize("setter", ["kickoff", "random", "near_ball"])
def test_starts_are_legal(setter, cars):
    scene = draw(cars, **{setter: 1})
    bodies = [scene.ball[:, :3], *scene.cars[..., :3].swapaxes(0, 1)]
    for x, y, z in (np.abs(body).T for body in bodies):
        assert ((x < 3996) & (y < 5020) & (x + y < 7964) & (z < 1944)).all()
    assert scene.ball[:, 2].min() > 93
    assert scene.cars[..., 2].min() >= 17
    for a, b in combinations(bodies, 2):
        assert np.linalg.norm(a - b, axis=1).min() > 200
    forward, up = scene.cars[..., Car.FORWARD], scene.cars[..., Car.UP]
    np.testing.assert_allclose(np.linalg.norm([forward, up, np.cross(forward, up)], axis=-1), 1, atol=1e-5)
    assert np.linalg.norm(scene.cars[..., Car.VELOCITY], axis=-1).max() <= 2300.01
    assert 0 <= scene.cars[..., Car.BOOST].min() <= scene.cars[..., Car.BOOST].max() <= 100


def test_kickoffs_use_all_five_spots_evenly_even_from_small_seeds():
    scene = draw(kickoff=1)
    spots, counts = np.unique(scene.cars[:, 0, :2], axis=0, return_counts=True)
    assert spots.tolist() == [[-2048, -2560], [-256, -3840], [0, -4608], [256, -3840], [2048, -2560]]
    assert counts == pytest.approx([400] * 5, abs=60)


def test_the_drill_mostly_lines_cars_up_for_a_shot():
    scene = draw(near_ball=1)
    offset = scene.ball[:, None, :2] - scene.cars[..., :2]
    distance = np.linalg.norm(offset, axis=-1)
    assert 399 < distance.min() < distance.max() < 1501
    assert ((offset * scene.cars[..., 3:5]).sum(axis=-1) / distance).min() > 0.85
    assert ((offset[..., 1] * (1, -1) > 0).mean(axis=0) > 0.7).all()


def test_setters_mix_by_weight():
    assert (draw(kickoff=1, random=3).ball[:, 0] == 0).mean() == pytest.approx(0.25, abs=0.03)


def test_the_engine_takes_a_start_as_drawn_and_everything_stays_on_the_field():
    game = rocket(100, starts={"kickoff": 0, "random": 1})
    start(game, range(100))
    step, scene = game.poll(0), draw(count=100, random=1)
    np.testing.assert_allclose(seen(step)[:, 0, 52:55] * 2300, scene.cars[:, 0, :3], atol=0.01)
    np.testing.assert_allclose(seen(step)[:, 0, 55:61], scene.cars[:, 0, 3:9], atol=1e-5)
    for _ in range(45):
        step = advance(game, step)
        for position in (seen(step)[..., :3] * 2300, seen(step)[..., 52:55] * 2300):
            assert ((position > (-4100, -6000, 0)) & (position < (4100, 6000, 2050))).all()
