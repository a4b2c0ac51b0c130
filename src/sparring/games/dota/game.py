"""Dota 2, 1v1 mid: on dotaservices if the settings name some, and otherwise on the simulator's own arrays."""

from sparring.core.game import Game
from sparring.games.dota.settings import GameSettings

__all__ = ["GameSettings", "make"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    if settings.servers:
        from sparring.games.dota.remote import RemoteLanes

        return RemoteLanes(settings, slots)
    from sparring.games.dota.simulator.direct import SimulatedLanes

    return SimulatedLanes(settings, slots)
