"""Short ways to start and step the game in tests."""

import numpy as np

from sparring.core.game import NO_BOT, Setups
from sparring.core.spec import DEFAULT
from sparring.games.registry import make_game
from sparring.games.rocket.state import Car, Scene

IDLE, STRAIGHT_BOOST = 8, 18


def rocket(slots=1, **settings):
    return make_game({"name": "rocket", **settings}, slots)


def start(game, seeds, *, slots=None, mode=0, bots=NO_BOT, rated=False, views=None):
    count = len(seeds)
    setups = Setups(
        mode=np.broadcast_to(mode, count),
        seed=np.array(seeds),
        bots=np.broadcast_to(bots, (count, game.spec.seats)),
        rated=np.broadcast_to(rated, count),
        views=None if views is None else np.broadcast_to(views, (count, game.spec.seats)),
    )
    game.start(np.arange(count) if slots is None else np.array(slots), setups)


def advance(game, step, actions=IDLE):
    """Send `actions`, which broadcast to [M, S], to the matches of `step` that are running, and poll."""
    running = step.status == 0
    controls = np.broadcast_to(actions, step.acting.shape)[running]
    game.send(step.matches[running], {DEFAULT: {"controls": controls}})
    return game.poll(0)


def play_out(game, actions=IDLE):
    """Every step of the one match that has been started. Its arrays are not reused, so they can be kept."""
    steps = [game.poll(0)]
    while not steps[-1].status[0]:
        steps.append(advance(game, steps[-1], actions))
    return steps


def seen(step):
    return step.observations[DEFAULT]["state"]


def term(game, step, name):
    return step.rewards[..., list(game.spec.rewards).index(name)]


def staged(ball=(0, 0, 93.15), ball_velocity=(0, 0, 0), cars=((-3000, -3000), (3000, 3000))):
    """One scene with its cars at rest on the floor, facing +y."""
    scene = Scene.zeros(1, len(cars))
    scene.ball[0, :6] = *ball, *ball_velocity
    scene.cars[0, :, :2] = cars
    scene.cars[..., 2] = 17
    scene.cars[..., Car.FORWARD] = 0, 1, 0
    scene.cars[..., Car.UP] = 0, 0, 1
    scene.cars[..., Car.ON_GROUND] = 1
    return scene


def demolition(cars=2):
    """The first blue car is about to hit the first orange one at full speed."""
    places = [(-3000 + 500 * seat, -3500) for seat in range(cars)]
    places[0], places[cars // 2] = (2000, -1000), (2000, -300)
    scene = staged(cars=places)
    scene.cars[0, 0, Car.VELOCITY] = 0, 2300, 0
    scene.cars[0, 0, Car.BOOST] = 100
    return scene


def begun(stage, scene, **settings):
    stage(scene)
    game = rocket(**settings)
    start(game, [0])
    return game, game.poll(0)
