"""What an earlier release stored must open whole, and what was public must stay."""

import inspect
import re
import shutil
import tomllib
from argparse import ArgumentParser
from contextlib import closing
from dataclasses import fields, is_dataclass
from enum import EnumType
from pkgutil import resolve_name
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

import sparring
from sparring.cli.main import build_parser
from sparring.config.loading import presets
from sparring.config.settings import Config
from sparring.evaluation.matches import MatchResult
from sparring.games import starcraft
from sparring.games.adapters import OWN
from sparring.games.registry import game_spec, make_game, plugins, tools_of
from sparring.players.player_files import PlayerFile
from sparring.settings import keys_of
from sparring.training.status import RunStatus, Worker
from tests.driving import DOORS, ROOT, configure, metrics_of, new_actor, new_agent
from tests.servers import free_port

RELEASED = ROOT / "tests" / "released"
GAMES = ("rocket", "doom", "dota", "starcraft", "moba", "http")
COMMANDS = ("train", "resume", "status", "match")  # in Python they take the commands' options
ADAPTERS = ("openspiel", "pettingzoo", "rlgym", "own")
MANUAL = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md") if page.name != "architecture.md")
DOCUMENTED = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))))
CALLERS = {"http": {"game.observations": {"x": [1]}, "game.actions": {"a": 2}}, "moba": {"game.simulator": False}}


def public_surface():
    """The routes of `dashboard` and `watch` serve only their own pages, and are private."""
    commands = next(action.choices for action in build_parser()._actions if action.choices)
    return {
        *(entry for name, parser in commands.items() for entry in flags_of(name, parser)),
        *(entry for module in (sparring, starcraft) for entry in names_of(module)),
        *(f"{kind.__name__}.{field.name}" for kind in (RunStatus, Worker, MatchResult) for field in fields(kind)),
        *keys_of(Config),
        *keys_of(PlayerFile, "player file "),
        *presets(),
        *(entry for game in GAMES for entry in surface_of(game)),
        *(f"{game} {route}" for game in CALLERS for route in routes_of(game)),
        *(key for name in ADAPTERS for key in keys_of(settings_of(name), f"{name} game.")),
    }


def flags_of(command, parser):
    yield from (f"{command} {flag}" for flag in parser._option_string_actions)
    for action in parser._actions:
        words = [choice for choice in action.choices or () if isinstance(choice, str)]
        yield from (f"{command} {action.dest}={word}" for word in words)


def names_of(module):
    for name in module.__all__:
        yield (label := f"{module.__name__}.{name}")
        member = getattr(module, name)
        if isinstance(member, EnumType):
            yield from (f"{label}.{state.name}" for state in member)
        elif inspect.isfunction(member) or is_dataclass(member):
            keywords = inspect.signature(member).parameters
            yield from (f"{label}({keyword})" for keyword in keywords if name in COMMANDS or keyword in DOCUMENTED)


def settings_of(name):
    return resolve_name((OWN if name == "own" else plugins()[name]).settings)


def surface_of(game):
    yield from keys_of(settings_of(game), f"{game} game.")
    yield from (f"{game} rewards.{term}" for term in (game_spec({"name": game}).rewards if game != "http" else ()))
    for name, tool in tools_of(game).items() if plugins()[game].tools else ():
        tool.add_arguments(parser := ArgumentParser())
        yield from flags_of(f"tool {game} {name}", parser)


def routes_of(game):
    """Its server answers a path that it does not have with those that it has."""
    config, spec = configure(game, {"game.port": (port := free_port()), **CALLERS[game]})
    with closing(make_game(config.game, 1)) as served, pytest.raises(HTTPError) as refusal:
        new_actor(config, spec, new_agent(config, spec), slots=1, game=served).step()
        urlopen(f"http://127.0.0.1:{port}/nowhere")
    return re.findall(r"[A-Z]+ /\w*", refusal.value.read().decode())


def test_nothing_public_has_gone_and_all_that_is_public_is_pinned():
    assert set((RELEASED / "surface.txt").read_text().splitlines()) == public_surface()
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
    ppo = tomllib.loads((run / "config.toml").read_text())["ppo"]
    assert (ppo["optimiser"], ppo["entropy_limit"], ppo["log_barrier"]) == ("adam", 1, 0)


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
