"""Late rewards, a person's actions and guidance, for matches whose every step is written out."""

from dataclasses import replace

import numpy as np
import pytest

from sparring import Categorical, Status, Step, Vector, simple_spec
from sparring.core.game import Request, Taken
from sparring.league.plan import EvaluationPairing
from sparring.rollout.guidance import Guidance
from tests.driving import DOORS, configure, fixed_agent, new_actor, plan_of, play

SPEC = simple_spec(observation={"x": Vector(1)}, action={"a": Categorical(3)}, bots=("scripted",))


class Written:
    """Each row holds changes to a plain step, in which both seats see the time. The policy plays 0, and the bot 2."""

    spec = SPEC

    def __init__(self, rows):
        self.rows, self.sent = enumerate([*rows[:-1], rows[-1] | {"status": np.array([Status.TERMINATED])}]), []

    def start(self, matches, setups):
        pass

    def send(self, matches, actions):
        self.sent.append(actions["default"]["a"][0].tolist())

    def advise(self, matches, seats):
        return {"default": {"a": np.full(seats.shape, 2)}}

    def poll(self, timeout):
        time, changes = next(self.rows)
        step = Step(
            matches=np.array([0]),
            observations={"default": {"x": np.full((1, 2, 1), time, np.float32)}},
            masks={"default": {"a": np.tile([True, False, True], (1, 2, 1))}},
            acting=np.full((1, 2), "status" not in changes),
            rewards=np.zeros((1, 2, 1), np.float32),
            status=np.array([Status.RUNNING]),
            ranks=np.array([[0, 1]]),
        )
        return replace(step, **changes)


def report_of(rows, settings=None, **plan):
    config, _ = configure(DOORS, settings)
    game, agent = Written(rows), fixed_agent(config, SPEC, 0)
    actor = new_actor(config, SPEC, agent, slots=1, game=game, plan=plan_of(SPEC, **plan), league={"v1": agent})
    return play(actor, len(rows)), game


def late(reward, age):
    return {"rewards": np.float32([[[reward], [0]]]), "reward_ages": np.full((1, 2, 1), age)}


def test_a_late_reward_goes_to_the_action_that_caused_it():
    trajectories = report_of([{}, late(1, 1), late(2, 0), late(4, 1), late(8, 3)])[0].batches["latest/default"]
    assert trajectories.rewards[:4].tolist() == [1 + 8, 2 + 4, 0, 0]  # nothing came before the first action


def test_a_late_reward_whose_cause_was_handed_over_is_not_lost():
    trajectories = report_of([{}, {}, {}, {}, late(5, 3)], {"acting.segment_steps": 2})[0].batches["latest/default"]
    assert trajectories.observations["x"][trajectories.rewards == 5].tolist() == [[2]]


PERSON = {"taken": Taken(np.array([[False, True]]), {"default": {"a": np.array([[2, 1]])}})}


def test_a_persons_action_is_recorded_as_shown_even_against_the_mask():
    trajectories = report_of([{}, PERSON, {}])[0].batches["latest/default"]
    assert trajectories.actions["a"].tolist() == [0, 0, 0, 1]
    assert trajectories.demonstrated.tolist() == trajectories.masks["a"][:, 1].tolist() == [False, False, False, True]


@pytest.mark.parametrize(("row", "results"), [({}, 4), (PERSON, 0)])
def test_a_match_in_which_a_person_acted_is_not_rated(row, results):
    contests = (EvaluationPairing(mode="default", first="v1", second="random"),)
    assert (
        len(report_of([row, {"status": np.array([Status.TERMINATED])}] * 4, pools={}, contests=contests)[0].results)
        == results
    )


def test_guidance_plays_the_learning_seat_alone():
    report, game = report_of([{}, {}, {}], opponents={"v1": 1}, guidance=1)
    assert [sorted(actions) for actions in game.sent] == [[0, 2], [0, 2]]
    assert report.batches["latest/default"].demonstrated.tolist() == [True, True]


def test_a_game_can_switch_guidance_and_ask_for_a_checkpoint():
    on, off = {"requests": (Request.GUIDANCE_ON, Request.CHECKPOINT)}, {"requests": (Request.GUIDANCE_OFF,)}
    report, game = report_of([*[{}] * 20, on, *[{}] * 500, off, *[{}] * 20])
    guided = np.array(game.sent) == 2
    assert not guided[:20].any()
    assert not guided[-17:].any()
    assert guided[20:520].mean() == pytest.approx(0.9 / 1.6, abs=0.07)  # 0.3 * 3 of every 0.3 * 3 + 0.7
    assert report.counters.checkpoint_requests == 1


def test_a_takeover_lasts_its_number_of_actions():
    guidance, lane = Guidance(1, 4, np.random.default_rng(0)), np.array([0])
    guidance.rate = 0.1
    runs = "".join("x" if guidance.guided(lane)[0] else " " for _ in range(3000)).split()[:-1]
    assert {len(run) % 4 for run in runs} == {0}
    assert min(map(len, runs)) == 4
