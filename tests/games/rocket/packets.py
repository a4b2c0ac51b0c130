"""Real RLBot packets of a RocketSim arena."""

import numpy as np
from rlbot import flat

from sparring.games.rocket.rlbot.arena_packets import game_packet, pads_of, player_of
from sparring.games.rocket.state import CONTROLS


def packet_of(arena, frame, phase=flat.MatchPhase.Active, cars=None):
    """It has been through the wire's format."""
    cars = sorted(arena.get_cars(), key=lambda car: car.id) if cars is None else cars
    packet = game_packet(arena.ball, [player_of(car) for car in cars], pads_of(arena), frame, phase)
    return flat.GamePacket.unpack(packet.pack())


def controls_of(controller):
    return np.array([getattr(controller, name) for name in CONTROLS], np.float32)
