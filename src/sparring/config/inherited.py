"""Drops settings that come from a preset or an earlier stage where they conflict with those that the user typed."""

import copy
import re
from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean
from typing import Any

from sparring.algorithms.registry import ALGORITHMS
from sparring.algorithms.settings import AVERAGE, PPOSettings
from sparring.core.errors import SparringError
from sparring.core.spec import GameSpec
from sparring.games.registry import options_of, without_run_keys
from sparring.settings import parse_settings

Table = dict[str, Any]
_OPPONENTS = ("latest", "past", "scripted", "random", "imported")


def fit_inherited(table: Table, typed: Table, spec: GameSpec, *, has_weights: bool) -> Table:
    """`table` less what cannot go with `typed`, which it includes. A key that is dropped gets its default."""
    table = copy.deepcopy(table)
    sections = [table.setdefault(name, {}) for name in ("ppo", "policy", "league", "rewards")]
    if not all(isinstance(section, dict) for section in sections):
        return table  # it is about to be refused
    ppo, policy, league, rewards = sections

    def drop(section: str, key: str) -> None:
        if key not in typed.get(section, {}):
            table[section].pop(key, None)

    algorithm = ALGORITHMS.get(str(table.get("algorithm")))
    for section, key in algorithm.unsupported if algorithm else ():
        if section != "policy" or not has_weights:  # trained weights keep their shape
            drop(section, key)
    if "algorithm" in typed and algorithm:  # a built-in one has no options of its own
        table["own"] = typed.get("own", {})
    if ppo.get("reference") == AVERAGE and not ppo.get("averaging"):
        drop("ppo", "reference")
    if not policy.get("layers") and not policy.get("memory") and not has_weights:
        drop("policy", "layers")
    if "minibatches" not in typed.get("ppo", {}):
        with suppress(SparringError):
            sizes = parse_settings(PPOSettings, ppo)
            ppo["minibatches"] = min(sizes.minibatches, sizes.batch_steps)
    for term in rewards.keys() - spec.rewards.keys():
        drop("rewards", term)
    if not spec.bots:
        drop("league", "scripted")
    if "latest" in league and not any(league.get(key, key == "past") for key in _OPPONENTS):
        drop("league", "latest")
    if isinstance(league.get("modes"), dict):
        asked = typed.get("game", {}).get("modes", ())
        league["modes"] = _mode_shares(league["modes"], typed.get("league", {}).get("modes", {}), asked, spec)
    return table


def without_clashing(game: Table, typed: Table, error: SparringError) -> Table | None:
    """`game` without the `run_keys` that `error` names and the user did not type; None if dropping them cannot help."""
    named = set(re.findall(r"\w+", str(error))) & (game.keys() - without_run_keys(game).keys())
    if not (named & typed.keys() and named - typed.keys()):
        return None
    return {key: value for key, value in game.items() if key in typed or key not in named}


def with_view_kept(game: Table, earlier: Mapping[str, Any], typed: Mapping[str, Any]) -> Table:
    """Pins the parts of the `earlier` view that follow from other keys, such as padding, so that the weights fit."""
    with suppress(SparringError):
        view, now = options_of(earlier).view_keys, options_of(game).view_keys
        kept = game | {key: value for key, value in view.items() if key not in typed and now.get(key) != value}
        if options_of(kept).view_keys == view:
            return kept
    return game


def _mode_shares(shares: Table, typed: Table, asked: Any, spec: GameSpec) -> Table:
    """A mode that is left out of the shares is not played, so one that the user has just `asked` for gets the mean."""
    kept = {mode: share for mode, share in shares.items() if mode in spec.modes or mode in typed}
    if typed:
        return kept
    if not any(kept.values()):
        return {}
    return kept | {mode: fmean(map(float, kept.values())) for mode in asked if mode not in kept}
