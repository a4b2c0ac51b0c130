import struct
import sys
from pathlib import Path

import pytest
import vizdoom
from hypothesis import given
from hypothesis import strategies as st

from sparring.config.loading import game_source, resolve_config
from sparring.core.errors import SparringError
from sparring.core.spec import DEFAULT
from sparring.games.doom.configure import make_engine_config
from sparring.games.doom.scenario import read_scenario
from sparring.games.doom.settings import GameSettings
from sparring.games.doom.wad import read_wad
from sparring.games.registry import actor_share, actors_for, complete_game_table, game_spec, slots_for
from sparring.models.policy import Policy
from tests.games.doom.driving import processes_in
from tests.games.doom.wads import FACING, room, wad

SCENARIOS = Path(vizdoom.scenarios_path)


def heads_of(spec):
    return {name: head.size for name, head in spec.views[DEFAULT].actions.items()}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"wad": "cigg"}, "game.wad is 'cigg'.*did you mean cig"),
        ({"wad": "/no/such.wad"}, "game.wad is /no/such.wad, but there is no such file"),
        ({"wad": str(SCENARIOS / "cig.cfg")}, "cig.cfg is cut off, damaged or not a WAD"),
        ({"wad": "deathmatch"}, "deathmatch.wad has no map with deathmatch starts"),
        ({"wad": "cig", "map": "map03"}, "game.map is 'map03', which is not there in .*cig.wad"),
        ({"map": "map01 +quit"}, "game.map is 'map01 .quit'"),
        ({"players": 9}, "game.players is 9; it must be a number from 1 to 8"),
        ({"players": [2, 2]}, "list of different ones"),
        ({"players": 1}, "nobody to fight"),
        ({"players": 6, "bots": 3}, "together they must be at most 8"),
        ({"players": 2, "bots": 1}, "come to 3, but map01 of .*multi_deathmatch.wad has 2 deathmatch starts"),
        ({"buttons": ["ATACK"]}, "game.buttons: unknown button 'ATACK'; did you mean ATTACK"),
        ({"resolution": "128x72"}, r"such as \[128, 72\]"),
        ({"resolution": [4000, 72]}, r"to \[640, 480\]"),
        ({"config": str(SCENARIOS / "cig.wad")}, "named NAME.cfg"),
        ({"wad": "a\0b"}, "NUL"),
    ],
)
def test_a_mistake_is_refused_by_name_before_anything_starts(doom, scratch, settings, words):
    with pytest.raises(SparringError, match=words):
        doom(**settings)
    assert not list(scratch.iterdir())


