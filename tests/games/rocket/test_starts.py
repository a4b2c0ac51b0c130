from itertools import combinations

import numpy as np
import pytest

from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.starts.basic import mirror
from sparring.games.rocket.starts.legality import faults
from sparring.games.rocket.starts.mix import StartMix
from sparring.games.rocket.state import Car, Scene
from tests.games.rocket.driving import STRAIGHT_BOOST, advance, play_out, rocket, seen, staged, start

DRILLS = ["goalie", "wall", "wall_carry", "pop_up", "hoops"]


def draw(cars=2, count=2000, **weights):
    return StartMix(GameSettings(starts={"kickoff": 0} | weights)).draw(np.arange(count), np.zeros(count, bool), cars)


@pytest.mark.parametrize("cars", [1, 2, 4, 6])
@pytest.mark.parametrize("setter", ["kickoff", "uneven_kickoff", "random", "near_ball"])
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


def test_in_an_uneven_kickoff_either_team_may_be_well_ahead():
    scene = draw(uneven_kickoff=1)
    blue, orange = np.linalg.norm(scene.position[..., :2], axis=-1).T
    assert not scene.ball[:, :2].any() and (scene.position[..., 1] * scene.attack < 0).all()
    assert 0.15 < (blue < orange - 800).mean() == pytest.approx((orange < blue - 800).mean(), abs=0.04)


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


def hitbox_points(scene):  # [M, C, 125, 3], filling each Octane's box
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 3), axis=-1).reshape(-1, 3)
    local = grid * (60.25, 43.35, 19.33) + (13.88, 0, 20.75)
    return scene.position[:, :, None] + local @ axes_of_cars(scene)


def axes_of_cars(scene):
    return np.stack([scene.forward, np.cross(scene.up, scene.forward), scene.up], axis=2)


@pytest.mark.parametrize("cars", [1, 2, 4, 6])
@pytest.mark.parametrize("setter", DRILLS)
def test_drills_are_inside_the_field_with_no_overlap(setter, cars):
    scene = draw(cars, count=400, **{setter: 1})
    points = hitbox_points(scene)
    for body, radius in ((points, 0), (scene.ball_position, 91.25)):
        x, y, z = np.abs(body[..., 0]), np.abs(body[..., 1]), body[..., 2]
        assert ((x < 4096 - radius) & (y < 5120 - radius) & (z > radius) & (z < 2044 - radius)).all()
        assert (x + y < 8064 - radius * 2**0.5).all()
    assert np.linalg.norm(points - scene.ball_position[:, None, None], axis=-1).min() > 88
    for a, b in combinations(range(cars), 2):
        local = (points[:, a] - scene.position[:, b, None]) @ axes_of_cars(scene)[:, b].swapaxes(1, 2)
        assert not (np.abs(local - (13.88, 0, 20.75)) < (57, 40, 16)).all(axis=-1).any()
    assert scene.on_ground.all()


@pytest.mark.parametrize("setter", DRILLS)
def test_the_engine_finds_nothing_to_push_apart_in_a_drill(setter):
    game = rocket(30, modes=["3v3"], starts={"kickoff": 0, setter: 1}, tick_skip=2)
    start(game, range(30))
    scene = game._arenas[0].scene
    first = scene[np.arange(30)]
    advance(game, game.poll(0))
    assert np.abs(scene.velocity - first.velocity).max() < 80
    assert np.abs(scene.ball_velocity - first.ball_velocity).max() < 80
    assert scene.on_ground.all()


def outcomes(setter, steps, action):
    """The ball's greatest height in each of 40 matches, and who scored."""
    game = rocket(40, starts={"kickoff": 0, setter: 1})
    start(game, range(40))
    step, scene = game.poll(0), game._arenas[0].scene
    heights = first = scene.ball[:, 2].copy()
    for _ in range(steps):
        step = advance(game, step, action)
        heights = np.maximum(heights, scene.ball[:, 2])
    return first, heights, scene


def test_an_idle_goalie_concedes_most_shots_at_either_end():
    goals = outcomes("goalie", 90, 8)[2].goal
    assert min((goals > 0).sum(), (goals < 0).sum()) >= 8
    assert np.count_nonzero(goals) >= 26


@pytest.mark.parametrize("setter", ["wall", "wall_carry", "pop_up"])
def test_the_ball_goes_up_if_cars_just_drive_on(setter):
    assert (outcomes(setter, 22, 16)[1] > 300).mean() > 0.8


