import itertools
from contextlib import closing

import numpy as np
import pytest

from sparring.core.game import NO_BOT
from sparring.games.starcraft.battles import NOBODY, UNIT_STATE, Scenario
from sparring.games.starcraft.drawing import SceneBuilder
from tests.games.drawing import lines_in, of_seat, seats_in
from tests.games.starcraft.driving import next_step, send, simulator, starcraft, start


def test_units_have_their_place_health_and_target():
    scenario = Scenario.parse("2m_vs_1z")
    snapshot = np.zeros(3, UNIT_STATE)
    snapshot["kind"], snapshot["team"], snapshot["target"] = scenario.kinds, scenario.teams, [2, NOBODY, NOBODY]
    snapshot["x"], snapshot["y"] = [700, 0, 700], [1100, 0, 1000]
    snapshot["health"], snapshot["shield"], snapshot["cooldown"] = [10, 0, 100], [0, 0, 20], [14, 0, 0]
    scenes, earlier = SceneBuilder(scenario, 7), snapshot.copy()
    earlier["x"][1], earlier["y"][1], earlier["health"][1] = 720, 1120, 5
    scenes.sketch(earlier, 0)
    sketch = scenes.sketch(snapshot, 2.5)
    marine, zealot = of_seat(sketch, 0), of_seat(sketch, 2)
    assert seats_in(sketch) == [0, 2]
    assert (marine.x, marine.y, marine.label, marine.bar, marine.colour) == (700, -1100, "1", 10 / 40, 0)
    assert (zealot.bar, zealot.colour) == (120 / 160, 1)
    *crosses, shot = lines_in(sketch)
    assert np.mean(crosses, (0, 1)) == pytest.approx([720, -1120])  # where the dead marine was last seen
    assert shot == [(700, -1100), (700, -1000)] and sketch.shapes[2].width  # it has just fired
    assert sketch.caption == "Red: 1 marine · Blue: 1 zealot"


def test_a_move_goes_the_way_that_its_name_says_for_both_teams():
    game = starcraft(scenario="1m_vs_1d")
    start(game, [0])
    step, before = next_step(game), game.scene(0)
    assert game.name_choices(0, 0, "order", [0, 3, 9]) == ["stop", "move down", "attack dragoon 1"]
    assert game.name_choices(0, 1, "order", [0, 3, 9]) == ["stop", "move up", "attack marine 1"]
    send(game, step, 3)
    next_step(game)
    after = game.scene(0)
    assert of_seat(after, 0).y < of_seat(before, 0).y - 10 and of_seat(after, 1).y > of_seat(before, 1).y + 10
    assert after.seconds == 7 / 24


def test_a_server_shows_the_same_scenes_as_the_arrays():
    def scenes(game):
        start(game, [5], (NO_BOT, 0))
        sketches = []
        while not (step := next_step(game)).status[0]:
            sketches.append(game.scene(0))
            send(game, step, 0)
        return [*sketches, game.scene(0)]

    with simulator(seeds=itertools.repeat(5)) as (address, _), closing(starcraft(servers=[address])) as served:
        ours, theirs = scenes(starcraft()), scenes(served)
    assert ours == theirs and "nobody left" in ours[-1].caption
