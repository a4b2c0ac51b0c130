"""Illusions, respawns and the event that decides a match, in recorded states that are changed as real games do."""

import numpy as np
import pytest

from sparring.core.game import Status
from sparring.games.dota.decoding import read_world
from sparring.games.dota.rewards import DEFAULT_WEIGHTS
from tests.games.dota.driving import AGENT, IDLE, SCRIPTED, Replay, new_game, play_out, served, setups

TERM = list(DEFAULT_WEIGHTS).index


def hero_of(state, player):
    return next(unit for unit in state.units if unit.unit_type == 1 and unit.player_id == player)


def player_of(state, number):
    return next(player for player in state.players if player.player_id == number)


@pytest.mark.parametrize("player", [0, 5])
def test_an_illusion_is_neither_the_own_hero_nor_the_enemys(recorded, player):
    state = recorded("radiant-0482")
    plain = read_world(state, 0, 0)
    state.units.insert(0, hero_of(state, player))
    state.units[0].is_illusion, state.units[0].handle, state.units[0].location.x = True, 9999, 5000
    seen = read_world(state, 0, 0)
    assert seen.hero["x"][0] == pytest.approx(-645.4012)
    assert np.array_equal(seen.units, plain.units) and np.array_equal(seen.own, plain.own)


def test_the_deaths_of_allies_are_not_the_enemys(recorded):
    assert read_world(recorded("radiant-1402"), 0, 0).own["enemy_deaths"] == 3  # players 5, 6 and 8, but not 3 and 4


def dire_lives(recorded, *phases):
    """The steps of a match in which Dire's hero is `alive`, `dead`, or `unlisted` though its player is alive."""
    radiant, dire = [], []
    for number, phase in enumerate(phases):
        radiant.append(recorded("radiant-1401"))
        dire.append(recorded("dire-1403" if phase == "alive" else "dire-1404"))
        radiant[-1].dota_time = dire[-1].dota_time = 380 + number / 2
        player = player_of(dire[-1], 5)
        player.is_alive, player.deaths = phase != "dead", int(number > 0)
    with served(Replay(radiant, dire), time_limit_s=radiant[-1].dota_time, observation="original") as game:
        return list(play_out(game, setups((SCRIPTED, AGENT))))


def test_a_hero_that_is_listed_late_at_its_respawn_is_still_dead(recorded):
    steps = dire_lives(recorded, "alive", "dead", "unlisted", "alive", "alive")
    assert [step.acting[0, 1] for step in steps[:3]] == [False, False, True]
    assert steps[-1].status[0] == Status.TRUNCATED
    totals = sum(step.rewards[0, 1] for step in steps)
    assert [totals[TERM(name)] for name in ("death", "xp", "lh", "hp")] == [1, 0, 0, 0]


@pytest.mark.parametrize("phases", [("alive", "dead", "alive", "unlisted"), ("alive", "dead", *["unlisted"] * 6)])
def test_a_hero_that_vanishes_alive_or_never_comes_back_is_a_fault(recorded, caplog, phases):
    assert dire_lives(recorded, *phases, "alive")[-1].status[0] == Status.ABORTED
    assert "hero of player 5 is missing" in caplog.text


@pytest.mark.parametrize(
    ("deaths", "health", "tower", "attacked", "wanted"),  # Radiant's death and tower health, and Dire's kill
    [
        (1, 50, 1000, True, (1, 0, 1)),
        (1, 50, 1000, False, (1, 0, 0)),
        (0, 50, 90, True, (0, -90, 0)),
        (1, 400, 90, True, (0, -90, 0)),  # either was possible, and the tower had less left
        (1, 10, 300, True, (1, 0, 1)),
        (2, 50, 90, True, (0, 0, 0)),  # a state has shown the second death already
        (0, 50, 1000, True, (0, 0, 0)),  # it gave up
    ],
)
def test_what_decided_a_match_on_a_service_is_counted_once(recorded, deaths, health, tower, attacked, wanted):
    radiant, dire = ([recorded(f"{team}-0481") for _ in range(3)] for team in ("radiant", "dire"))
    for number, (ours, theirs) in enumerate(zip(radiant, dire, strict=True)):
        ours.dota_time = theirs.dota_time = 73 + number
        player_of(ours, 0).deaths, hero_of(ours, 0).health = deaths, health
        next(unit for unit in ours.units if unit.name == "npc_dota_goodguys_tower1_mid").health = tower
        del hero_of(theirs, 0).incoming_tracking_projectiles[:]
    if attacked:
        hero_of(dire[0], 0).incoming_tracking_projectiles.add(caster_handle=hero_of(dire[0], 5).handle, is_attack=True)
    with served(Replay(radiant, dire)) as game:
        *_, last = play_out(game, setups())
    lost, won = last.rewards[0]
    assert (lost[TERM("death")], lost[TERM("tower_hp")] * 1900, won[TERM("kills")]) == pytest.approx(wanted)
    assert won[TERM("enemy")] == pytest.approx(0.4 * wanted[0] - wanted[1] / 1900)
    assert last.stats["deaths"][0] == (deaths + wanted[0]) / 2


def test_on_the_simulator_the_loser_has_died_twice_or_lost_its_whole_tower():
    def walk_into_the_enemy_tower(step):
        return {"kind": np.ones((1, 2), int), "x": np.full((1, 2), 8), "y": np.full((1, 2), 8)} | nothing

    nothing = dict.fromkeys(("target", "ability"), np.zeros((1, 2), int))
    steps = list(play_out(new_game(), setups((AGENT, IDLE)), walk_into_the_enemy_tower))
    assert sum(step.rewards[0, 0, TERM("death")] for step in steps) == steps[-1].stats["deaths"][0] == 2

    game, totals = new_game(8, wait_until_s=-10), np.zeros(8)
    for step in play_out(game, setups((AGENT, SCRIPTED), range(8))):
        totals[step.matches] += step.rewards[:, 0, TERM("tower_hp")] * 1900
    fallen = game.engine.matches["winner"] == 1
    assert fallen.any() and totals[fallen] == pytest.approx(-1600, abs=0.1)
