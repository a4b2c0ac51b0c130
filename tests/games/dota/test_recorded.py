"""Real recorded states, against what dotaclient made of them. Each departure from it has a test of its own."""

import math

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from sparring.core.game import Status
from sparring.games.dota import actions, client, observation, protocol
from sparring.games.dota.decoding import MatchFault, read_world
from sparring.games.dota.drawing import WalkMap
from sparring.games.dota.rewards import ENEMY, HARASS, SIEGE
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import NO_SKILL, SKILLS, Control, total_xp
from tests.games.dota.driving import (
    AGENT,
    FIRST,
    SCRIPTED,
    Replay,
    build_step,
    chosen,
    play_out,
    served,
    setups,
    weighted,
)

ADDED = {"lane": 0, "creep_hp": 0, "harass": 0, "siege": 0}  # terms of ours, which have no weight by default
GROUPS = {
    "allied_heroes": (0, 1),
    "enemy_heroes": (1, 6),
    "allied_nonheroes": (6, 22),
    "enemy_nonheroes": (22, 38),
    "allied_towers": (38, 39),
    "enemy_towers": (39, 40),
}


@pytest.fixture
def world(recorded):
    return lambda name, player: read_world(recorded(name), player // 5, player)


def valid(cases):
    return [case for case in cases if "error" not in case]


def test_every_state_parses_as_with_the_original_stubs(recorded, expected):
    for name, facts in expected["files"].items():
        if not facts["parses"]:
            with pytest.raises(DecodeError):
                recorded(name)
            continue
        state = recorded(name)
        found = (state.team_id, state.dota_time, state.game_state, len(state.players), len(state.units))
        assert found == tuple(facts[key] for key in ("team_id", "dota_time", "game_state", "players", "units"))


def test_observations_are_the_originals_with_six_columns_more_that_name_the_group(world, expected):
    assert len(valid(expected["observations"])) == 20
    for case in valid(expected["observations"]):
        seen = world(case["file"], case["player_id"])
        found = build_step(seen, seen, observation="original")[1].observations["default"]
        wanted = np.zeros((40, 18))
        for number, (group, (first, _)) in enumerate(GROUPS.items()):
            for row, columns in enumerate(case["units"][group], start=first):
                wanted[row, :12], wanted[row, 12 + number] = columns, 1
        np.testing.assert_allclose(found["env"][0, 0], case["env"], rtol=0, atol=1e-6)
        np.testing.assert_allclose(found["units"][0, 0], wanted, rtol=0, atol=1e-6, err_msg=case["file"])


def test_masks_handles_and_the_canvas_are_the_originals(world, expected):
    for case in valid(expected["observations"]):
        seen = world(case["file"], case["player_id"])
        step = build_step(seen, seen, observation="original")[1]
        for ours, theirs in {"kind": "enum", "target": "target_unit", "ability": "ability"}.items():
            assert step.masks["default"][ours][0, 0].tolist() == case["masks"][theirs], (case["file"], ours)
        # `x` and `y` carry no mask here: the original's is all ones exactly when moving is allowed.
        assert case["masks"]["x"] == case["masks"]["y"] == [step.masks["default"]["kind"][0, 0, 1]] * 9
        rows = observation.BUILDERS["original"].layout.fill(seen)
        assert actions.targets_of(rows)[0, 1:].tolist() == case["handles"][1:]
        walk_map, team = WalkMap(1), case["player_id"] // 5
        walk_map.paint(FIRST, np.array([team]), np.array([[seen.hero["x"][0], seen.hero["y"][0]]]))
        wanted, (column, row) = np.full((256, 256, 3), 255), case["canvas_column_row"]
        wanted[row, column] = [(0, 255, 0), (255, 0, 0)][team]
        assert (walk_map.picture(0) == wanted).all()


def own_terms(world, before, after, player):
    earlier, later = world(before, player), world(after, player)
    return weighted(build_step(later, earlier, (earlier, earlier))[1].rewards[0, 0])


def test_rewards_are_the_originals_beside_terms_of_no_weight(world, expected):
    assert len(valid(expected["rewards"])) == 8
    for case in valid(expected["rewards"]):
        terms = own_terms(world, case["before"], case["after"], case["player_id"])
        assert terms == pytest.approx(case["terms"] | ADDED, abs=1e-6)


def test_total_experience(expected):
    for case in expected["total_xp"]:
        assert total_xp(case["level"], case["xp_needed_to_level"]) == case["total"]


def test_a_match_through_the_client_gives_both_sides_the_originals_terms(recorded, expected):
    for case in expected["steps"]:
        radiant, dire = ([recorded(name) for name in case[team]] for team in ("radiant", "dire"))
        with served(Replay(radiant, dire), time_limit_s=radiant[1].dota_time) as game:
            (step,) = play_out(game, setups())
        assert step.status[0] == Status.TRUNCATED and step.ranks[0, 0] == step.ranks[0, 1]
        for seat, team in enumerate(("radiant_terms", "dire_terms")):
            assert weighted(step.rewards[0, seat]) == pytest.approx(case[team] | ADDED, abs=1e-6)


def test_configs_and_observe_requests_are_the_recorded_bytes(wire):
    agent, bot = Control.AGENT, Control.BOT
    ours = {
        "reset_self_play": client.game_config(GameSettings(), [agent, agent]),
        "reset_radiant_against_bot": client.game_config(GameSettings(), [agent, bot]),
        "reset_dire_against_bot": client.game_config(GameSettings(), [bot, agent]),
        "observe_radiant": client.observe_config(0),
        "observe_dire": client.observe_config(1),
    }
    assert {name: message.SerializeToString().hex() for name, message in ours.items()} == {
        name: wire[name]["hex"] for name in ours
    }


def test_orders_reach_the_service_as_the_recorded_bytes(recorded, wire):
    cases = [case for name, case in wire.items() if name.startswith("act_")]
    assert len(cases) == 8
    for case in cases:
        state = recorded(case["state"])
        team, states = state.team_id - 2, {2: recorded("radiant-0045"), 3: recorded("dire-0481")}
        other = recorded("dire-1404" if team == 0 else "radiant-0482")
        turns = [state, other] if team == 0 else [other, state]
        states[3].dota_time = -80
        service = Replay([states[2], turns[0]], [states[3], turns[1]])
        names = {"enum": "kind", "target_unit": "target"}
        choice = {names.get(head, head): value for head, value in (case["choice"] or {}).items()}
        seats = [AGENT if seat == team and case["choice"] else SCRIPTED for seat in range(2)]
        with served(service, observation="original") as game:
            list(play_out(game, setups(seats), lambda step, choice=choice: chosen(**choice)))
        sent = [request for method, request in service.calls if method == "act"][team]
        assert sent.SerializeToString().hex() == case["hex"], case["name"]


def test_replies_of_the_original_stubs_are_understood(wire, recorded):
    def reply(name):
        return getattr(protocol, wire[name]["message"]).FromString(bytes.fromhex(wire[name]["hex"]))

    for name in ("observe_radiant_win", "observe_dire_win", "observe_no_winner", "observe_ok"):
        assert protocol.Reply(reply(name).status).name == wire[name]["fields"]["status"]
    assert reply("observe_ok").world_state == recorded("radiant-0000")
    players = [
        {key: getattr(p, key) for key in ("id", "team_id", "is_bot", "hero")} for p in reply("reset_players").players
    ]
    assert players == wire["reset_players"]["fields"]["players"]


def test_mended_a_dead_hero_that_is_not_listed_is_no_error(world, expected):
    listed = next(case["terms"] for case in expected["rewards"] if case["after"] == "made-dead-hero.bin")
    assert own_terms(world, "dire-1403", "dire-1404", 5) == pytest.approx(listed | ADDED)
    alive, dead = world("dire-1403", 5), world("dire-1404", 5)
    builder, step = build_step(alive, dead, (alive, alive))
    assert step.acting.tolist() == [[True, False]] and step.masks["default"]["kind"][0, 1].tolist() == [1, 0, 0, 0]
    back = builder.build(FIRST, type(alive).join([alive, alive]), np.array([2]))
    assert [weighted(back.rewards[0, 1])[term] for term in ("xp", "lh", "hp")] == [0, 0, 0]  # nothing is earned twice


def test_mended_a_fallen_tower_that_is_not_listed_has_lost_its_health(world):
    assert own_terms(world, "dire-1558", "dire-1559", 6)["tower_hp"] == pytest.approx(-9 / 1900)


def test_mended_a_living_hero_that_is_missing_is_a_fault_of_that_match(world):
    with pytest.raises(MatchFault, match="hero of player 0 is missing"):
        world("bad-no-hero", 0)


def test_mended_the_enemy_term_follows_the_weights_so_that_a_step_stays_zero_sum(world):
    before, after = (world("radiant-1401", 0), world("dire-1403", 5)), (world("radiant-1402", 0), world("dire-1404", 5))
    builder = build_step(*before)[0]
    builder.weights[:ENEMY] = np.random.default_rng(0).normal(size=ENEMY)
    terms = builder.build(FIRST, type(after[0]).join([*after]), np.array([2])).rewards[0]
    radiant, dire = terms @ builder.weights
    assert abs(radiant) > 1 and radiant == pytest.approx(-dire)


@pytest.mark.parametrize(
    ("level", "skills", "wanted"),
    [
        (1, [0, 0, 0, 0], "nevermore_shadowraze1"),
        (2, [1, 0, 0, 0], "nevermore_necromastery"),  # the original asks for a raze, which needs level 3
        (3, [1, 1, 0, 0], "nevermore_shadowraze1"),
        (6, [3, 2, 0, 0], "nevermore_requiem"),
        (10, [4, 4, 0, 1], "nevermore_dark_lord"),
        (20, [4, 4, 4, 3], None),
    ],
)
def test_mended_every_ability_is_levelled(world, level, skills, wanted):
    seen = world("radiant-0455", 0)
    seen.own["skills"], seen.units["level"][0, 0] = skills, level
    assert actions.skills_to_train(seen)[0] == (SKILLS.index(wanted) if wanted else NO_SKILL)
    seen.own["points"] = 0
    assert actions.skills_to_train(seen)[0] == NO_SKILL


@pytest.mark.parametrize(("name", "player", "turn"), [("radiant-0482", 0, 1), ("dire-0482", 5, -1)])
def test_improved_the_relative_rows_hold_the_nearest_creeps_in_the_teams_own_frame(recorded, world, name, player, turn):
    state, seen = recorded(name), world(name, player)
    hero = next(unit for unit in state.units if unit.unit_type == 1 and unit.player_id == player)

    def offset(unit):
        return unit.location.x - hero.location.x, unit.location.y - hero.location.y

    rows = build_step(seen, seen)[1].observations["default"]["units"][0, 0]
    for first, allied in ((2, True), (8, False)):
        creeps = [unit for unit in state.units if unit.unit_type == 3 and (unit.team_id == hero.team_id) == allied]
        for row, creep in enumerate(sorted(creeps, key=lambda unit: math.hypot(*offset(unit)))[:6], start=first):
            (dx, dy), distance = offset(creep), math.hypot(*offset(creep))
            shrink = turn * min(1, 1500 / distance) / 1000
            assert rows[row, :3] == pytest.approx([dx * shrink, dy * shrink, min(distance, 1500) / 1000], abs=1e-5)
            assert rows[row, 5:7] == pytest.approx([creep.health / creep.health_max, creep.health / 1000])
            assert rows[row, 8] == (creep.health <= 0.9 * hero.attack_damage)  # one hit would kill


def test_improved_dire_moves_in_the_frame_that_it_sees(world):
    builder, _ = build_step(world("radiant-0482", 0), world("dire-0482", 5))
    radiant, dire = builder.orders(FIRST, chosen(kind=1, x=8, y=3))[0]
    assert (radiant["x"], radiant["y"]) == pytest.approx((-645.4012 + 275, -472.4009 - 68.75))
    assert (dire["x"], dire["y"]) == pytest.approx((-168.7225 - 275, -125.7462 + 68.75))


def test_improved_the_lane_term_pays_for_coming_closer_to_the_middle(world):
    fountain, lane = world("radiant-0045", 0), world("radiant-0482", 0)
    terms = build_step(lane, fountain, (fountain, lane))[1].rewards[0]
    walked = (math.hypot(6700 - 500, 6700 - 398) - 1000) / 10_000
    assert terms[:, list(weighted(terms[0])).index("lane")] == pytest.approx([walked, -walked])


def test_improved_creep_hp_is_the_change_in_the_health_of_the_teams_own_creeps(recorded, world):
    def health(name):
        state = recorded(name)
        creeps = [unit for unit in state.units if unit.unit_type == 3 and unit.team_id == state.team_id]
        return sum(creep.health for creep in creeps if creep.is_alive)

    before, after = (world("radiant-0481", 0), world("dire-0481", 5)), (world("radiant-0482", 0), world("dire-0482", 5))
    terms = build_step(*after, before)[1].rewards[0]
    wanted = [(health(f"{team}-0482") - health(f"{team}-0481")) / 1000 for team in ("radiant", "dire")]
    assert all(wanted)
    assert terms[:, list(weighted(terms[0])).index("creep_hp")] == pytest.approx(wanted, abs=1e-6)


def test_improved_damage_to_the_other_hero_and_tower_has_terms_of_its_own(world):
    def terms(radiant, dire):
        before = world(f"radiant-{radiant:04}", 0), world(f"dire-{dire:04}", 5)
        return build_step(world(f"radiant-{radiant + 1:04}", 0), world(f"dire-{dire + 1:04}", 5), before)[1].rewards[0]

    assert terms(481, 481)[:, HARASS] == pytest.approx([0, 13 / 680 * (1 + (199 / 680) ** 2)])  # from 494 to 481
    assert terms(1111, 1113)[:, SIEGE] == pytest.approx([4 / 1900, 0], abs=1e-6)
