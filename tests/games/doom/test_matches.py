import json
import os
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest

from sparring.core.errors import GameError, SparringError
from sparring.core.game import Status
from sparring.core.spec import DEFAULT
from sparring.evaluation.check import check_game
from sparring.games.doom.observation import COLUMN
from tests.conftest import require
from tests.driving import metrics_of, train_inline
from tests.games.doom.driving import engines_in, finish, play, start
from tests.games.doom.wads import ARMOUR, HEALTH_BONUS, RING, SHOTGUN, START, room


def written(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    return str(tmp_path / name)


@pytest.mark.parametrize("bots", [(), (1,)])
def test_a_seed_repeats_a_match_pixel_for_pixel_if_asked(doom, bots):
    game = doom(repeatable=True, time_limit_s=5)
    first, other, again = (
        play(game, lambda slot, step: {"move": step % 3, "turn": step // 5 % 3, "attack": 1}, seed=seed, bots=bots)
        for seed in (5, 7, 5)
    )
    np.testing.assert_equal(
        [first.screens, first.variables, first.rewards], [again.screens, again.variables, again.rewards]
    )
    assert not np.array_equal(first.screens, other.screens)


def test_the_one_who_shoots_wins_in_either_seat_and_counts_start_afresh(doom, corridor, scratch):
    game = doom(wad=corridor, time_limit_s=10, match_s=8)
    for seed in range(4):
        shooter, target = seed % 2, 1 - seed % 2
        match = play(game, lambda *_, seat=shooter: {"attack": np.arange(2) == seat}, seed=seed, rated=seed == 3)
        assert len(match.rewards) == 1 + (70 if seed == 3 else 88)  # 280 and 350 tics, in steps of 4
        assert match.status == Status.TRUNCATED and match.acting[-2:] == [[True, True], [False, False]]
        assert not match.rewards[0].any()
        assert match.total("frag")[shooter] == match.total("death")[target] >= 1
        assert match.total("damage")[shooter] == match.total("damage_taken")[target] >= 100
        assert match.total("ammo_spent")[shooter] >= match.total("hit")[shooter] == match.total("hit_taken")[target]
        assert [match.total(term)[target] for term in ("frag", "hit", "ammo_spent", "ammo", "health")] == [0] * 5
        assert (match.ranks[shooter], match.ranks[target], match.total("win")[shooter]) == (0, 1, 1)
        assert match.stats["frags"] == match.total("frag")[shooter] / 2
        assert match.rewards[1][:, match.terms.index("aim")] == pytest.approx([1, 1], abs=1e-3)
        last = match.variables[-1]
        assert last[shooter, COLUMN["AMMO2"]] == 50 - match.total("ammo_spent")[shooter]
    ((host, _),) = engines_in(scratch)
    assert not any("quit" in word for word in host.cmdline())
    assert sys.platform != "linux" or len(host.cpu_affinity()) == 1


def test_on_the_default_map_all_start_whole_and_the_first_kill_counts(doom):
    def aim_the_first_seat(slot, step):
        rows = game._variables[slot]
        own, other = rows[:, COLUMN["POSITION_X"]] + 1j * rows[:, COLUMN["POSITION_Y"]]
        off = np.angle((other - own) * np.exp(-1j * np.radians(rows[0, COLUMN["ANGLE"]])), deg=True)
        turn = np.abs(4 * game._heads["turn"].sum(1) + off).argmin()
        return {name: np.array([own, 0]) for name, own in {"turn": turn, "attack": abs(off) < 4, "move": 1}.items()}

    game = doom(time_limit_s=12)
    match = next(one for _ in range(20) if (one := play(game, aim_the_first_seat)).total("death")[1])  # walls block
    assert match.variables[0][:, COLUMN["HEALTH"]].tolist() == [100, 100]
    assert (match.total("frag"), match.total("death")[0], match.ranks) == ([match.total("death")[1], 0], 0, [0, 1])


def test_each_seat_gets_its_own_picture_and_pickups(doom, tmp_path):
    paths = [
        [(START, -150, y, 0), (SHOTGUN, -90, y, 0), (HEALTH_BONUS, -50, y, 0), (ARMOUR, 0, y, 0)] for y in (-99, 99)
    ]
    game = doom(wad=written(tmp_path, "a.wad", room(paths[0] + paths[1])), time_limit_s=4, frame_skip=2)
    match = play(game, lambda _, step: {"move": np.array([0, 1]), "turn": np.array([0, step > 60])})
    found = {term: match.total(term) for term in ("item", "health", "armour", "weapon")}
    assert found == {"item": [0, 3], "health": [0, 1], "armour": [0, 100], "weapon": [0, 1]}
    assert match.total("ammo")[1] >= 8
    assert match.screens[0].dtype == np.uint8 and match.screens[0].shape == (2, 24, 32, 3)
    still, moved = np.abs(match.screens[-1].astype(int) - match.screens[-3]).mean(axis=(1, 2, 3))
    assert moved > 3 * still


@pytest.mark.parametrize(("players", "bots", "bot_seats"), [(6, 0, [1, 4]), (4, 2, [])])
def test_four_agents_and_two_bots_are_ranked_by_their_frags(doom, tmp_path, players, bots, bot_seats):
    # Ranks come from the host's table. FRAGCOUNT comes from each seat's own engine.
    lines = b"available_game_variables = { FRAGCOUNT }\ngame_args = +sv_infiniteammo 1"
    config, path = written(tmp_path, "a.cfg", lines), written(tmp_path, "a.wad", room(RING))
    folder = tmp_path / "matches"
    game = doom(wad=path, config=config, players=players, bots=bots, time_limit_s=20, record=str(folder))
    agents = [seat for seat in range(players) if seat not in bot_seats]
    match = play(game, lambda *_: {"attack": np.arange(players) != 0}, bots=bot_seats)
    assert match.status == Status.TRUNCATED and np.flatnonzero(match.acting[0]).tolist() == agents
    assert match.variables[0][agents, COLUMN["PLAYER_COUNT"]].tolist() == [6] * 4
    everyone = json.loads(next(folder.glob("*.json")).read_text())["players"]
    frags = [player["frags"] for player in everyone]
    assert [player["kind"] for player in everyone].count("bot") == 2 and len(set(frags)) > 1
    assert [frags[seat] for seat in agents] == (match.variables[-1] - match.variables[0])[agents, -1].tolist()
    assert frags[0] == 0 and match.total("frag") == frags[:players]
    assert match.ranks == [sorted(frags, reverse=True).index(own) for own in frags[:players]]


def test_modes_and_bots_change_from_match_to_match(doom, tmp_path, scratch):
    game = doom(wad=written(tmp_path, "a.wad", room(RING)), players=[2, 3], time_limit_s=1, engines=8, slots=2)
    for mode, bots, acting in [(1, [0], [1, 2]), (0, [], [0, 1]), (1, [2], [0, 1]), (0, [1], [0])]:
        match = play(game, mode=mode, bots=bots)
        assert np.flatnonzero(match.acting[0]).tolist() == acting
        assert match.variables[-1][acting[0], COLUMN["PLAYER_COUNT"]] == 2 + mode
    assert [len(engines) for engines in engines_in(scratch)] == [2, 1]


def test_a_map_that_ends_itself_terminates_the_match(doom, tmp_path):
    path = written(tmp_path, "a.wad", room([(START, 0, -99, 0), (START, 0, 99, 0)], exit_wall=True))
    game = doom(wad=path, config=written(tmp_path, "a.cfg", b"game_args = +sv_noexit 0"))
    for _ in range(2):
        match = play(game, lambda _, step: {"attack": np.array([step > 5, 0])})
        assert match.status == Status.TERMINATED and match.stats["seconds"] < 3
        assert match.total("ammo_spent") == [1, 0]


def test_misuse_is_refused_and_an_aborted_slot_plays_again(doom):
    game = doom(time_limit_s=1, buttons=["ATTACK"])
    start(game)
    with pytest.raises(GameError, match="not waiting"):
        game.send(np.array([0]), {DEFAULT: {"attack": np.zeros((1, 2), int)}})
    game.abort(np.array([0]))
    assert not len(game.poll(0.05).matches)
    start(game)
    with pytest.raises(GameError, match="attack must be from 0 to 1"):
        finish(game, choose=lambda *_: {"attack": 2})
    game.abort(np.array([0]))
    assert play(game).status == Status.TRUNCATED


def test_the_game_keeps_to_the_interface(scratch):
    report = check_game({"name": "doom", "time_limit_s": 2, "resolution": [32, 24]}, matches=3, seconds=200)
    assert (report.problems, report.matches) == ([], 3)


def frames_of(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]


def test_a_recorded_duel_replays_as_it_was_played(doom, corridor, tmp_path, cli):
    folder = tmp_path / "-record +x"
    game = doom(wad=corridor, time_limit_s=7, record=str(folder), record_every=2)
    match = play(game, lambda *_: {"attack": np.array([1, 0])})
    play(game)
    demo, live = (next(folder.glob(pattern)) for pattern in ("*.lmp", "*.mp4"))
    players = json.loads(demo.with_suffix(".json").read_text())["players"]
    assert len(list(folder.iterdir())) == 3 and [player["frags"] for player in players] == match.total("frag") != [0, 0]
    seen, differences = frames_of(live), []
    assert len(seen) == 7 * 35
    for player in (1, 2):
        result = cli("tool", "doom", "video", demo, "--size", "160x120", "--player", player, "--json")
        assert result["same_frags"] and result["seconds"] >= 7
        replayed = frames_of(result["video"])
        differences.append(min(np.abs(frame - seen[-5]).mean() for frame in replayed[-10:]))
    assert differences[0] < differences[1] / 2  # the live video is the first player's

    before = live.read_bytes()
    assert "add --force" in cli("tool", "doom", "video", demo, "--out", live, code=2) and live.read_bytes() == before
    cli("tool", "doom", "video", demo, "--out", live, "--size", "160x120", "--force")
    assert live.read_bytes() != before
    assert "players 1, 2" in cli("tool", "doom", "video", demo, "--player", 3, code=2)
    assert "did you mean 640x480" in cli("tool", "doom", "video", demo, "--size", "640x481", code=2)
    assert "not a demo" in cli("tool", "doom", "video", live, code=2)
    demo.with_suffix(".json").write_text('{"format": 2}')
    assert "upgrade sparring" in cli("tool", "doom", "video", demo, code=2)
    demo.with_suffix(".json").unlink()
    assert "needs its .json" in cli("tool", "doom", "video", demo, code=2)


def test_a_folder_that_cannot_take_recordings_is_refused(doom, corridor):
    with pytest.raises(SparringError, match=r"game\.record is .* cannot be made a folder"):
        start(doom(record=corridor))


@pytest.fixture
def display(monkeypatch):
    require(shutil.which("Xvfb") and shutil.which("xdotool"), "Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "800x600x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def test_a_person_plays_in_the_seat_of_the_scripted_bot(display, doom, corridor, scratch):
    def press_fire(slot, step):
        if step == 5:
            subprocess.run(
                ["xdotool", "mousemove", "400", "300", "search", "--name", "VIZDOOM", "windowfocus", "keydown", "ctrl"],
                check=True,
            )
        return {}

    def close_window(slot, step):
        if step == 2:
            engines_in(scratch)[0][1].kill()
        return {}

    game = doom(wad=corridor, person=True, time_limit_s=9)
    match = play(game, press_fire, bots=[0])
    assert match.acting[0] == [False, True]
    assert match.total("frag")[0] == match.total("death")[1] >= 1 and match.ranks == [0, 1]
    start(game, bots=[1])
    with pytest.raises(GameError, match="window closed"):
        finish(game, choose=close_window)


def test_a_person_needs_a_display(doom, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(SparringError, match="DISPLAY is not set"):
        start(doom(person=True))


def test_self_play_learns_to_keep_the_opponent_in_its_sights(corridor, tmp_path, scratch):
    game = {"wad": corridor, "resolution": [32, 24], "buttons": ["TURN_LEFT_RIGHT_DELTA"], "turns": [3]}
    game |= {"time_limit_s": 1, "timeout_s": 60}
    settings = {f"game.{key}": value for key, value in game.items()} | {
        **{"policy.memory": 16, "policy.convolutions": [[8, 4, 4]], "rewards.aim": 1, "metrics_every_s": 1e-3},
        **{"ppo.learning_rate": 0.003, "ppo.entropy": 0, "ppo.gamma": 0.6, "ppo.batch_steps": 128},
        **{"acting.matches": 3, "acting.segment_steps": 8, "league.latest": 1, "league.past": 0},
        "league.evaluation": 0,
    }
    run = train_inline("doom", tmp_path / "run", 3000, settings).run
    aim = [row["reward/aim"] for row in metrics_of(run) if "reward/aim" in row]
    assert aim[0] < 0.7 and np.mean(aim[-3:]) > 0.8
