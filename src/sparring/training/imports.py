"""Checks, before a run starts, that every player in its league can take a seat."""

import logging
from collections.abc import Container, Mapping
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np

from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.files import write_atomically
from sparring.core.game import OWN_VIEW
from sparring.core.secret_args import without_addresses
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import make_game, without_local_keys
from sparring.models.agent import Agent, trusts_all
from sparring.own_code.store import save_code
from sparring.players.external import PlayerModel, read_player_model
from sparring.players.loading import load_player, renew_import, require_same_code
from sparring.rollout.external_seats import seat, view_change
from sparring.rollout.runner import MatchRunner
from sparring.rollout.teacher import Teacher
from sparring.storage.checkpoints import is_whole
from sparring.storage.folder import RunFolder, player_file

log = logging.getLogger(__name__)


def new_imports(
    config: Config, folder: RunFolder, check: CodeCheck, known: Container[str] = ()
) -> dict[str, PlayerModel]:
    """The imports that are not `known` or have no whole file. They are vetted here: a league trusts its files."""
    earlier = folder.read_config()["game"] if folder.config.is_file() and folder.read_status() else config.game
    if not config.league.imports and earlier == config.game:
        return {}
    new, rng = {}, np.random.default_rng(0)
    with closing(make_game(config.game, 1)) as game:
        runner = MatchRunner(game, 1, rng)
        if change := view_change(earlier, runner, config.game):
            raise SparringError(
                f"game.{change[0]} is {change[1]} for the versions in this run's league, and they cannot keep that if "
                "it changes; start a new run with --init"
            )
        for name, source in config.league.imports.items():
            path, key = player_file(folder.league, name), _key_of(name, config)
            if name in known and is_whole(path):
                model = read_player_model(path.read_bytes(), key, trusts_all)
            else:
                if name in known and path.exists():
                    log.warning("%s is cut off, so it is imported again from %s", path, source)
                model = new[name] = _load(source, key, config, check)
            seated = seat(key, model, runner, config.game, rng, greedy=False, in_league=name not in new)
            if name == config.teacher.player:
                Teacher(runner, seated, (), 1)  # it refuses a player that cannot teach in this game
            if name == config.ppo.reference:
                if not isinstance(model, Agent):
                    raise SparringError(
                        f"ppo.reference is {name}, which has no weights of sparring's kind; choose a run"
                    )
                if model.handicap:
                    raise SparringError(f"ppo.reference takes only the weights of {name}; import it without a handicap")
                model.require_fit(game.spec, f"ppo.reference {name}")
                if name in new and seated.view != OWN_VIEW:
                    raise SparringError(
                        f"ppo.reference is {name}, which has a view or a pace of its own, and would be shown this "
                        "game's; train with its [game] settings"
                    )
            if renew_import(key, model, config.game, check):
                new[name] = model
    return new


def credit_teacher(agent: Agent, config: Config, new: Mapping[str, PlayerModel], folder: RunFolder) -> None:
    """Notes in `agent` whom it learns from, by a name with no folders, and whom that player learned from."""
    names = [name := config.teacher.player]
    if name in config.league.imports:
        model = new.get(name) or read_player_model(player_file(folder.league, name).read_bytes(), name, trusts_all)
        names = [PureWindowsPath(config.league.imports[name]).name or name, *model.teachers]  # either slash splits it
    agent.teachers = tuple(dict.fromkeys(filter(None, [*agent.teachers, *names])))


def store_imports(folder: RunFolder, imports: dict[str, PlayerModel]) -> None:
    for name, player in imports.items():
        if isinstance(player, Agent):
            save_code(folder.path, player.settings.encoder)
        write_atomically(player_file(folder.league, name), player.to_bytes())


def _key_of(name: str, config: Config) -> str:
    return "the teacher" if name == config.teacher.player else f"league.imports.{name}"


def _load(source: str, key: str, config: Config, check: CodeCheck) -> PlayerModel:
    player = load_player(source, config.game)
    if player.model is None:
        raise SparringError(f"{key} needs a player with weights, and {source} has none; give a run or a policy file")
    require_same_code([player], config.game, check)
    model = player.vetted(config.game)
    model.game = without_local_keys({"name": config.game["name"], **model.game})
    if player.agent:
        player.agent.real_game = player.real_game
    if not player.trusted:  # a league's player is given the run's secrets
        model.game = without_addresses(model.game)
    return model
