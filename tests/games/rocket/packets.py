"""Real RLBot packets of a RocketSim arena, by the descriptions of their fields in rlbot's own schema."""

import numpy as np
from rlbot import flat

BUTTONS = ("jump", "boost", "handbrake")
AXES = ("throttle", "steer", "pitch", "yaw", "roll")


def pads_of(arena):
    return sorted(arena.get_boost_pads(), key=lambda pad: (pad.get_pos().y, pad.get_pos().x))


def field_of(arena):
    return flat.FieldInfo([flat.BoostPad(vector(pad.get_pos()), pad.is_big) for pad in pads_of(arena)])


def packet_of(arena, frame, phase=flat.MatchPhase.Active, cars=None):
    """It has been through the wire's format."""
    cars = sorted(arena.get_cars(), key=lambda car: car.id) if cars is None else cars
    waits = [((10 if pad.is_big else 4), pad.get_state().cooldown) for pad in pads_of(arena)]
    packet = flat.GamePacket(
        players=[player_of(car) for car in cars],
        boost_pads=[flat.BoostPadState(left == 0, whole - left if left else 0) for whole, left in waits],
        balls=[flat.BallInfo(physics_of(arena.ball.get_state()))],
        match_info=flat.MatchInfo(match_phase=phase, frame_num=frame, seconds_elapsed=frame / 120),
    )
    return flat.GamePacket.unpack(packet.pack())


def player_of(car):
    state = car.get_state()
    if state.is_jumping:
        air_state = flat.AirState.Jumping
    elif state.is_on_ground:
        air_state = flat.AirState.OnGround
    else:
        air_state = flat.AirState.Dodging if state.is_flipping else flat.AirState.InAir
    spent = state.has_flipped or state.has_double_jumped
    counting = state.has_jumped and not (state.is_on_ground or spent) and state.air_time_since_jump < 1.25
    return flat.PlayerInfo(
        physics=physics_of(state),
        air_state=air_state,
        dodge_timeout=1.25 - state.air_time_since_jump if counting else -1,
        demolished_timeout=state.demo_respawn_timer if state.is_demoed else -1,
        is_supersonic=state.is_supersonic,
        team=int(car.team),
        boost=state.boost,
        player_id=car.id,
        last_input=flat.ControllerState(**{name: getattr(state.last_controls, name) for name in AXES + BUTTONS}),
        has_jumped=state.has_jumped,
        has_double_jumped=state.has_double_jumped,
        has_dodged=state.has_flipped,
        dodge_elapsed=state.flip_time,
    )


def physics_of(state):
    angle = state.rot_mat.as_angle()
    rotation = flat.Rotator(pitch=angle.pitch, yaw=angle.yaw, roll=angle.roll)
    return flat.Physics(vector(state.pos), rotation, vector(state.vel), vector(state.ang_vel))


def vector(vec):
    return flat.Vector3(vec.x, vec.y, vec.z)


def controls_of(controller):
    return np.array([getattr(controller, name) for name in AXES + BUTTONS], np.float32)
