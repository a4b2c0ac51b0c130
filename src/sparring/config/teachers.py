"""A teacher joins the league like any import, and so is copied, rated, mirrored and sent to workers like one."""

from itertools import count
from typing import Any

from sparring.config.settings import LeagueSettings
from sparring.core.errors import SparringError
from sparring.core.search import mcts_simulations
from sparring.core.spec import GameSpec

Table = dict[str, Any]
WITH_TEACHER = "with_teacher"  # a table of a preset, which overrides the rest of it in a run that has a teacher


def teacher_in(table: Table) -> Any:
    """`teacher.player`, of a table that may not have been checked yet."""
    return table["teacher"].get("player") if isinstance(table.get("teacher"), dict) else None


def with_teacher_in_league(table: Table, typed: Table, spec: GameSpec) -> Table:
    """`teacher.player` becomes the name of a bot or an import, and by default a validation opponent."""
    if not (player := teacher_in(table)):
        return table
    if player == "random":
        raise SparringError("random has nothing to teach; give a run, a model or a bot as the teacher")
    league = dict(table.get("league", {}))
    imports = league.get("imports", {})
    if player in ("scripted", *spec.bots[:1]):
        name = "scripted"
    elif player in (*spec.bots, *imports) or mcts_simulations(player):
        name = player
    else:
        names = (f"teacher{number}" if number > 1 else "teacher" for number in count(1))
        name = next(name for name in names if imports.get(name, player) == player)
        league["imports"] = imports | {name: player}
    if teacher_in(typed) and "validation" not in typed.get("league", {}):
        league["validation"] = [*dict.fromkeys([name, *league.get("validation", LeagueSettings().validation)])]
    return table | {"league": league, "teacher": table["teacher"] | {"player": name}}