def test_windows_is_refused_with_the_way_round(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(SparringError, match="run it under WSL"):
        game_spec({"name": "doom"})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a process on a core")
def test_cores_are_dealt_out_to_the_actors(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {2, 3, 5, 8})

    def shares(actors, **settings):
        return [list(actor_share({"name": "doom"} | settings, actor, actors)["cores"]) for actor in range(actors)]

    assert shares(1) == [[2, 3, 5, 8]]
    assert shares(3) == [[2, 8], [3], [5]]
    assert shares(3, cores=[5, 3]) == [[5], [3], [5]]
    with pytest.raises(SparringError, match=r"game\.cores is \[4\].*\[2, 3, 5, 8\]"):
        shares(1, cores=[4])


def test_making_the_game_starts_nothing(doom, scratch):
    spec = doom(wad="cig", players=[1, 2, 5], bots=1).spec
    assert {name: mode.teams for name, mode in spec.modes.items()} == {
        "solo": (0,),
        "duel": (0, 1),
        "ffa5": (0, 1, 2, 3, 4),
    }
    assert not processes_in(scratch)


def test_the_bench_preset_has_sample_factorys_network_and_actions():
    config, spec = resolve_config(game_source("doom-bench"))
    assert sorted(heads_of(spec).values()) == [2, 2, 2, 3, 3, 8, 21]
    assert [space.shape for space in spec.views[DEFAULT].observations.values()] == [(72, 128, 3), (23,)]
    assert sum(weights.numel() for weights in Policy(spec.views[DEFAULT], config.policy).parameters()) == 3_106_698


def test_engines_bound_the_matches_of_a_process():
    assert slots_for({"name": "doom"}, 64) == 16
    assert slots_for({"name": "doom", "players": [2, 8]}, 64) == 4
    assert slots_for({"name": "doom", "person": True}, 64) == actors_for({"name": "doom", "person": True}, 8) == 1


def test_a_path_is_stored_so_that_it_holds_in_any_folder(tmp_path, monkeypatch):
    (tmp_path / "own.wad").write_bytes(room(FACING))
    monkeypatch.chdir(tmp_path)
    table = complete_game_table({"name": "doom", "wad": "own.wad", "record": "matches"})
    assert (table["wad"], table["record"]) == (str(tmp_path / "own.wad"), str(tmp_path / "matches"))
    assert complete_game_table(table) == table
    assert complete_game_table({"name": "doom", "wad": "cig"})["wad"] == "cig"


def test_deathmatch_starts_are_counted_in_every_map_format(tmp_path):
    assert read_wad(SCENARIOS / "cig_with_unknown.wad").starts == {
        f"map0{number}": starts for number, starts in enumerate([25, 11, 21, 20, 16], 1)
    }
    freedoom = read_wad(Path(vizdoom.root_path, "freedoom2.wad"))
    assert freedoom.is_game and len(freedoom.starts) == 32 and min(freedoom.starts.values()) == 4
    doom_things = b"".join(struct.pack("<5h", 11, 11, 11, kind, 11) for kind in (11, 1, 11, 11))
    hexen_things = b"".join(struct.pack("<7h6x", 11, 11, 11, 11, 11, kind, 11) for kind in (1, 11))
    text = (
        b'Thing // type = 11;\n{ TYPE=11 ; } /* thing { type = 11; } */ thing { comment = "type = 11;"; type = 111; }'
    )
    lumps = [("E1M1", b""), ("THINGS", doom_things), ("HEXEN", b""), ("THINGS", hexen_things), ("BEHAVIOR", b"")]
    (tmp_path / "a.wad").write_bytes(wad([*lumps, ("TEXT", b""), ("TEXTMAP", text)]))
    assert read_wad(tmp_path / "a.wad").starts == {"e1m1": 3, "hexen": 1, "text": 1}
    assert make_engine_config(GameSettings(wad=str(tmp_path / "a.wad")))[0].game_wad.endswith("freedoom1.wad")


def test_a_map_whose_name_reads_like_an_argument_is_not_played(doom, tmp_path):
    (tmp_path / "a.wad").write_bytes(room(FACING, name="+quit"))
    with pytest.raises(SparringError, match="no map"):
        doom(wad=str(tmp_path / "a.wad"))


@given(st.data())
def test_a_damaged_wad_is_read_or_refused(tmp_path_factory, data):
    damaged = bytearray(room(FACING))
    for place in data.draw(st.lists(st.integers(-48, 11), max_size=4)):  # in the directory or the header
        damaged[place] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged.wad"
    path.write_bytes(damaged[: data.draw(st.none() | st.integers(0, len(damaged)))])
    try:
        assert all(starts <= 2 for starts in read_wad(path).starts.values())
    except SparringError as error:
        assert "damaged.wad" in str(error)


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.cfg")), ids=lambda path: path.stem)
def test_configs_read_as_they_do_in_vizdoom(path):
    engine, scenario = vizdoom.DoomGame(), read_scenario(path)
    assert engine.load_config(str(path))
    assert scenario.buttons == [button.name for button in engine.get_available_buttons()]
    assert scenario.variables == [variable.name for variable in engine.get_available_game_variables()]
    assert scenario.wad == Path(engine.get_doom_scenario_path()).name
    assert scenario.skill == engine.get_doom_skill()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_a_config_sets_the_map_buttons_and_rules(corridor, encoding, newline):
    path = Path(corridor).with_name("own.cfg")
    lines = [
        *("# ours", "doomScenarioPath = +map x.wad  # ours too", "vizdoom_path = /bin/false", "render_hud = False"),
        *("available_buttons =", "{ attack # fire", "JUMP }", "available_buttons += { TURN_LEFT TURN_RIGHT }"),
        *("available_game_variables = { HEALTH USER1 }", "game_args += +sv_infiniteammo 1  +sv_noautoaim 0"),
    ]
    path.write_bytes(newline.join(lines).encode(encoding))
    config = make_engine_config(GameSettings(config=str(path)))[0]
    assert config.wad == corridor and not config.rendering["hud"]
    assert [config.server_rules.get(f"sv_{name}") for name in ("infiniteammo", "noautoaim", "nojump")] == [
        "1",
        "0",
        None,
    ]
    spec = game_spec({"name": "doom", "config": str(path)})
    assert heads_of(spec) == {"turn": 3, "attack": 2, "jump": 2}
    assert spec.views[DEFAULT].observations["variables"].size == 24  # HEALTH is there already


@pytest.mark.parametrize(("value", "stored", "is_cut"), [("1", "1", True), ("True", "1", True), ("false", "0", False)])
def test_the_default_maps_script_is_cut_however_no_exit_is_spelled(tmp_path, value, stored, is_cut):
    (tmp_path / "a.cfg").write_text(f"game_args = +sv_noexit {value}")
    config = make_engine_config(GameSettings(config=str(tmp_path / "a.cfg")))[0]
    assert (config.server_rules["sv_noexit"], config.cuts_script) == (stored, is_cut)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("doom_mapp = map01", "unknown key doom_mapp; did you mean doom_map"),
        ("just words", "not KEY = VALUE"),
        ("available_buttons = { ATTACK", "braces"),
        ("available_game_variables = { HELTH }", "did you mean HEALTH"),
        ("game_args = +sv_nojump 0 +logfile x", "holds '.logfile x'"),
        ("game_args = +sv_nojump 0;quit", "may only set rules"),
        ("doom_skill = 9", "from 1 to 5"),
        ("render_hud = maybe", "true or false"),
    ],
)
def test_a_bad_line_of_a_config_is_named(tmp_path, line, words):
    (tmp_path / "a.cfg").write_text(f"# first\n{line}\n")
    with pytest.raises(SparringError, match=f"a.cfg, line 2: .*{words}"):
        read_scenario(tmp_path / "a.cfg")


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf\r\n", b"# doom_map = map01\n"])
def test_an_empty_config_is_refused(tmp_path, data):
    (tmp_path / "a.cfg").write_bytes(data)
    with pytest.raises(SparringError, match=r"a\.cfg sets nothing"):
        game_spec({"name": "doom", "config": str(tmp_path / "a.cfg")})


@given(
    st.lists(
        st.sampled_from(["available_buttons", "game_args", "doom_map", "=", "+=", "{", "}", "USE", "\n", " ", "#"])
        | st.text(max_size=3)
    )
)
def test_any_text_is_read_as_a_config_or_refused(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "any.cfg"
    path.write_bytes("".join(parts).encode())
    try:
        assert set(read_scenario(path).buttons) <= {"USE"}
    except SparringError as error:
        assert "any.cfg, line" in str(error) or "any.cfg sets nothing" in str(error)
