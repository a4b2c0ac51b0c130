"""Reads a ViZDoom `.cfg` file.

ViZDoom's own loader skips a bad line with a warning, and lets a file name the program to run and its arguments. This
one reads only the keys that describe the match, so an untrusted file is safe.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import vizdoom

from sparring.core.errors import SparringError
from sparring.core.files import read_config_text
from sparring.settings import suggest

_SERVER_RULE = re.compile(r"\+(sv_\w+|dmflags2?) (\d+(?:\.\d+)?|true|false)(?: |$)", re.ASCII)
_COMMENT = re.compile(r"(?<!\S)#.*")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_KEYS = ["game_args", *(name.removeprefix("set_") for name in dir(vizdoom.DoomGame) if name.startswith("set_"))]
_SPELLINGS = {key.replace("_", ""): key for key in _KEYS}


@dataclass
class Scenario:
    wad: str = ""
    game_wad: str = ""
    map: str = ""
    skill: int = 3
    buttons: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    rendering: dict[str, bool] = field(default_factory=dict)  # such as "hud"
    server_rules: dict[str, str] = field(default_factory=dict)  # such as "sv_infiniteammo"; true is stored as "1"


def read_scenario(path: Path) -> Scenario:
    statements = list(_statements(read_config_text(path, errors="replace"), path))
    if not statements:
        raise SparringError(f"{path} sets nothing; write lines such as doom_map = map01 in it, or drop game.config")
    scenario = Scenario()
    for number, key, appends, value in statements:
        try:
            _apply(scenario, key, appends, value)
        except ValueError as error:
            raise SparringError(f"{path}, line {number}: {error}") from None
    return scenario


def known_names(names: list[str], kind: type, what: str) -> list[str]:
    """Checks `names` against the enum `kind`, and returns them in upper case without repeats."""
    known = list(kind.__members__)  # type: ignore[attr-defined]
    for name in names:
        if name.upper() not in known:
            raise ValueError(f"unknown {what} {name!r}; {suggest(name.upper(), known)}")
    return list(dict.fromkeys(name.upper() for name in names))


def _statements(text: str, path: Path) -> Iterator[tuple[int, str, bool, str]]:
    """Yields (line number, key, whether it uses `+=`, value). A list in braces may span several lines."""
    stripped = ((number, _COMMENT.sub("", line).strip()) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1))
    lines = ((number, line) for number, line in stripped if line)
    for number, line in lines:
        statement = re.fullmatch(r"(\w+)\s*(\+?)=\s*(.*)", line)
        if not statement:
            raise SparringError(f"{path}, line {number}: it is not KEY = VALUE")
        written, plus, value = statement.groups()
        key = _SPELLINGS.get(written.lower().replace("_", ""))
        if key is None:
            raise SparringError(f"{path}, line {number}: unknown key {written}; {suggest(written.lower(), _KEYS)}")
        if key.startswith("available_"):
            parts = [value]
            while "}" not in parts[-1] and (more := next(lines, None)):
                parts.append(more[1])
            value = " ".join(parts).strip()
        yield number, key, bool(plus), value


def _apply(scenario: Scenario, key: str, appends: bool, value: str) -> None:
    if key == "doom_scenario_path":
        scenario.wad = value
    elif key == "doom_game_path":
        scenario.game_wad = value
    elif key == "doom_map":
        scenario.map = value
    elif key == "doom_skill":
        if value not in ("1", "2", "3", "4", "5"):
            raise ValueError(f"doom_skill is {value!r}; it must be from 1 to 5")
        scenario.skill = int(value)
    elif key == "available_buttons":
        scenario.buttons = known_names(scenario.buttons * appends + _listed(value), vizdoom.Button, "button")
    elif key == "available_game_variables":
        names = scenario.variables * appends + _listed(value)
        scenario.variables = known_names(names, vizdoom.GameVariable, "game variable")
    elif key.startswith("render_") and key != "render_all_frames":
        if value.lower() not in _FLAGS:
            raise ValueError(f"{key} is {value!r}; it must be true or false")
        scenario.rendering[key.removeprefix("render_")] = _FLAGS[value.lower()]
    elif key == "game_args":
        words = " ".join(value.lower().split())
        if rest := _SERVER_RULE.sub("", words):
            raise ValueError(f"game_args holds {rest.strip()!r}; it may only set rules, as in +sv_infiniteammo 1")
        rules = {name: str(int(_FLAGS[text])) if text in _FLAGS else text for name, text in _SERVER_RULE.findall(words)}
        scenario.server_rules = (scenario.server_rules if appends else {}) | rules


def _listed(value: str) -> list[str]:
    if not re.fullmatch(r"\{[^{}]*\}", value):
        raise ValueError("a list must be in braces, as in { ATTACK USE }")
    return value[1:-1].split()
