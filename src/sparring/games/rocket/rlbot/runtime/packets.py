"""Turns RLBot's packets into the simulator's arrays. What a packet leaves out is tracked tick by tick."""

from dataclasses import dataclass

import numpy as np
from rlbot import flat

from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BIG_PADS,
    CONTROLS,
    CORNER_SUM,
    FLIP_WINDOW_S,
    PAD_PLACES,
    PADS,
    SIDE_WALL_X,
    TICKS_PER_S,
    Car,
    Scene,
    axes_of,
)

IN_PLAY = (flat.MatchPhase.Kickoff, flat.MatchPhase.Active)
_TICK_S = 1 / TICKS_PER_S
_WHEELS_DOWN_TICKS = 5  # into a jump from level ground, in RocketSim
# Where the Octane's wheels hang, along its forward, right and up, and how far down from there each can reach.
_WHEELS = np.array([(51.25, 25.9, 20.755), (51.25, -25.9, 20.755), (-33.75, 29.5, 20.755), (-33.75, -29.5, 20.755)])
_WHEEL_REACH = np.array([48.755, 48.755, 49.555, 49.555])
_RAMP_WIDTH = 300.0
_HANDBRAKE_RISE, _HANDBRAKE_FALL = 5.0, 2.0  # a second
_LEAST_BOOST_TICKS = 12
_COOLDOWNS_S = np.where(np.isin(np.arange(PADS), BIG_PADS), 10.0, 4.0)
_PAD_TOLERANCE = 100.0


@dataclass
class _History:
    """What is tracked for one car."""

    jump_ticks: int = 0
    boost_ticks: int = 0
    supersonic_ticks: int = 0
    since_jump_s: float = 0.0
    handbrake: float = 0.0
    holding_jump: bool = False
    boost: float = 0.0
    demolished: bool = False

    def follow(self, player: flat.PlayerInfo, ticks: int) -> None:
        """The player's last input is taken to have held for all of `ticks`."""
        pressed = player.last_input
        jumping = player.air_state == flat.AirState.Jumping
        self.holding_jump = pressed.jump
        self.jump_ticks = self.jump_ticks + ticks if jumping else 0
        self.supersonic_ticks = self.supersonic_ticks + max(ticks, 1) if player.is_supersonic else 0
        rate = _HANDBRAKE_RISE if pressed.handbrake else -_HANDBRAKE_FALL
        self.handbrake = min(max(self.handbrake + rate * ticks * _TICK_S, 0), 1)
        boosting = pressed.boost or 0 < self.boost_ticks < _LEAST_BOOST_TICKS + 1 - ticks
        self.boost_ticks = self.boost_ticks + ticks if boosting and self.boost > 0 else 0
        self.boost = player.boost

        if jumping or not player.has_jumped or player.air_state == flat.AirState.OnGround:
            self.since_jump_s = 0
        elif player.dodge_timeout >= 0:
            self.since_jump_s = max(FLIP_WINDOW_S - player.dodge_timeout, 0)
        else:  # the game has stopped counting, because the flip is spent or has run out
            spent = player.has_dodged or player.has_double_jumped
            self.since_jump_s = max(self.since_jump_s + ticks * _TICK_S, 0 if spent else FLIP_WINDOW_S)