def test_the_still_ball_of_hoops_falls():
    first, _, scene = outcomes("hoops", 15, 8)
    assert first.min() > 643
    assert first - scene.ball[:, 2] == pytest.approx([325] * 40, abs=10)  # 650 / 2 in the first second


def test_a_mirrored_start_unfolds_as_the_mirror_image(stage):
    scene = staged(ball=(1000, 2000, 100), ball_velocity=(500, 200, -300), cars=[(300, -1000), (-2000, 500)])
    scene.ball_spin[:], scene.spin[:] = (1, 2, 3), (3, -1, 2)
    scene.position[..., 2], scene.velocity[:] = (900, 1200), (100, 200, 300)
    scene.forward[:], scene.up[:], scene.on_ground[:] = (0.6, 0, 0.8), (-0.64, 0.6, 0.48), 0
    copies = scene[np.zeros(24, int)]
    mirror(copies, BatchedRng(np.arange(24)))
    signs = np.sign(copies.ball_position)
    assert len(np.unique(signs, axis=0)) == 4
    game = rocket(24)
    stage(copies)
    start(game, range(24))
    step = game.poll(0)
    for _ in range(8):
        step = advance(game, step)
    last, plain = game._arenas[0].scene, (signs > 0).all(axis=1).argmax()
    np.testing.assert_allclose(last.ball_position * signs, last.ball_position[[plain] * 24], atol=0.1)
    cars = np.where(signs[:, 1, None, None] < 0, last.cars[:, ::-1], last.cars)[..., :12] * np.tile(signs, 4)[:, None]
    np.testing.assert_allclose(cars, cars[[plain] * 24], atol=0.1)


def test_mirroring_shuffles_within_teams_and_leaves_rated_matches_alone():
    scene = Scene.zeros(200, 6)
    scene.boost[:] = range(6)
    mirror(scene, BatchedRng(np.arange(200)))
    assert {tuple(sorted(blue)) for blue in scene.boost[:, :3].tolist()} == {(0, 1, 2), (3, 4, 5)}
    assert set(scene.boost[:, 0]) == set(range(6))
    seeds, rated = np.arange(50), np.arange(50) < 25
    plain, mirrored = (StartMix(GameSettings(mirror=on)).draw(seeds, rated, 2) for on in (False, True))
    assert set(rated[(plain.cars != mirrored.cars).any(axis=(1, 2))]) == {False}


def test_infinite_boost_has_its_odds_and_never_comes_in_a_rated_match():
    mix = StartMix(GameSettings(infinite_boost=0.2))
    endless = mix.draw(np.arange(4000), np.arange(4000) >= 3000, 4).boost == 200
    assert (endless.any(axis=1) == endless.all(axis=1)).all()
    assert (endless[:3000].mean(), endless[3000:].any()) == (pytest.approx(0.2, abs=0.025), False)


def test_infinite_boost_lasts_one_match_and_reads_2():
    game, ends = rocket(infinite_boost=1, time_limit_s=1.4, match_s=1.4), []
    for rated in (False, True):
        start(game, [0], rated=rated)
        ends.append(seen(play_out(game, STRAIGHT_BOOST)[-1])[0, 0])
    speeds = [np.linalg.norm(end[61:64]) for end in ends]
    assert [end[67] for end in ends] == [2, pytest.approx(0.05, abs=0.06)]
    assert speeds[0] > speeds[1] + 0.01


@pytest.mark.parametrize(
    ("part", "value", "fault"),
    [
        ("ball_position", (0, 5200, 100), None),  # on the line
        ("ball_position", (0, 5300, 100), "in a goal"),
        ("ball_position", (2000, 5100, 500), "ball is outside"),
        ("ball_position", (4000, 0, 95), "ball is outside"),  # in the ramp
        ("ball_position", (-3000, -3000, 150), None),  # on the roof
        ("ball_position", (-3000, -3000, 140), "overlaps the ball"),
        ("ball_velocity", (0, 7000, 0), "beyond the game's limit"),
        ("ball_spin", (np.nan, 0, 0), "not finite"),
        ("position", [(0, -5800, 17), (88, -5800, 17)], None),  # side by side in the net
        ("position", [(0, -5800, 17), (80, -5800, 17)], "two cars overlap"),
        ("position", [(3900, 4500, 500), (0, 900, 17)], "car is outside"),
        ("forward", (0, 0, 1), "right angles"),
        ("boost", 101, "above full"),
    ],
)
def test_what_is_legal(part, value, fault):
    scene = staged()
    getattr(scene, part)[:] = value
    found = [name for name, matches in faults(scene).items() if matches[0]]
    assert (fault in found[0]) if fault else not found
