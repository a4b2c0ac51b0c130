"""Armies that are drawn for each battle, the view that fits them all, and the bot that kites."""

import itertools
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

import sparring
from sparring import SparringError
from sparring.core.game import NO_BOT
from sparring.evaluation.check import check_game
from sparring.games.starcraft.actions import kite
from sparring.games.starcraft.battles import Scenario
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.entities import EntityView
from tests.driving import train_inline
from tests.games.starcraft.driving import next_step, simulator, starcraft, start
from tests.games.starcraft.test_game import snapshot_of
from tests.games.starcraft.test_remote import parts, play

MIXED = {"scenario": "0-3d_0-8m_0-3z", "army_size": [3, 8]}
MARINE = [1, 0, 0, 0, 0]
ONE, BOTH = np.arange(1), np.ones((1, 2), bool)


def test_every_size_is_as_likely_and_both_sides_get_the_same_army():
    scenario = Scenario.parse("0-3d_0-8m_0-3z", sizes=(3, 8))
    armies = [scenario.kinds[scenario.start(seed)[0]].reshape(2, -1).tolist() for seed in range(1200)]
    assert all(first == second for first, second in armies)
    assert Counter(len(army) for army, _ in armies) == pytest.approx(dict.fromkeys(range(3, 9), 200), abs=45)
    assert {len(set(army)) for army, _ in armies} == {1, 2, 3}


def test_unlike_sides_are_drawn_apart():
    scenario = Scenario.parse("1-2m_vs_2-3zl")
    sizes = {tuple(np.bincount(scenario.teams[scenario.start(seed)[0]])) for seed in range(50)}
    assert sizes == set(itertools.product((1, 2), (2, 3)))


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"scenario": "8-3m"}, "as in 3-8m"),
        (MIXED | {"army_size": [15, 20]}, "army_size"),
        (MIXED | {"setup": "map"}, "spawn"),
    ],
)
def test_a_range_that_cannot_be_drawn_is_refused(settings, says):
    with pytest.raises(SparringError, match=says):
        starcraft(**settings)


def test_a_server_plays_the_same_drawn_battles():
    direct = starcraft(**MIXED)
    for seed in (1, 2):
        with (
            simulator(seeds=itertools.repeat(seed)) as (address, _),
            closing(starcraft(**MIXED, servers=[address])) as served,
        ):
            ours, theirs = play(direct, seed)[0], play(served, seed)[0]
        assert 3 <= ours.acting.sum() <= 8
        np.testing.assert_equal(parts(ours), parts(theirs))


def test_a_unit_sees_the_nearest_first_and_attacks_by_their_rows():
    scenario = Scenario.parse("2m_vs_3m")
    snapshot = snapshot_of(
        scenario,
        x=[672, 672, 864, 800, 897],
        y=[1104, 1168, 1104, 1104, 1104],
        health=[30, 40, 40, 10, 40],
        cooldown=[8, 0, 0, 0, 0],
        velocity_x=[0, 4, 0, 0, 0],
        target=[3, 3, -1, 0, -1],
    )
    view = EntityView(scenario, 1)
    observations, masks, _ = view.observe(ONE, snapshot, BOTH)
    own, allies, enemies = (observations[name][0, 0] for name in ("own", "allies", "enemies"))
    assert own == pytest.approx([0, 0, 0.75, 0, 0.25, 0.2, *MARINE, -0.25, 0, 0.2, 0.4])
    assert allies[0] == pytest.approx([0.5, 0, 1, 0, 0, 0, *MARINE, 0, 0.25, 0.25, 0, 0, 0])
    assert enemies[0] == pytest.approx([0, 0, 0.25, 0, 0, 0.4, *MARINE, 0.5, 0, 0.5, 1, 1, 1])  # two attack it
    assert enemies[1] == pytest.approx([0, 0, 1, 0, 0, 0, *MARINE, 0.75, 0, 0.75, 0, 0, 0])
    assert not allies[1:].any() and not enemies[2:].any()  # the last is a pixel out of sight
    assert masks["target"][0, 0].tolist() == [True] * 2 + [False] * 6
    heads = {"order": np.array([[9, 3, 9, 9, 0]]), "target": np.array([[0, 5, 0, 1, 0]])}
    assert view.actions_of(ONE, heads, np.ones((1, 5), bool)).tolist() == [[10, 3, 9, 10, 0]]


def test_both_teams_see_a_symmetric_battle_alike():
    scenario = Scenario.parse("1d_1z")
    snapshot = snapshot_of(
        scenario,
        x=[700, 750, 900, 850],
        y=[1100, 1130, 1108, 1078],
        health=50,
        velocity_y=[2, 0, -2, 0],
        target=[3, -1, 1, -1],
    )
    observations, masks, states = EntityView(scenario, 1).observe(ONE, snapshot, BOTH)
    for array in (*observations.values(), *masks.values()):
        np.testing.assert_allclose(array[0, :2], array[0, 2:], atol=1e-6)
    np.testing.assert_allclose(states[0, 0], states[0, 1], atol=1e-6)


@pytest.mark.parametrize("bot", ["focus_fire", "kite"])
def test_a_bots_advice_is_the_same_through_either_view(bot):
    games = [starcraft(4, scenario="2d_3z", observation=name) for name in ("vector", "entities")]
    for game in games:
        start(game, range(4), (NO_BOT, 0))
    for _ in range(30):
        steps = [next_step(game) for game in games]
        np.testing.assert_array_equal(steps[0].rewards, steps[1].rewards)
        for game, step in zip(games, steps, strict=True):
            game.send(step.matches, game.advise_as(bot, step.matches, step.acting))
    assert games[1]._snapshot["shield"].sum() < 4 * 2 * 340 - 500
    np.testing.assert_array_equal(games[0]._snapshot, games[1]._snapshot)


def test_the_entity_view_keeps_the_games_contract():
    assert not check_game({"name": "starcraft", "observation": "entities", **MIXED}, matches=64, seconds=100).problems


def test_a_policy_of_small_armies_plays_larger_ones_of_another_mix(tmp_path):
    run = train_inline("starcraft-armies", tmp_path / "run", 1000, {"acting.matches": 8, "league.evaluation": 0}).run
    result = sparring.match(run, "kite", matches=4, settings={"game.scenario": "10m_2w"}, replays=tmp_path / "replays")
    assert result.losses == 4


def test_kite_backs_away_only_with_a_ranged_unit_that_reloads_near_an_enemy():
    scenario = Scenario.parse("3d_1z_vs_1z")
    snapshot = snapshot_of(scenario, x=[760, 760, 680, 780, 800], health=100, cooldown=[20, 3, 20, 20, 0])
    orders = kite(snapshot)[0]
    assert orders["type"].tolist() == [UnitCommandType.MOVE, *[UnitCommandType.ATTACK_UNIT] * 4]
    assert (orders["x"][0], orders["y"][0]) == ((760 - 96) / 8, 1104 / 8)


def test_dragoons_that_kite_beat_zealots_that_beat_those_that_stand():
    def dragoons_score(bot):
        result = sparring.match(bot, "focus_fire", game="starcraft", matches=20, settings={"game.scenario": "3d_vs_4z"})
        return result.sides[0].score

    assert dragoons_score("kite") > 0.8 > 0.2 > dragoons_score("scripted")
