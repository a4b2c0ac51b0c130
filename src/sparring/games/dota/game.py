"""Dota 2, 1v1 mid: on dotaservices if the settings name some, and otherwise on the simulator's own arrays."""

from contextlib import AbstractContextManager

from sparring.core.game import Game
from sparring.games.dota.settings import USUAL_PORT, GameSettings

__all__ = ["GameSettings", "make", "serve_simulator"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    if settings.servers:
        from sparring.games.dota.remote import RemoteLanes

        return RemoteLanes(settings, slots)
    from sparring.games.dota.simulator.direct import SimulatedLanes

    return SimulatedLanes(settings, slots)


def serve_simulator(settings: GameSettings, host: str, port: int | None) -> AbstractContextManager[list[str]]:
    from sparring.games.dota.simulator.server import LaneService, serve

    return serve(LaneService(), host, USUAL_PORT if port is None else port)
