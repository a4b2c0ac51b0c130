"""Plugins that wrap OpenSpiel games, PettingZoo, Gymnasium and RLGym environments, and a user's own game."""

from sparring.games.common.loading import split_game_string
from sparring.games.plugin import Plugin


def _module_of(target: str) -> str:
    return target.partition(":")[0]


OPENSPIEL = Plugin(
    settings=f"{__name__}.openspiel:GameSettings",
    make=f"{__name__}.openspiel:make",
    discover_settings=f"{__name__}.openspiel:discover_settings",
    exact_exploitability=f"{__name__}.openspiel:exact_exploitability",
    extra="openspiel",
    forms={
        "openspiel:NAME": "an OpenSpiel game, such as openspiel:kuhn_poker",
        "openspiel:MODULE:NAME": "an OpenSpiel game of your own, written in Python",
    },
    module_in=lambda target: split_game_string(target)[0],
)
PETTINGZOO = Plugin(
    settings=f"{__name__}.pettingzoo:GameSettings",
    make=f"{__name__}.pettingzoo:make",
    extra="pettingzoo",
    forms={"pettingzoo:MODULE[:FACTORY]": "a PettingZoo environment, parallel or turn-based"},
    module_in=_module_of,
    names_factory=True,
)
GYMNASIUM = Plugin(
    settings=f"{__name__}.gymnasium:GameSettings",
    make=f"{__name__}.gymnasium:make",
    discover_settings=f"{__name__}.gymnasium:discover_settings",
    extra="gymnasium",
    forms={"gymnasium:[MODULE:]ID": "a single-agent Gymnasium environment, such as gymnasium:CartPole-v1"},
    module_in=lambda target: target.rpartition(":")[0] or None,
)
RLGYM = Plugin(
    settings=f"{__name__}.rlgym:GameSettings",
    make=f"{__name__}.rlgym:make",
    extra="rocket",
    forms={"rlgym:MODULE:FACTORY": "an RLGym 2 environment with your own components"},
    module_in=_module_of,
    names_factory=True,
)
OWN = Plugin(
    settings=f"{__name__}.own:GameSettings",
    make=f"{__name__}.own:make",
    forms={"MODULE:FACTORY": "your own game"},
    module_in=_module_of,
    names_factory=True,
)
