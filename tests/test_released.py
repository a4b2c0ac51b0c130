"""What an earlier release stored must open whole, and what was public must stay."""

import shutil

import sparring
from sparring.cli.main import build_parser
from sparring.run.config import Config
from sparring.settings import keys_of
from tests.driving import ROOT, metrics_of

RELEASED = ROOT / "tests" / "released"


def public_surface():
    commands = next(action.choices for action in build_parser()._actions if action.choices)
    flags = [f"{name} {flag}" for name, parser in commands.items() for flag in parser._option_string_actions]
    return {*(f"sparring.{name}" for name in sparring.__all__), *flags, *keys_of(Config)}


def test_nothing_public_has_gone():
    assert set((RELEASED / "surface.txt").read_text().splitlines()) <= public_surface()
    assert all(getattr(sparring, name) for name in sparring.__all__)


def test_a_run_of_format_1_is_read_played_and_resumed(tmp_path, cli):
    run = shutil.copytree(RELEASED / "format-1", tmp_path / "run")
    before, rows = sparring.status(run), metrics_of(run)
    assert before.steps == rows[-1]["steps"] > 0
    assert {player["name"] for player in cli("league", run, "--json")["players"]} >= {"random", "scripted", "v1"}
    for player in (run, f"{run}@best", run / "league" / "v1.safetensors"):
        assert sparring.match(player, "random", matches=500).low > 0.75
    assert sparring.resume(run, steps=1, quiet=True).updates == before.updates + 1
    assert metrics_of(run)[: len(rows)] == rows
