import math
from contextlib import closing

import pytest

from sparring.games.dota.drawing import STAGE, name_choices, sketch_of
from sparring.games.dota.observation import BUILDERS
from sparring.games.dota.simulator.constants import MELEE
from sparring.games.dota.simulator.server import SimulatorService
from tests.games.dota.driving import AGENT, FIRST, SCRIPTED, new_game, play_out, served, setups
from tests.games.dota.test_simulator import Scene
from tests.games.drawing import lines_in, of_seat, seats_in

CENTRE = (-500, -398)  # half way between the towers


def test_the_lane_lies_from_left_to_right_with_its_units_health_and_attacks():
    state = Scene()
    state.put(0, -100, -100, CENTRE)
    creep = state.creep(MELEE, 1, 100, 100, health=275, origin=CENTRE)
    state.attack(creep, 1)
    world = state.engine.observe(FIRST)
    sketch = sketch_of(world)
    radiant, dire = of_seat(sketch, 0), of_seat(sketch, 1)
    assert (radiant.x, radiant.y, radiant.angle, radiant.bar) == pytest.approx((-100 * math.sqrt(2), 0, 0, 1), abs=0.01)
    assert not dire.filled and STAGE.bounds[2] - 300 < dire.x < STAGE.bounds[2]  # it is still at its base
    (half_dead,) = [shape for shape in sketch.shapes if getattr(shape, "bar", None) == 0.5]
    assert (half_dead.colour, half_dead.x) == (1, pytest.approx(141, abs=12))  # it has had a tick to walk
    assert lines_in(sketch) == [[(radiant.x, radiant.y), (half_dead.x, half_dead.y)]]
    assert sketch.seconds == pytest.approx(90 + 16 / 30)
    assert name_choices(world.pick(FIRST), BUILDERS["relative"].layout, 1, "target", [8, 15]) == [
        "enemy creep at 275",
        "enemy tower at 1600",
    ]


def test_a_dead_hero_is_gone():
    state = Scene()
    state.dire.alive, state.heroes[1].deaths = False, 1
    sketch = sketch_of(state.engine.observe(FIRST))
    assert seats_in(sketch) == [0] and sketch.caption.endswith("Dire: dead, last hits 0, deaths 1")


def test_moves_are_named_by_the_map_whichever_way_a_seat_sees_it():
    game = new_game()
    next(play_out(game, setups()))
    assert [game.name_choices(0, seat, "x", [0, 4, 5]) for seat in range(2)] == [
        ["275 west", "0", "69 east"],
        ["275 east", "0", "69 west"],
    ]


def test_a_service_shows_the_same_scenes_as_the_arrays():
    def scenes(game):
        return [game.scene(0) for _ in play_out(game, setups((SCRIPTED, AGENT), [5]))]

    settings = {"wait_until_s": 20, "time_limit_s": 25}
    with served(SimulatorService(lambda: 5), **settings) as remote, closing(new_game(**settings)) as direct:
        ours, theirs = scenes(direct), scenes(remote)
    assert ours == theirs and lines_in(ours[-1])
