"""Finds the player that a PLAYER argument names."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sparring.config.loading import merge
from sparring.core.errors import SparringError
from sparring.core.search import checked_simulations, mcts_simulations
from sparring.core.secret_args import secrets_in, with_hidden_filled, without_addresses
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import (
    complete_game_table,
    importers,
    is_real_game,
    is_stock_game,
    local_keys_of,
    named_module,
    without_local_keys,
    without_run_keys,
)
from sparring.league.plan import RANDOM, SCRIPTED
from sparring.league.standings import best_snapshot
from sparring.league.store import Kind, LeagueStore
from sparring.models.agent import Agent, Trust, trusts_all, untrusted_code
from sparring.own_code.importing import CODE_NAME
from sparring.own_code.store import use_code
from sparring.players import importing, player_files
from sparring.players.external import ExternalPolicy, PlayerModel, read_player_model
from sparring.players.player_files import PlayerFile
from sparring.players.trust import code_named_in, code_of, first_unallowed
from sparring.settings import suggest, whole_number
from sparring.storage.folder import POLICY_SUFFIX, RunFolder
from sparring.storage.location import Location
from sparring.storage.newest import load_newest
from sparring.storage.stages import CHECKPOINT_VERSION, checkpoints_named

Table = dict[str, Any]


@dataclass(frozen=True)
class Player:
    name: str
    model: PlayerModel | None = None  # None for `random`, `mcts:N` and a game's bots
    trusted: bool = False  # its table comes from a local run, or the user wrote it
    allowed: tuple[str, ...] = ()  # code that it may name even if it is not trusted
    foreign: bool = False  # another tool made it, so its table holds a view and not the rules of a match
    real_game: bool = False  # it was trained on the real game, which its table may no longer show
    bare_onnx: bool = False  # an ONNX model whose file does not record its view
    described: str | None = None  # the PLAYER that its player file names
    search: int | None = None  # simulations before each move

    @property
    def source(self) -> str:
        return self.described or self.name

    @property
    def agent(self) -> Agent | None:
        return self.model if isinstance(self.model, Agent) else None

    def searching(self, simulations: int | None) -> "Player":
        if simulations is None:
            return self
        if self.agent is None:
            self.require_agent("search")
        return replace(self, search=checked_simulations(whole_number("search", simulations), "search"))

    def require_agent(self, purpose: str) -> Agent:
        if self.agent is None:
            has = "is an ONNX model or a class" if self.model else "has none"
            raise SparringError(
                f"{purpose} needs a player with weights of sparring's kind, and {self.name} {has}; "
                "give a run, a policy file or a checkpoint that a game can import"
            )
        if self.agent.handicap:
            raise SparringError(f"{purpose} takes only the weights of {self.name}, not its handicap; give it without")
        return self.agent

    def game(self, named: Mapping[str, Any] | None = None) -> Table | None:
        """The table of the game that it was trained for. An untrusted file may not choose a module to import.

        `named` is the part of the table that the user has written.
        """
        if self.model is None or "name" not in self.model.game:
            return None
        name = str(self.model.game["name"])
        if not (self.trusted or is_stock_game(name) or name in (*self.allowed, (named or {}).get("name"))):
            raise SparringError(
                f"{self.name} was trained for {name}, and playing that imports {named_module(name)}; "
                "if you trust it, name the game with --game"
            )
        table = self._vetted(name, code_named_in(named)).game
        # An invalid table reports no code. The user's keys may make it valid, so the merged table is checked too.
        self._require_allowed(code_of(merge(table, dict(named or {}))), code_named_in(named))
        return table

    def vetted(self, host: Mapping[str, Any]) -> PlayerModel:
        """The model, ready for the game `host`. If untrusted, it loses its local keys and its code must be allowed."""
        model = self._vetted(host["name"], code_of(host))
        if self.bare_onnx and isinstance(model, ExternalPolicy):
            model.game = importing.view_of_onnx(model, self.source, host)
        return model

    def _vetted(self, game: str, named: Iterable[str]) -> PlayerModel:
        model = self.model
        assert model is not None
        if not self.trusted:
            kept = without_local_keys({"name": game, **model.game})
            model.game = {key: value for key, value in kept.items() if key in model.game}
        bot = model.code if isinstance(model, ExternalPolicy) else None
        self._require_allowed(code_of({"name": game, **model.game}, bot), named)
        return model

    def _require_allowed(self, targets: Iterable[str], named: Iterable[str]) -> None:
        if not self.trusted and (code := first_unallowed(targets, (*self.allowed, *named))):
            raise untrusted_code(self.name, code)


def load_player(text: str, host: Table | None = None, *, bots: bool = False, allow: tuple[str, ...] = ()) -> Player:
    """`host` is the table of the game to be played, if known. With `bots`, a word may name one of that game's bots.

    `allow` has encoders that the user has named, and that an untrusted file may therefore import.
    """
    if text.lower().endswith(player_files.SUFFIX) and os.path.isfile(text):
        return _mark_real_game(_load_player_file(Path(text), host or {}))
    player = _find(text, PlayerFile.model_construct(allow=allow), host or {})
    if player is None and not (bots and re.fullmatch(r"[\w-]+", text)):
        raise no_such_player(Location(text).label)
    return _mark_real_game(player) if player else Player(text)


def _mark_real_game(player: Player) -> Player:
    """Sets `real_game` while the table still has the local keys that show it."""
    is_real = (player.agent and player.agent.real_game) or (player.model and is_real_game(player.model.game))
    return replace(player, real_game=True) if is_real else player


def no_such_player(name: str) -> SparringError:
    return SparringError(
        f"no player {name!r}; give a run folder, RUN@VERSION, RUN@best, a policy file, random, scripted, mcts:N, "
        "or one from outside (see docs/outside-players.md)"
    )


def _load_player_file(path: Path, host: Table) -> Player:
    stated = player_files.read_player_file(path)
    is_path = "://" not in stated.player and not re.fullmatch(CODE_NAME, stated.player)
    text = str(path.absolute().parent / os.path.expanduser(stated.player)) if is_path else stated.player
    player = _find(text, stated, host)
    if player is None or player.model is None:
        raise SparringError(f"{path} names the player {Location(text).label}, and no model or run is there")
    player.model.handicap += stated.handicap * (1 - player.model.handicap)  # a league's import may have one already
    own = player.model.game
    if "name" in own and stated.game.get("name", own["name"]) != own["name"]:
        own = {}  # another game has other keys
    if not player.trusted and any(secrets_in({"name": own.get("name"), **stated.game})):
        own = without_addresses(own)
    game = player.model.game = merge(own, stated.game)
    if stated.game and "name" in game:
        try:
            complete_game_table(game)
        except SparringError as error:
            raise SparringError(f"{path}: {error}") from None
    return replace(player, name=str(path), described=player.name, allowed=(*stated.allow, *code_named_in(stated.game)))


def _find(text: str, stated: PlayerFile, host: Table) -> Player | None:
    if text in (RANDOM, SCRIPTED) or mcts_simulations(text):
        return Player(text)
    location = Location(text)
    name = location.label
    if location.is_file():
        return _load_file(location, stated, host)
    if location.is_file("config.toml"):
        return Player(name, _with_run_values(_load_version(location, "latest", stated), location), location.is_local)
    versioned = re.fullmatch(r"(.+)@([\w-]+)", text)
    if versioned and (run := Location(versioned[1])).is_file("config.toml"):
        model = _with_run_values(_load_version(run, versioned[2], stated), run)
        return Player(name, model, run.is_local, foreign=isinstance(model, ExternalPolicy))
    if location.is_local and os.path.isdir(text) and (found := importing.import_folder(Path(text), stated, host)):
        return Player(name, found, trusted=True, foreign=True)
    if re.fullmatch(CODE_NAME, text):
        return Player(name, importing.import_class(text), trusted=True, foreign=True)
    return None


def _load_file(location: Location, stated: PlayerFile, host: Table) -> Player:
    """The suffix decides how a file is read, not its contents, so that a program cannot pass as a policy file."""
    name, path = location.label, Path(location.root)
    suffix = Path(name).suffix.lower()
    is_built_in = suffix in (POLICY_SUFFIX, importing.ONNX_SUFFIX, player_files.SUFFIX)
    candidates = [] if is_built_in else [importer for importer in importers() if suffix in importer.suffixes]
    if (candidates or suffix == player_files.SUFFIX) and not location.is_local:
        raise SparringError(f"{name} can choose code to run, so it must be a local file; download it if you trust it")
    if candidates and not _is_safetensors(path):
        return Player(name, importing.import_file(path, candidates, stated, host), trusted=True, foreign=True)
    if suffix == importing.ONNX_SUFFIX:
        if location.is_local:
            importing.require_small(path, path.stat().st_size)
        external = importing.import_onnx(location.read(), name)
        if description := external.onnx.description:
            return Player(name, external, real_game=description.real_game)
        return Player(name, external, foreign=True, bare_onnx=True)
    run = RunFolder(path.absolute().parent.parent)
    inside_run = location.is_local and path.absolute().parent in (run.league, run.checkpoints) and run.config.is_file()
    model = read_player_model(location.read(), name, _trust(run.path if inside_run else None, stated))
    if inside_run:
        _with_run_values(model, Location(str(run.path)))
    return Player(name, model, inside_run, foreign=isinstance(model, ExternalPolicy))


def _trust(local_run: Path | None, stated: PlayerFile) -> Trust:
    """A local run may name any encoder, and brings the code that came from its script. Others need a player file."""
    if local_run:
        use_code(local_run)
        return trusts_all
    return lambda code: not first_unallowed([code], stated.allow)


def _with_run_values(model: PlayerModel, run: Location) -> PlayerModel:
    """Fills in what policy files leave out from a local run's config. A run at a URL is not trusted for this."""
    if run.is_local:
        with suppress(SparringError):  # if the player needs a missing value, the game reports it
            own = RunFolder(Path(run.root)).read_config().get("game")
            if isinstance(own, dict) and (name := own.get("name")) == model.game.get("name"):
                local = {key: value for key, value in without_run_keys(own).items() if key in local_keys_of(str(name))}
                model.game = local | with_hidden_filled(model.game, own)
                model.fingerprint = with_hidden_filled(model.fingerprint, {"game": own})
    return model


