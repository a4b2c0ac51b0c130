"""What a teacher with another view is shown of a student's seat, and what its choices mean there."""

from typing import ClassVar

import numpy as np
import pytest

from sparring.core.spec import DEFAULT
from sparring.games.rocket.actions import TABLES, action_for
from sparring.games.rocket.settings import ViewSettings
from sparring.games.rocket.translation import decisions_later
from sparring.players.external import ExternalPolicy
from tests.driving import configure, new_actor, new_agent, plan_of, play
from tests.games.rocket.driving import IDLE, STRAIGHT_BOOST, advance, begun, rocket, seen, staged, start

LEFT, RIGHT = (action_for(throttle=1, steer=turn, yaw=turn) for turn in (-1, 1))
BOTH = np.array([0, 0]), np.array([0, 1])
MIRRORED = staged(ball=(-900, 700, 93.15))


@pytest.mark.parametrize(
    ("student", "teacher", "later"),
    [((8, 1), (8, 1), 0), ((8, 1), (8, 7), -1), ((8, 7), (8, 1), 1), ((4, 1), (8, 7), -2), ((8, 1), (4, 1), 0)],
)
def test_the_teacher_is_asked_so_that_the_two_actions_overlap_most(student, teacher, later):
    paces = (ViewSettings(tick_skip=skip, action_delay=delay) for skip, delay in (student, teacher))
    assert decisions_later(*paces) == later


def test_a_slower_teacher_sees_the_previous_state_and_the_action_that_followed_it(stage):
    game, step = begun(stage, staged(), observation="nexto")
    view, _ = game.add_view({"observation": "nexto", "action_delay": 7})
    earlier = step.observations[DEFAULT]
    for action in (STRAIGHT_BOOST, LEFT, RIGHT, IDLE):
        shown, now = game.translate(view, *BOTH).observations, step.observations[DEFAULT]
        np.testing.assert_array_equal(shown["entities"], earlier["entities"][0])
        np.testing.assert_array_equal(shown["query"][:, -8:], now["query"][0, :, -8:])
        earlier, step = now, advance(game, step, action)
    assert not np.array_equal(shown["entities"], now["entities"][0]) and shown["query"][0, -7] == 1


class Counting:
    game: ClassVar = {"name": "rocket", "action_delay": 0}

    def __init__(self):
        self.calls = -1

    def act(self, observations, masks, seats):
        self.calls += 1
        return np.full(len(seats), self.calls)


def test_a_quicker_teachers_answer_labels_the_previous_step_also_across_segments():
    config, spec = configure("rocket", {"game.action_delay": 8, "acting.segment_steps": 3})
    league = {"teacher": ExternalPolicy(Counting.game, code=f"{__name__}:Counting")}
    plan = plan_of(spec, teacher="teacher")
    report = play(new_actor(config, spec, new_agent(config, spec), slots=1, plan=plan, league=league), 7)
    assert report.batches["latest/default"].labels["controls"].argmax(1).tolist() == [1, 2, 3] * 2 + [4, 5, 6] * 2


def test_the_teacher_of_a_mirrored_student_sees_the_mirrored_match(stage):
    game, step = begun(stage, MIRRORED, observation="sorted", mirror_view=True)
    shown = game.translate(game.add_view({"observation": "sorted"})[0], *BOTH)
    np.testing.assert_array_equal(shown.observations["state"], seen(step)[0])
    assert shown.choices["controls"][0].tolist() == list(range(90))


@pytest.mark.parametrize(("scene", "meant"), [(staged(ball=(900, 700, 93.15)), LEFT), (MIRRORED, RIGHT)])
def test_a_mirrored_teachers_left_is_a_plain_students_right(stage, scene, meant):
    game, _ = begun(stage, scene)
    assert game.translate(game.add_view({"mirror_view": True})[0], *BOTH).choices["controls"][0, LEFT] == meant


def test_each_choice_becomes_the_nearest_legal_row_of_the_students_table(stage):
    game, step = begun(stage, staged(), actions="ground", mask_actions=True)
    choices = game.translate(game.add_view({})[0], *BOTH).choices["controls"][0]
    assert step.masks[DEFAULT]["controls"][0, 0, choices].all()
    flip, boost = (
        TABLES["ground"][choices[row]] for row in (action_for(pitch=-1, jump=1, handbrake=1), STRAIGHT_BOOST)
    )
    assert flip.tolist() == [0, 0, 0, 0, 0, 1, 0, 0] and boost.tolist() == [1, 0, 0, 0, 0, 0, 0, 0]  # the tank is empty


def test_seats_of_several_modes_keep_their_order():
    game = rocket(3, modes=["1v1", "2v2"], observation="sorted", starts={"random": 1, "kickoff": 0})
    start(game, [1, 2, 3], mode=[1, 0, 1])
    step, (matches, seats) = game.poll(0), np.array([[2, 1, 0, 1, 2], [3, 0, 1, 1, 0]])
    shown = game.translate(game.add_view({"observation": "sorted", "padding": 1})[0], matches, seats).observations
    assert shown["state"].shape == (5, 94)
    assert shown["state"][:, :74] == pytest.approx(
        seen(step)[matches, seats, :74], abs=1e-6
    )  # its own car and the ball
