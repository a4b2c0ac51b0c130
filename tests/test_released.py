"""What an earlier release stored must open whole, and what was public must stay."""

import importlib.util
import shutil
from argparse import ArgumentParser

import pytest

import sparring
from sparring.cli.main import build_parser
from sparring.games import starcraft
from sparring.games.registry import game_spec, tools_of
from sparring.run.config import Config
from sparring.run.loading import presets
from sparring.settings import keys_of
from tests.driving import DOORS, ROOT, metrics_of

RELEASED = ROOT / "tests" / "released"
GAMES = ("rocket", "doom", "dota", "starcraft", "moba", "http")


def public_surface():
    commands = next(action.choices for action in build_parser()._actions if action.choices)
    flags = [f"{name} {flag}" for name, parser in commands.items() for flag in parser._option_string_actions]
    names = [f"{module.__name__}.{name}" for module in (sparring, starcraft) for name in module.__all__]
    return {*names, *flags, *keys_of(Config), *presets(), *(entry for game in GAMES for entry in surface_of(game))}


def surface_of(game):
    settings = importlib.import_module(f"sparring.games.{game}.game").GameSettings
    yield from keys_of(settings, f"{game} game.")
    yield from (f"{game} rewards.{term}" for term in (game_spec({"name": game}).rewards if game != "http" else ()))
    for name, tool in tools_of(game).items() if importlib.util.find_spec(f"sparring.games.{game}.tools") else ():
        tool.add_arguments(parser := ArgumentParser())
        yield from (f"tool {game} {name} {flag}" for flag in parser._option_string_actions)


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


@pytest.mark.parametrize("algorithm", ["coma", "dqn"])
def test_a_run_of_another_algorithm_resumes_with_its_optimiser(tmp_path, caplog, algorithm):
    run = shutil.copytree(RELEASED / f"{algorithm}-1", tmp_path / "run")
    updates = sparring.status(run).updates
    assert sparring.resume(run, steps=1, quiet=True).updates == updates + 1
    assert "afresh" not in caplog.text
    assert sparring.match(run, "random", matches=500).low > 0.75


@pytest.mark.parametrize("name", ["export-1.onnx", "outsider-1.safetensors"])
def test_an_exported_or_imported_model_of_format_1_plays(name):
    assert sparring.match(RELEASED / name, "random", game=DOORS, matches=500).low > 0.75


def test_a_recording_of_format_1_is_cloned(tmp_path, cli):
    cli("clone", RELEASED / "recording-1.safetensors", "--out", tmp_path / "clone", "--epochs=100")
    assert sparring.match(tmp_path / "clone", "random", game=DOORS, matches=500).low > 0.75
