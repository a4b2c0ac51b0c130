"""Finds the player that a PLAYER argument names."""

import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.registry import is_stock_game, named_module
from sparring.league.plan import RANDOM, SCRIPTED
from sparring.league.standings import standings
from sparring.league.store import Kind, LeagueStore
from sparring.policy.agent import Agent
from sparring.run.checkpoints import load_newest
from sparring.run.folder import POLICY_SUFFIX
from sparring.run.storage import Location
from sparring.settings import suggest


@dataclass(frozen=True)
class Player:
    name: str
    agent: Agent | None = None  # None for `random` and a game's bots
    from_local_run: bool = False

    def require_agent(self, purpose: str) -> Agent:
        if self.agent is None:
            raise SparringError(
                f"{purpose} needs a player with weights, and {self.name} has none; give a run or a policy file"
            )
        return self.agent

    def game(self) -> dict[str, Any] | None:
        """The game that it was trained for. A file from elsewhere does not get to choose which module is imported."""
        if self.agent is None:
            return None
        name = str(self.agent.game.get("name"))
        if not self.from_local_run and not is_stock_game(name):
            raise SparringError(
                f"{self.name} was trained for {name}, and playing that imports {named_module(name)}; "
                "if you trust it, name the game with --game"
            )
        return self.agent.game


def load_player(text: str) -> Player:
    if text in (RANDOM, SCRIPTED):
        return Player(text)
    location, version = Location(text), "latest"
    if location.is_file():
        inside_run = location.is_local and (Path(text).absolute().parent.parent / "config.toml").is_file()
        return Player(location.label, Agent.from_bytes(location.read(), location.label)[0], inside_run)
    name = location.label
    versioned = re.fullmatch(r"(.+)@([\w-]+)", text)
    if versioned and not location.is_file("config.toml"):
        location, version = Location(versioned[1]), versioned[2]
    if not location.is_file("config.toml"):
        raise SparringError(
            f"no player {name!r}; give a run folder, RUN@VERSION, RUN@best, a policy file, random or scripted"
        )
    return Player(name, _load_version(location, version), location.is_local)


def best_snapshot(store: LeagueStore) -> str | None:
    records = next((store.records(mode) for mode in store.modes()), [])
    snapshots = [member.name for member in store.members() if member.kind == Kind.SNAPSHOT and not member.retired]
    return standings(records, snapshots, RANDOM).best_of(snapshots)


def _load_version(location: Location, version: str) -> Agent:
    if version == "latest":
        names = location.names_in("checkpoints")
        return load_newest(names, lambda name: location.read(f"checkpoints/{name}"), location.label)[0]
    with closing(LeagueStore.of_run(location)) as store:
        stored = [member.name for member in store.members() if member.kind != Kind.BUILT_IN and not member.retired]
        chosen = best_snapshot(store) if version == "best" else version
    if chosen is None:
        raise SparringError(f"no snapshot of {location.label} is rated yet; leave out @best for the latest")
    name = f"v{int(chosen)}" if chosen.isdecimal() else chosen
    if name not in stored:
        raise SparringError(f"{location.label} has no version {name}; {suggest(name, [*stored, 'best', 'latest'])}")
    file = f"league/{name}{POLICY_SUFFIX}"
    try:
        return Agent.from_bytes(location.read(file), f"{location.label}@{name}")[0]
    except FileNotFoundError:
        raise SparringError(f"{location.label} has lost its file {file}; choose another version") from None
