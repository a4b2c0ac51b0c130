"""Checks, before a run starts, that every player in `league.imports` can take a seat."""

import logging
from contextlib import closing

import numpy as np

from sparring.acting.guests import seat
from sparring.acting.runner import MatchRunner
from sparring.core.errors import SparringError
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import is_stock_game, make_game
from sparring.league.own_code import renew_import, require_same_code
from sparring.league.players import load_player
from sparring.policy.agent import Agent
from sparring.policy.outside.outsider import Contender, read_contender
from sparring.run.checkpoints import is_whole
from sparring.run.config import Config
from sparring.run.folder import RunFolder, player_file

log = logging.getLogger(__name__)


def new_imports(config: Config, folder: RunFolder, check: CodeCheck) -> dict[str, Contender]:
    """Those of which the league has no whole file. Its files are trusted from then on, so they are vetted here."""
    if not config.league.imports:
        return {}
    new, rng = {}, np.random.default_rng(0)
    with closing(make_game(config.game, 1)) as game:
        runner = MatchRunner(game, 1, rng)
        for name, source in config.league.imports.items():
            path, key = player_file(folder.league, name), f"league.imports.{name}"
            if is_whole(path):
                contender = read_contender(path.read_bytes(), key)
            else:
                if path.exists():
                    log.warning("%s is cut off, so it is imported again from %s", path, source)
                contender = new[name] = _load(source, key, config, check)
            seat(key, contender, runner, config.game, rng, greedy=False)
            if renew_import(key, contender, config.game, check):
                new[name] = contender
            if name == config.ppo.reference:
                if not isinstance(contender, Agent):
                    raise SparringError(
                        f"ppo.reference is {name}, which has no weights of sparring's kind; choose a run"
                    )
                contender.require_fit(game.spec, f"ppo.reference {name}")
    return new


def _load(source: str, key: str, config: Config, check: CodeCheck) -> Contender:
    player = load_player(source, config.game)
    if player.contender is None:
        raise SparringError(f"{key} needs a player with weights, and {source} has none; give a run or a policy file")
    require_same_code([player], config.game, check)
    contender, here = player.vetted(config.game), config.game["name"]
    trained_for = str(contender.game.get("name", here))
    if trained_for != here and not player.trusted and not is_stock_game(trained_for):
        contender.game = dict(config.game)  # or `match RUN@NAME` would import the module that a stranger named
    contender.game = {"name": here, **contender.game}
    return contender