class PacketReader:
    def __init__(self, field: flat.FieldInfo) -> None:
        # RLBot sorts pads in another order. On a map that lacks one of them, it reads as always up.
        self._pads: dict[int, int] = {}
        for theirs, pad in enumerate(field.boost_pads):
            distances = np.linalg.norm(PAD_PLACES[:, :2] - (pad.location.x, pad.location.y), axis=1)
            if distances.min() < _PAD_TOLERANCE:
                self._pads[theirs] = int(distances.argmin())
        self._histories: list[_History] = []

    def reset(self) -> None:
        self._histories = []

    def follow(self, packet: flat.GamePacket, ticks: int) -> None:
        """Call it with every packet of play. `ticks` have passed since the one before."""
        if len(self._histories) != len(packet.players):
            self._histories = [_History(boost=player.boost) for player in packet.players]
        for index, player in enumerate(packet.players):
            history, demolished = self._histories[index], player.demolished_timeout > 0
            if history.demolished and not demolished:
                history = self._histories[index] = _History(boost=player.boost)
            if not history.demolished:  # a demolished car stays as it was
                history.follow(player, ticks)
            history.demolished = demolished

    def scene(self, packet: flat.GamePacket) -> Scene:
        """One match, with the cars in the packet's order."""
        scene = Scene.zeros(1, len(packet.players))
        ball = packet.balls[0].physics
        scene.ball[0] = *_xyz(ball.location), *_xyz(ball.velocity), *_xyz(ball.angular_velocity)
        for seat, (player, history) in enumerate(zip(packet.players, self._histories, strict=True)):
            _fill_car(scene.cars[0, seat], player, history)
            scene.controls[0, seat] = [getattr(player.last_input, name) for name in CONTROLS]
        for theirs, state in enumerate(packet.boost_pads):
            if theirs in self._pads and not state.is_active:  # its timer counts up, and ours down
                ours = self._pads[theirs]
                scene.pads[0, ours] = max(_COOLDOWNS_S[ours] - state.timer, 1e-6)
        return scene


def controller_of(controls: np.ndarray) -> flat.ControllerState:
    throttle, steer, pitch, yaw, roll, jump, boost, handbrake = controls.tolist()
    return flat.ControllerState(throttle, steer, pitch, yaw, roll, bool(jump), bool(boost), bool(handbrake))


def _fill_car(car: np.ndarray, player: flat.PlayerInfo, history: _History) -> None:
    physics, rotation = player.physics, player.physics.rotation
    car[Car.POSITION], car[Car.VELOCITY] = _xyz(physics.location), _xyz(physics.velocity)
    car[Car.SPIN] = _xyz(physics.angular_velocity)
    car[Car.FORWARD], car[Car.UP] = axes_of(np.array([rotation.pitch, rotation.yaw, rotation.roll]))
    jumping = player.air_state == flat.AirState.Jumping
    car[Car.BOOST] = player.boost
    car[Car.RESPAWN_S] = max(player.demolished_timeout, 0)
    car[Car.ON_GROUND] = _is_taking_off(car, history) if jumping else player.air_state == flat.AirState.OnGround
    car[Car.BOOSTING_S] = history.boost_ticks * _TICK_S
    car[Car.SUPERSONIC_S] = history.supersonic_ticks * _TICK_S
    car[Car.HOLDING_JUMP] = history.holding_jump
    car[Car.HANDBRAKE] = history.handbrake
    car[Car.HAS_JUMPED], car[Car.IS_JUMPING] = player.has_jumped, jumping
    car[Car.HAS_FLIPPED], car[Car.FLIP_S] = player.has_dodged, player.dodge_elapsed
    car[Car.HAS_DOUBLE_JUMPED], car[Car.SINCE_JUMP_S] = player.has_double_jumped, history.since_jump_s


def _is_taking_off(car: np.ndarray, history: _History) -> bool:
    """Whether a jumping car still had three wheels down as the tick began. Off the flat floor it is a guess."""
    x, y, z = np.abs(car[Car.POSITION])
    wall = min(SIDE_WALL_X - x, BACK_WALL_Y - y, (CORNER_SUM - x - y) / np.sqrt(2))
    if wall < _RAMP_WIDTH or z > _RAMP_WIDTH:
        return history.jump_ticks <= _WHEELS_DOWN_TICKS
    axes = np.stack([car[Car.FORWARD], np.cross(car[Car.UP], car[Car.FORWARD]), car[Car.UP]])
    rises = (axes - np.cross(car[Car.SPIN], axes) * _TICK_S)[:, 2]
    heights = z - car[Car.VELOCITY][2] * _TICK_S + _WHEELS @ rises
    return int((heights < _WHEEL_REACH * rises[2]).sum()) >= 3


def _xyz(vector: flat.Vector3) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
