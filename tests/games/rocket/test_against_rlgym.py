"""The installed RLGym is the reference for observations, actions, stepping and the two default rewards."""

import subprocess
import sys

import numpy as np
import pytest
import RocketSim
from rlgym.rocket_league.action_parsers import LookupTableAction, RepeatAction
from rlgym.rocket_league.obs_builders import DefaultObs
from rlgym.rocket_league.reward_functions import GoalReward, TouchReward
from rlgym.rocket_league.sim import RocketSimEngine
from rlgym.rocket_league.state_mutators import FixedTeamSizeMutator, KickoffMutator

from sparring.core.game import NO_BOT
from sparring.games.rocket.actions import LOOKUP_TABLE
from sparring.games.rocket.state import BIG_PADS, PAD_PLACES, Car
from tests.games.rocket.driving import STRAIGHT_BOOST, advance, demolition, rocket, seen, staged, start, term


@pytest.fixture(scope="module")
def reader():
    return RocketSimEngine()


def rlgym_state(reader, game):
    """What RLGym's own engine reads from the arena in the game's first slot."""
    reader._arena = arena = game._arenas[0]._arenas[0]
    cars = sorted(arena.get_cars(), key=lambda car: car.id)
    reader._cars = dict(enumerate(cars))
    reader._agent_ids = {car.id: seat for seat, car in enumerate(cars)}
    reader._hitboxes = {car.id: 0 for car in cars}
    reader._touches = {car.id: 0 for car in cars}
    return reader._get_state()


def rlgym_observations(state, padding=None):
    return np.stack(list(DefaultObs(zero_padding=padding).build_obs(list(state.cars), state, {}).values()))


def test_the_action_table_is_rlgyms():
    np.testing.assert_array_equal(LOOKUP_TABLE, LookupTableAction.make_lookup_table())


@pytest.mark.parametrize(("size", "padding"), [(1, 0), (1, 3), (2, 0), (2, 4), (3, 0), (3, 4)])
def test_observations_are_rlgyms_throughout_play(reader, stage, size, padding):
    game = rocket(modes=[f"{size}v{size}"], padding=padding)
    scene = demolition(2 * size)
    scene.cars[0, 0, Car.BOOST] = 30
    scene.ball[0] = -1000, 0, 800, 900, 300, 0, 1, 2, 3
    stage(scene)
    start(game, [size])
    rng = np.random.default_rng(size)
    step = advance(game, game.poll(0), STRAIGHT_BOOST)
    history = []
    for count in range(250):
        np.testing.assert_allclose(
            seen(step)[0], rlgym_observations(rlgym_state(reader, game), padding or None), atol=1e-6
        )
        history.append(seen(step)[0])
        driving = count < 8 or count % 50 > 30
        step = advance(game, step, STRAIGHT_BOOST if driving else rng.integers(90, size=2 * size))
    varied = np.ptp(np.concatenate(history), axis=0) > 0
    assert varied[9:43].any(), "no pad was taken"
    assert varied[43:72].all(), "some jump, flip, boost or demolition input never changed"


@pytest.mark.parametrize(
    "scales",
    [
        {"pos_coef": [1 / 4096, 1 / 6000, 1 / 2044], "ang_vel_coef": 1 / 5.5},
        {"lin_vel_coef": [1e-3, 2e-3, 3e-3], "ang_vel_coef": [1, 2, 3], "ang_coef": 9, "pos_coef": 1e-4},
        {"pad_timer_coef": 0.25, "boost_coef": 1},
    ],
)
def test_input_scales_are_rlgyms_for_the_games_own_players_and_for_extra_views(reader, stage, scales):
    scene = staged(ball=(-1000, 500, 800), ball_velocity=(900, 300, 50), cars=[(-3584, 0), (1024, 0)])
    scene.ball_spin[:], scene.spin[:], scene.velocity[:] = (1, 2, 3), (1, -2, 3), (50, 60, 70)
    stage(scene)
    builder = DefaultObs(zero_padding=2, **{key: np.array(value) for key, value in scales.items()})
    own, host = rocket(padding=2, **scales), rocket()
    start(own, [0])
    start(host, [0], views=host.add_view({"padding": 2, **scales})[0])
    for game, view in ((own, "default"), (host, "guest0")):
        game.send(game.poll(0).matches, {view: {"controls": np.full((1, 2), STRAIGHT_BOOST)}})
        ours, state = game.poll(0).observations[view]["state"][0], rlgym_state(reader, game)
        assert state.boost_pad_timers.any()
        np.testing.assert_allclose(ours, list(builder.build_obs([0, 1], state, {}).values()), rtol=1e-5, atol=1e-6)


