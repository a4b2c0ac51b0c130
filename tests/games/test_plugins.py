"""A game in a package of its own works through the command line as a built-in one does."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.driving import ROOT


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder into which pip has installed the example plugin."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(ROOT / "examples" / "plugin", folder / "source")
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, "--target", folder / "site", source], check=True)
    shutil.rmtree(source)
    return folder / "site"


def run(*arguments, path, cwd):
    """Runs a command with the folders `path` on Python's path. Returns its JSON result and its stderr."""
    folders = [*map(str, path), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-m", "sparring", *arguments, "--json"],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_an_installed_plugin_is_listed_checked_trained_and_played(packages, tmp_path):
    def cli(*arguments):
        return run(*arguments, path=[packages], cwd=tmp_path)[0]

    (listed,) = (game for game in cli("games")["games"] if game["name"] == "tug")
    assert (listed["description"], listed["installed"]) == ("Tug of war with secret bids, from an example plugin", True)

    report = cli("check", "tug", "--matches=20", "--set=game.rounds=5")
    assert (report["matches"], report["decisions"], report["problems"]) == (20, 20 * 5 * 2, [])

    # Of 4³ plans, the last pull is unaffordable in 3 after (3, 3), in 2 after each of (3, 2) and (2, 3), and in 1
    # after each of (3, 1), (2, 2) and (1, 3).
    assert cli("tool", "tug", "plans", "--rounds=3") == {"plans": 64 - 3 - 2 * 2 - 3 * 1}

    flags = ["--steps=2000", "--set=ppo.batch_steps=1000", "--set=acting.matches=8", "--set=actors=1"]
    assert cli("train", "tug", "--run=run", *flags)["steps"] >= 2000
    assert (tmp_path / "run" / "logs" / "actor-0.log").is_file()

    result = cli("match", "run", "random", "--matches=20")
    assert result["wins"] + result["draws"] + result["losses"] == 20


def test_a_plugin_that_cannot_be_loaded_is_left_out_with_a_warning(packages, tmp_path):
    (metadata := tmp_path / "broken-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[sparring.games]\nbroken = broken_game:PLUGIN\n")
    (tmp_path / "broken_game.py").write_text("import absent_dependency\n")

    listing, warning = run("games", path=[packages, tmp_path], cwd=tmp_path)
    assert {game["name"] for game in listing["games"]} & {"broken", "rocket", "tug"} == {"rocket", "tug"}
    assert warning.count("the game broken is left out") == 1
    assert "absent_dependency" in warning

    report, _ = run("check", "tug", "--matches=2", path=[packages, tmp_path], cwd=tmp_path)
    assert (report["matches"], report["problems"]) == (2, [])
