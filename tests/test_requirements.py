"""What the package asks of others."""

import importlib.metadata
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from sparring.core.errors import SparringError
from sparring.games.common import extras
from tests.driving import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def asked(lines, python="3.11"):
    requirements = map(Requirement, lines)
    return {r.name: r for r in requirements if not r.marker or r.marker.evaluate({"python_version": python})}


def test_no_torch_is_allowed_that_lets_a_file_get_round_weights_only():
    allowed = asked(PROJECT["dependencies"])["torch"].specifier
    assert ("2.9.1" in allowed, "2.10.0" in allowed) == (False, True)


def test_only_one_package_brings_the_module_pygame():
    names = {name for lines in PROJECT["optional-dependencies"].values() for name in asked(lines)}
    theirs = {Requirement(line).name for line in importlib.metadata.requires("pettingzoo")}
    assert len({name for name in names | theirs if name.startswith("pygame")}) == 1


@pytest.mark.parametrize(("extra", "python"), [("rocket", "3.13"), ("rocketsim", "3.11")])
def test_rocket_league_installs_without_the_package_that_asks_for_numpy_1(extra, python):
    wanted = asked(PROJECT["optional-dependencies"][extra], python)
    assert "rocketsim" in wanted and "rlgym-rocket-league" not in wanted and not wanted["rlgym"].extras


def test_missing_meshes_get_the_command_that_leaves_numpy_alone(tmp_path, monkeypatch):
    (tmp_path / "rlgym" / "api").mkdir(parents=True)
    (tmp_path / "rlgym" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rlgym", raising=False)
    with pytest.raises(SparringError, match=r"meshes.*pip install --no-deps rlgym-rocket-league"):
        extras.require_extra("rocket", "Rocket League")