def test_a_lone_car_sees_what_it_would_in_rlgym(reader):
    game = rocket(modes=["1v0"], padding=2, starts={"kickoff": 0, "random": 1})
    start(game, [0])
    step = advance(game, game.poll(0))
    np.testing.assert_allclose(seen(step)[0], rlgym_observations(rlgym_state(reader, game), 2), atol=1e-6)


def test_the_pads_are_the_engines(reader):
    pads = reader._arena.get_boost_pads()
    np.testing.assert_allclose(PAD_PLACES, [pad.get_pos().as_numpy() for pad in pads], atol=2)
    assert tuple(np.flatnonzero([pad.is_big for pad in pads])) == BIG_PADS


def test_pad_timers_are_rlgyms_until_the_pads_return(reader, stage):
    game = rocket()
    stage(staged(cars=[(-3584, 0), (1024, 0)]))  # a big pad and a small one
    start(game, [0])
    step = game.poll(0)
    for _ in range(160):
        step = advance(game, step)
        np.testing.assert_allclose(seen(step)[0, 0, 9:43], rlgym_state(reader, game).boost_pad_timers / 10, atol=1e-7)
    assert seen(step)[0, 0, 9 + 15] == 0  # the tank is full, so the big pad stays
    assert seen(step)[0, 0, 9 + 17] > 0  # the small one has been taken again


def rlgym_match(scene, delay):
    engine = RocketSimEngine(rlbot_delay=bool(delay))
    state = engine.create_base_state()
    state.config.boost_consumption = (100 / 3) / 33.3  # RLGym rounds the engine's rate down
    FixedTeamSizeMutator(1, 1).apply(state, {})
    KickoffMutator().apply(state, {})
    state.ball.position, state.ball.linear_velocity = scene.ball[0, :3], scene.ball[0, 3:6]
    for car, ours in zip(state.cars.values(), scene.cars[0], strict=True):
        car.physics.position = ours[Car.POSITION]
        car.physics.rotation_mtx = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], np.float32).T
        car.boost_amount = ours[Car.BOOST]
    return engine, engine.set_state(state, {})


@pytest.mark.parametrize(("tick_skip", "delay"), [(8, 1), (8, 0), (4, 1)])
def test_a_match_unfolds_as_in_rlgym(stage, tick_skip, delay):
    """Blue drives the ball into the goal while orange plays at random."""
    scene = staged(ball=(0, 2500, 93.15), cars=[(0, 0), (-1500, -1500)])
    scene.cars[..., Car.BOOST] = 100
    engine, state = rlgym_match(scene, delay)
    agents, parser = list(state.cars), RepeatAction(LookupTableAction(), repeats=tick_skip)
    game = rocket(tick_skip=tick_skip, action_delay=delay)
    stage(scene)
    start(game, [0])
    step, rng, touches = game.poll(0), np.random.default_rng(0), 0
    np.testing.assert_allclose(seen(step)[0], rlgym_observations(state), atol=1e-6)
    while not step.status[0]:
        actions = np.array([STRAIGHT_BOOST, rng.integers(90)])
        step = advance(game, step, actions)
        state = engine.step(parser.parse_actions(dict(zip(agents, actions[:, None], strict=True)), state, {}), {})
        np.testing.assert_allclose(seen(step)[0], rlgym_observations(state), atol=1e-6)
        for name, reward in (("goal", GoalReward()), ("touch", TouchReward())):
            assert term(game, step, name)[0].tolist() == list(reward.get_rewards(agents, state, {}, {}, {}).values())
        touches += term(game, step, "touch").sum()
    assert state.goal_scored
    assert touches > 0


def test_the_coarse_grid_leaves_the_engines_default_physics_unchanged():
    def history(config):
        game = rocket(24, starts={"kickoff": 0, "random": 2, "near_ball": 1})
        if config:
            game._arenas[0]._config = config
        start(game, range(24), bots=[0, NO_BOT])
        steps, rng = [game.poll(0)], np.random.default_rng(0)
        for _ in range(90):
            steps.append(advance(game, steps[-1], rng.integers(90, size=steps[-1].acting.shape)))
        return np.concatenate([seen(step) for step in steps])

    np.testing.assert_array_equal(history(None), history(RocketSim.ArenaConfig()))


OURS = "from tests.games.rocket.driving import *; game = rocket(); start(game, [0]); advance(game, game.poll(0))"
THEIRS = "from rlgym.rocket_league.sim import RocketSimEngine; RocketSimEngine()"
NOT_IMPORTED = "import sys; assert 'rlgym' not in sys.modules"


@pytest.mark.parametrize("lines", [(OURS, NOT_IMPORTED, THEIRS), (THEIRS, OURS)], ids=["ours first", "rlgym first"])
def test_either_may_load_the_meshes_first_and_stdout_stays_clean(lines, pytestconfig):
    command = [sys.executable, "-c", "\n".join(lines)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
