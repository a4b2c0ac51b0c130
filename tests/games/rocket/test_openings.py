import numpy as np
import pytest

from sparring.core.game import VariesOpenings
from sparring.games.rocket.starts.legality import is_legal
from tests.games.rocket.driving import rocket, start


def openings(game, seeds, *, rated=True):
    start(game, seeds, rated=rated)
    return game._arenas[0].scene[np.arange(len(seeds))]


def varied(game, seeds):
    game.vary_openings(np.arange(len(seeds)), 0)
    return openings(game, seeds)


@pytest.mark.parametrize("size", [1, 3])
def test_varied_kickoffs_are_legal_all_different_and_the_same_for_both_teams(size):
    game = rocket(40, modes=[f"{size}v{size}"])
    assert isinstance(game, VariesOpenings)
    scene = varied(game, range(40))
    assert is_legal(scene).all() and not scene.ball[:, :2].any()
    assert len(np.unique(scene.position[:, 0].round(), axis=0)) == 40
    for vectors in (scene.position, scene.forward):
        np.testing.assert_allclose(vectors[:, size:], vectors[:, :size] * (-1, -1, 1), atol=1e-3)
    np.testing.assert_allclose(scene.boost, 100 / 3, rtol=1e-6)


def test_an_opening_depends_on_its_seed_alone_and_holds_for_one_rated_match():
    game = rocket(3)
    plain = openings(game, [7]).cars
    game.vary_openings(np.array([0]), 5)
    np.testing.assert_array_equal(openings(game, [7], rated=False).cars, plain)
    first = openings(game, [7]).cars
    assert not np.allclose(first, plain)
    np.testing.assert_array_equal(openings(game, [7]).cars, plain)
    np.testing.assert_array_equal(varied(game, [1, 2, 7]).cars[2:], first)
