import numpy as np

from sparring.games.rocket.actions import LOOKUP_TABLE
from sparring.games.rocket.bindings import ActionTable, StateReader, load_meshes, read_balls, read_cars, rs


def test_the_struct_holds_what_the_attributes_give():
    load_meshes()
    arena, action_table, cars, balls = rs.Arena(rs.GameMode.SOCCAR), ActionTable(), [], []
    action_table.add(LOOKUP_TABLE)
    players = [arena.add_car(team) for team in (0, 1)]
    arena.reset_kickoff(1)
    arena.ball.set_state(rs.BallState(pos=rs.Vec(1, 2, 500), vel=rs.Vec(300, 400, 5), ang_vel=rs.Vec(1, 2, 3)))
    players[1].set_state(rs.CarState(pos=rs.Vec(0, 0, 17), vel=rs.Vec(2290, 0, 0), boost=100))
    for rows in [(19, 19)] * 5 + np.random.default_rng(0).integers(91, size=(300, 2)).tolist():
        for player, row in zip(players, rows, strict=True):
            player.set_controls(action_table.controls[row])
        arena.step(8)
        cars += [player.get_state() for player in players]
        balls.append(arena.ball.get_state())
    players[0].set_state(rs.CarState(has_double_jumped=True))
    players[0].demolish()
    cars.append(players[0].get_state())
    for reader, states in ((read_cars, cars), (read_balls, balls)):
        assert reader.is_direct
        assert np.ptp(reader(states), axis=0).all()  # every field has changed, so a wrong place would show
        assert np.array_equal(reader(states), reader.by_attribute(states))


def test_a_class_that_keeps_its_fields_elsewhere_is_read_by_attribute():
    class Plain:
        boost, on_ground = 33.0, True

    assert StateReader(Plain, ["boost", "on_ground"])([Plain()]).tolist() == [[33, 1]]