def _is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'


def _load_version(location: Location, version: str, stated: PlayerFile) -> PlayerModel:
    trusts = _trust(Path(location.root) if location.is_local else None, stated)
    file = f"league/{version}{POLICY_SUFFIX}"  # an imported player may have a name such as stage1
    if version == "latest" or (CHECKPOINT_VERSION.fullmatch(version) and not location.is_file(file)):
        names = checkpoints_named(location, version)
        return load_newest(names, lambda name: location.read(f"checkpoints/{name}"), location.label, trusts)[0]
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
        return read_player_model(location.read(file), f"{location.label}@{name}", trusts)
    except FileNotFoundError:
        raise SparringError(f"{location.label} has lost its file {file}; choose another version") from None


def require_same_code(players: Iterable[Player], host: Table, check: CodeCheck) -> None:
    """Checks players that are about to be seated in the game `host`."""
    for player in players:
        if player.model and (stored := player.model.fingerprint):
            check.require_same(player.name, stored, _table_for(player.vetted(host), host), trusted=player.trusted)


def renew_import(label: str, model: PlayerModel, host: Table, check: CodeCheck) -> bool:
    """Checks a league's copy of an imported player. True if a change was allowed, so that it must be stored again."""
    table = _table_for(model, host)
    is_same = check.require_same(label, model.fingerprint, table, trusted=False)
    if model.fingerprint:  # the league's files are trusted, so they must not keep untrusted arguments
        model.fingerprint = check.take(table)
    return not is_same


def _table_for(model: PlayerModel, host: Table) -> Table:
    """In a plugin's game a player keeps its own view. In any other it gets the host's."""
    return model.game if model.game.get("name") == host["name"] and not named_module(host["name"]) else host
