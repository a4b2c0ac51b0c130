"""Files, counts and paths as people write them."""

import argparse
import io
import os
import sys

import pytest
import tomli_w

import sparring
from sparring import SparringError
from sparring.cli.main import build_parser, main
from sparring.cli.options import Parser
from sparring.config.loading import game_source, resolve_config
from sparring.games.registry import tools_of
from tests.driving import DOORS, SMALL_FLAGS


def resolved(table):
    return resolve_config(table)[0].model_dump(mode="json")


def as_floats(value):
    if isinstance(value, dict):
        return {key: as_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_floats(item) for item in value]
    return float(value) if type(value) is int else value


@pytest.mark.parametrize("name", ["rocket", "doom", "dota", "starcraft", "moba"])
def test_every_count_in_a_config_may_be_written_as_1e6(name):
    """TOML reads 1e6 as a float. The text shows whether each became a whole number again."""
    table = resolved(resolved(game_source(name)))
    assert tomli_w.dumps(resolved(as_floats(table))) == tomli_w.dumps(table)


def test_every_count_that_a_flag_takes_may_be_written_as_1e6():
    parsers = list(next(action.choices for action in build_parser()._actions if action.choices).values())
    for tool in (tool for game in ("doom", "starcraft", "moba") for tool in tools_of(game).values()):
        tool.add_arguments(parser := Parser())
        parsers.append(parser)
    counts = []
    for parser in parsers:
        for action in (action for action in parser._actions if action.type):
            try:
                plain = parser._get_value(action, "1000000")
            except argparse.ArgumentError:
                continue
            if isinstance(plain, int):
                counts.append(action.dest)
                assert [repr(parser._get_value(action, text)) for text in ("1e6", "1_000_000")] == ["1000000"] * 2
    assert {"steps", "matches", "port", "frames", "skip"} <= set(counts)


def test_a_script_may_give_a_count_as_1e6(own_run):
    assert sparring.match(own_run, "random", matches=2e1, seed=1e1) == sparring.match(
        own_run, "random", matches=20, seed=10
    )
    before = sparring.status(own_run).updates
    assert sparring.resume(own_run, steps=3e2, settings={"ppo.batch_steps": 2e2}, quiet=True).updates == before + 2
    with pytest.raises(SparringError, match=r"matches is 2\.5"):
        sparring.match(own_run, "random", matches=2.5)


@pytest.mark.parametrize(
    ("data", "cure"),
    [
        (b'mirror = "C:\\Users\\me"\n', "single quotes"),
        ("preset = \u201crocket\u201d\n".encode(), "straight quotes"),
        ("seed =\u00a07\n".encode(), "no-break space"),
        (b'preset = "ROCKET"\n', "did you mean rocket"),
        (b"[ppo]\nbatch_steps = 1,000,000\n", "1_000_000"),
        (b"[ppo]\r\nclip = 0,2", "0.5"),
        ("# caf\u00e9\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_common_slip_in_a_file_is_named_with_its_cure(tmp_path, data, cure):
    (tmp_path / "mine.toml").write_bytes(data)
    with pytest.raises(SparringError, match=cure):
        game_source(str(tmp_path / "mine.toml"))


def test_a_path_with_a_drive_letter_is_not_taken_for_a_module(cli):
    assert "cannot read C:\\games\\mine" in cli("train", "C:\\games\\mine", code=2)
    assert "no player" in cli("match", "C:\\runs\\mine@best", "random", code=2)
    assert "no player" in cli("match", "C:/runs/mine", "random", code=2)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("my caf\u00e9 \u65e5@best", "utf-16"), ("100%25 #1?mode=ro [a]*", "utf-8-sig"), ("file:x::y", "utf-8")],
)
def test_any_name_serves_for_a_run_a_config_and_a_player(tmp_path, monkeypatch, cli, name, encoding):
    monkeypatch.chdir(tmp_path)
    os.mkdir(name)
    run, config, card = f"{name}/{name}", f"{name}/{name}.toml", f"{name}/{name} player.toml"
    with open(config, "w", encoding=encoding, newline="\r\n") as file:
        file.write(f"single_process = true\nmirror = '{run} copy'\n[game]\nname = '{DOORS}'\n")
    with open(card, "w", encoding=encoding, newline="\r\n") as file:
        file.write(f"# caf\u00e9\nplayer = '{name}@v1'\n")
    assert cli("train", config, "--run", run, "--steps=1_000", *SMALL_FLAGS, "--json")["updates"] == 4
    assert cli("status", run, "--json")["run"] == run
    assert cli("league", run, "--json") == cli("league", f"{run} copy", "--json")
    players = [card, run, f"{run}@1", f"{run}/league/v1.safetensors"]
    assert len({cli("match", player, "random", "--matches=50", "--json")["score"] for player in players}) == 1
    cli("resume", run, "--steps=1", f"--set=league.imports.rival={card}")
    assert os.listdir() == [name]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_console_that_is_not_utf_8_shows_what_it_can(tmp_path, monkeypatch, encoding):
    """The streams are as Python makes them. The error stream passes for a terminal, to get the live panel."""
    for name, errors in (("stdout", "strict"), ("stderr", "backslashreplace")):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), encoding, errors))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    flags = [*SMALL_FLAGS, "--steps=1000", "--set=single_process=true", "--set=metrics_every_s=1e-9"]
    assert main(["train", DOORS, "--run", str(tmp_path / "\u65e5"), *flags]) == 0
    assert b"\\u65e5: 1,024 steps" in sys.stdout.buffer.getvalue()
    assert b"policy loss" in sys.stderr.buffer.getvalue()
    assert b"\\u2501" not in sys.stderr.buffer.getvalue()
