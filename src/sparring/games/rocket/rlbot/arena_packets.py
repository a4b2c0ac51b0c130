"""RLBot's packets of a RocketSim arena, by the descriptions of their fields in RLBot's schema."""

from typing import Any

from rlbot import flat

from sparring.games.rocket.state import CONTROLS, FLIP_WINDOW_S, TICKS_PER_S


def pads_of(arena: Any) -> list[Any]:
    """In RLBot's order."""
    return sorted(arena.get_boost_pads(), key=lambda pad: (pad.get_pos().y, pad.get_pos().x))


def field_of(arena: Any) -> flat.FieldInfo:
    return flat.FieldInfo([flat.BoostPad(_vector(pad.get_pos()), pad.is_big) for pad in pads_of(arena)])


def game_packet(
    ball: Any, players: list[flat.PlayerInfo], pads: list[Any], frame: int, phase: flat.MatchPhase
) -> flat.GamePacket:
    waits = [(10 if pad.is_big else 4, pad.get_state().cooldown) for pad in pads]
    return flat.GamePacket(
        players=players,
        boost_pads=[flat.BoostPadState(left == 0, whole - left if left else 0) for whole, left in waits],
        balls=[flat.BallInfo(_physics(ball.get_state()))],
        match_info=flat.MatchInfo(match_phase=phase, frame_num=frame, seconds_elapsed=frame / TICKS_PER_S),
    )


def player_of(car: Any, touched_s: float | None = None) -> flat.PlayerInfo:
    state = car.get_state()
    if state.is_jumping:
        air_state = flat.AirState.Jumping
    elif state.is_on_ground:
        air_state = flat.AirState.OnGround
    else:
        air_state = flat.AirState.Dodging if state.is_flipping else flat.AirState.InAir
    is_spent = state.is_on_ground or state.has_flipped or state.has_double_jumped
    left_s = FLIP_WINDOW_S - state.air_time_since_jump
    return flat.PlayerInfo(
        physics=_physics(state),
        score_info=flat.ScoreInfo(saves=car.saves, shots=car.shots, demolitions=car.demos),
        latest_touch=None if touched_s is None else flat.Touch(touched_s),
        air_state=air_state,
        dodge_timeout=left_s if state.has_jumped and not is_spent and left_s > 0 else -1,
        demolished_timeout=state.demo_respawn_timer if state.is_demoed else -1,
        is_supersonic=state.is_supersonic,
        team=int(car.team),
        boost=state.boost,
        player_id=car.id,
        last_input=flat.ControllerState(*(getattr(state.last_controls, name) for name in CONTROLS)),
        has_jumped=state.has_jumped,
        has_double_jumped=state.has_double_jumped,
        has_dodged=state.has_flipped,
        dodge_elapsed=state.flip_time,
    )


def _physics(state: Any) -> flat.Physics:
    angle = state.rot_mat.as_angle()
    rotation = flat.Rotator(pitch=angle.pitch, yaw=angle.yaw, roll=angle.roll)
    return flat.Physics(_vector(state.pos), rotation, _vector(state.vel), _vector(state.ang_vel))


def _vector(vector: Any) -> flat.Vector3:
    return flat.Vector3(vector.x, vector.y, vector.z)
