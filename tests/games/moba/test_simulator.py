import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.core.game import NO_BOT, Status
from sparring.games.http.bodies import Refusal
from sparring.games.moba.protocol.frames import read_frame
from sparring.games.moba.protocol.merging import BattleState
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.game import SimulatedGame
from tests.games.moba.driving import at, at_random, frame, moba_trainer, play_directly, play_over_http

ONLY = np.array([0])


def command(hero, action, **arguments):
    return {"hero_id": str(hero), "action": action, **{key: str(value) for key, value in arguments.items()}}


def advance(game, *commands, frames=1):
    for n in range(frames):
        (sent,) = game.advance(ONLY, [game.read(0, [] if n else list(commands))])
    return sent


def lane_game(**more):
    game = SimulatedGame(GameSettings(**more), [7])
    game.begin(0, 1)
    return game


def any_command(heroes):
    hero, place = st.integers(27, 26 + heroes), st.builds(at, st.integers(-20000, 20000), st.integers(-35000, 5000))
    return st.one_of(
        st.builds(command, hero, st.just("MOVE"), pos=place),
        st.builds(command, hero, st.just("CAST"), skillid=st.sampled_from([1, 2, 3, 6]), tgtid=hero),
        st.builds(command, hero, st.sampled_from(["BUY", "SELL"]), itemid=st.sampled_from([41301, 12203, 5])),
        st.builds(command, hero, st.just("ADDLV"), lv=st.integers(0, 9)),
        st.builds(command, hero, st.just("ADDGOLD"), gold=st.integers(0, 4000)),
        st.builds(command, hero, st.just("HOLD")),
    )


@pytest.mark.parametrize(("mode", "heroes"), [("lane", 2), ("teamfight", 10)])
@settings(max_examples=6)
@given(data=st.data(), seed=st.integers(0, 2**31 - 1))
def test_merged_deltas_are_the_full_state(mode, heroes, data, seed):
    commands = data.draw(st.dictionaries(st.integers(0, 119), st.lists(any_command(heroes), max_size=4), max_size=12))
    game = SimulatedGame(GameSettings(mode=mode), [7])
    merged, sizes = BattleState(read_frame(json.dumps(game.begin(0, seed)))), []
    for n in range(120):
        text = json.dumps(advance(game, *commands.get(n, [command(27 + seat, "AUTO") for seat in range(heroes)])))
        merged.merge(read_frame(text))
        full = json.dumps(frame(1, game.encoders[0].state))
        assert {k: u | {"team": 0} for k, u in merged.units.items()} == {
            k: u | {"team": 0} for k, u in read_frame(full).units.items()
        }
        sizes.append(len(text) / len(full))
    assert np.mean(sizes) < 0.4


@pytest.mark.parametrize(("mode", "bots"), [("lane", [NO_BOT, 0]), ("teamfight", [0, NO_BOT] * 5)])
def test_frames_over_http_give_the_same_steps_as_the_arrays(mode, bots):
    direct = play_directly({"mode": mode}, [5], at_random(), bots)
    with moba_trainer(at_random(), bots=bots, mode=mode) as trainer:
        play_over_http(trainer, 5, mode=mode)
    assert direct[-1].status == Status.TERMINATED
    assert sum(step.acting.sum() for step in direct) > 50
    for one, other in zip(direct, trainer.steps, strict=True):
        assert np.array_equal(one.observations["default"]["state"], other.observations["default"]["state"])
        assert np.array_equal(one.masks["default"]["action"], other.masks["default"]["action"])
        for name in ("acting", "rewards", "reward_ages", "status", "ranks", "left", "state"):
            assert np.array_equal(getattr(one, name), getattr(other, name)), name


def test_the_first_frame_has_the_real_ones_units_and_fields(samples):
    real, own = json.loads((samples / "moba" / "first-frame.json").read_text()), lane_game().begin(0, 1)
    assert own.keys() == real.keys()
    for key in map(str, range(1, 29)):
        ours, theirs = (read_frame(json.dumps(one)).units[int(key)] for one in (own, real))
        assert np.abs(np.subtract(ours["pos"], theirs["pos"])).max() <= (2100 if int(key) > 26 else 600)
        assert ours["maxhp"] == theirs["maxhp"]
    assert real["27"].keys() - own["27"].keys() == {"buff"}
    assert own["27"].keys() <= real["27"].keys()


def test_upgrades_change_a_hero():
    game = lane_game()
    buy = [command(27, "BUY", itemid=item) for item in (12203, 21101)]
    hero = advance(game, command(27, "ADDGOLD", gold=300), *buy, command(27, "ADDLV", lv=3))["27"]
    assert (hero["att"], hero["maxhp"]) == (46 + 25 + 3 * 3, 800 + 100 + 3 * 60)
    assert (hero["equip0"]["ID"], hero["equip1"]["ID"], hero["Skill3"]["up"]) == (12203, 21101, True)
    assert hero["gold"] <= 3  # 450 + 300 - 450 - 300, and a second's income
    hero = advance(game, command(27, "SELL", itemid=12203), command(27, "UPDATE", skillid=3))["27"]
    assert (hero["att"], hero["equip0"]["NUM"], hero["Skill3"]["canuse"]) == (46 + 9, 0, True)
    assert 405 <= hero["gold"] <= 408


def test_a_hero_walks_by_direction_holds_and_recalls():
    game = lane_game()
    advance(game, command(27, "MOVE", fwd=at(-1000)), frames=20)
    assert game.encoders[0].state["27"]["pos"] == at(60_000)
    assert "pos" not in advance(game, command(27, "MOVE", pos=at(0)), command(27, "HOLD")).get("27", {})
    sent = advance(game, command(27, "CAST", skillid=6, tgtid=27))
    assert (sent["attackinfos"][0]["skill"], sent["27"]["Skill6"]["canuse"]) == (10_000, False)
    advance(game, frames=8)
    assert game.encoders[0].state["27"]["pos"] == at(75_000)


def test_a_tower_kills_a_lone_hero_who_then_returns_at_the_base():
    game, seen = lane_game(), []
    advance(game, command(27, "MOVE", pos=at(-15_000)))
    for _ in range(90):
        advance(game)
        seen.append(game.encoders[0].state["27"])
    death = [hero["hp"] for hero in seen].index(0)
    assert (seen[death + 20]["hp"], seen[death + 20]["pos"]) == (seen[-1]["maxhp"], at(75_000))


def test_hero_103_shows_one_hp_during_its_ultimate():
    game = lane_game(heroes=(103, 102))
    advance(game, command(27, "ADDLV", lv=3), command(27, "UPDATE", skillid=3))
    assert advance(game, command(27, "CAST", skillid=3, tgtid=27))["27"]["hp"] == 1
    advance(game, frames=6)
    assert game.encoders[0].state["27"]["hp"] == 820 + 3 * 60


@pytest.mark.parametrize(
    "bad", [{"hero_id": 27, "action": "HOLD"}, command(29, "HOLD"), command(27, "DANCE"), command(27, "MOVE")]
)
def test_a_command_that_the_game_does_not_have_is_refused(bad):
    with pytest.raises(Refusal, match="it must be"):
        lane_game().read(0, [bad])


@pytest.mark.parametrize("preset", ["moba", "moba-teamfight"])
def test_scripted_beats_random_and_the_check_finds_nothing(cli, preset):
    assert cli("match", "scripted", "random", "--game", preset, "--matches", 40, "--json")["score"] >= 0.9
    report = cli("check", preset, "--matches", 7, "--seconds", 100, "--set", "game.time_limit_s=60", "--json")
    assert (report["matches"], report["problems"]) == (7, [])
