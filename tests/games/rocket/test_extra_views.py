import numpy as np
import pytest

from sparring.core.errors import GameError
from sparring.core.game import OWN_VIEW, SupportsExtraViews
from sparring.core.spec import DEFAULT, Entities, Vector
from sparring.games.rocket.importers import nexto
from sparring.games.rocket.importers.views import model_view
from tests.games.rocket.driving import IDLE, STRAIGHT_BOOST, advance, play_out, rocket, seen, staged, start

FAR_APART = [(-2500, -3000), (2500, -3000)]


def test_a_player_who_sees_and_acts_alike_needs_no_extra_view():
    game = rocket(modes=["1v1", "2v2"])
    assert isinstance(game, SupportsExtraViews)
    table = {"name": "rocket", "modes": ["1v1"], "padding": 2, "time_limit_s": 3, "record": {"folder": "/"}, "new": 1}
    assert game.add_view(table) == (OWN_VIEW, game.spec.views[DEFAULT])


def test_players_with_one_view_share_a_number():
    game = rocket(tick_skip=4)
    assert (nexto.VIEW["tick_skip"], nexto.VIEW["action_delay"]) == (8, 7)  # as in its own bot
    number, view = game.add_view(nexto.VIEW)
    assert view.observations == {"query": Vector(32, normalise=False), "entities": Entities(41, 24, normalise=False)}
    assert [number, game.add_view({})[0], game.add_view(nexto.VIEW | {"match_s": 5})[0]] == [0, 1, 0]


def test_a_player_that_cannot_be_seated_is_told_why():
    with pytest.raises(GameError, match="did you mean nexto"):
        rocket().add_view({"observation": "nexta"})


@pytest.mark.parametrize("host_skip", [4, 5, 12])
@pytest.mark.parametrize(("tick_skip", "delay"), [(8, 7), (8, 1), (8, 0), (8, 4), (8, 8), (4, 3), (12, 5)])
def test_a_player_with_its_own_view_drives_exactly_as_in_its_own_game(stage, tick_skip, delay, host_skip):
    table = {"observation": "rlgym-v1", "tick_skip": tick_skip, "action_delay": delay}
    choices = np.random.default_rng(0).integers(90, size=25)
    stage(staged(cars=FAR_APART))

    home = rocket(**table)
    start(home, [0])
    step, at_home = home.poll(0), []
    for choice in choices:
        at_home.append(seen(step)[0, 1])
        step = advance(home, step, [IDLE, choice])

    host = rocket(observation="relative", tick_skip=host_skip)
    start(host, [0], views=[OWN_VIEW, host.add_view(table)[0]])
    step, away = host.poll(0), []
    for tick in (tick for tick in range(len(choices) * tick_skip) if tick % host_skip == 0 or tick % tick_skip == 0):
        assert step.acting[0].tolist() == [tick % host_skip == 0, tick % tick_skip == 0]
        actions = {DEFAULT: {"controls": np.array([[IDLE, -1]])}}
        if step.acting[0, 1]:
            actions["guest0"] = {"controls": np.array([[-1, choices[len(away)]]])}
            away.append(step.observations["guest0"]["state"][0, 1])
        host.send(step.matches, actions)
        step = host.poll(0)
    np.testing.assert_array_equal(away, at_home)


@pytest.mark.parametrize("keys", [{"tick_skip": 4}, {"tick_skip": 12, "action_delay": 11}, {"action_delay": 0}])
def test_the_scripted_bot_drives_the_same_in_any_game(keys):
    places = []
    for game in (rocket(match_s=2), rocket(match_s=2, actions="ground", **keys)):
        start(game, [3], bots=0, rated=True)
        play_out(game)
        places.append(game.state_of(0)[0].position)
    np.testing.assert_array_equal(*places)


def test_a_step_that_is_played_in_parts_pays_once_and_as_if_it_were_whole(stage):
    stage(staged(ball=(0, 4000, 93.15), cars=[(0, 3000), (2500, -3000)]))
    paid = []
    for is_extra in (False, True):
        game = rocket(tick_skip=12)
        start(game, [0], views=[OWN_VIEW, game.add_view({"tick_skip": 5})[0] if is_extra else OWN_VIEW])
        step, sent, rewards = game.poll(0), {"controls": np.array([[STRAIGHT_BOOST, IDLE]])}, []
        while not step.status[0]:
            game.send(step.matches, {DEFAULT: sent, "guest0": sent})
            step = game.poll(0)
            if step.acting[0, 0] or step.status[0]:
                rewards.append(step.rewards[0, 0])
            else:
                assert not step.rewards.any()
        paid.append(dict(zip(game.spec.rewards, np.transpose(rewards).tolist(), strict=True)))
    assert paid[0] == paid[1]
    assert sum(paid[1]["goal"]) == 1 and sum(paid[1]["touch"]) >= 1


def test_an_extra_views_delay_does_not_change_the_hosts(stage):
    stage(staged(cars=FAR_APART))
    speeds = []
    for is_extra in (False, True):
        game = rocket()
        start(game, [0], views=[OWN_VIEW, game.add_view({"action_delay": 7})[0] if is_extra else OWN_VIEW])
        sent = {"controls": np.full((1, 2), STRAIGHT_BOOST)}
        game.send(game.poll(0).matches, {DEFAULT: sent, "guest0": sent})
        speeds.append(seen(game.poll(0))[0, 0, [62, 82]])
    assert speeds[0][0] == speeds[1][0] == pytest.approx(speeds[0][1])
    assert speeds[1][1] < speeds[1][0] / 4  # one tick of throttle, not seven


def test_a_view_with_room_for_fewer_cars_sees_the_nearest(stage):
    places = [(0, -3000), (2000, 2000), (2300, 2300), (0, 3000)]
    game = rocket(modes=["2v2"])
    number, view = game.add_view({"modes": ["1v1"]})
    stage(staged(cars=places))
    start(game, [0], views=[OWN_VIEW, OWN_VIEW, number, number])
    extra = game.poll(0).observations["guest0"]["state"][0]
    assert view.observations["state"].size == 92
    assert extra[2, [52, 53, 72, 73]] * -2300 == pytest.approx([2300, 2300, 2000, 2000])
    assert extra[3, [52, 53, 72, 73]] * -2300 == pytest.approx([0, 3000, 2000, 2000], abs=1e-3)


def test_a_slot_forgets_its_extra_view():
    game = rocket()
    start(game, [0], views=game.add_view({"tick_skip": 16})[0])
    assert "guest0" in game.poll(0).observations
    start(game, [0])
    step = advance(game, game.poll(0))
    assert (list(step.observations), step.acting.all()) == ([DEFAULT], True)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (92, ("rlgym", 1, 1)),
        (172, ("rlgym", 3, 1)),
        (89, ("rlgym-v1", 1, 7)),
        (165, ("rlgym-v1", 3, 7)),
        (107, ("rlgym-v1-advanced", 1, 7)),
        (231, ("rlgym-v1-advanced", 3, 7)),
    ],
)
def test_the_size_of_an_outside_model_gives_its_view(inputs, expected):
    table = model_view({}, inputs, 90, guess=True).table
    assert (table["observation"], table["padding"], table["action_delay"]) == expected
    assert rocket(**table).spec.views[DEFAULT].observations["state"].size == inputs
