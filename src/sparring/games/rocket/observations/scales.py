"""The input scales of RLGym's observations, by the names of its own arguments."""

from typing import NamedTuple

import numpy as np

from sparring.games.rocket.state import CAR_MAX_SPEED

Scale = float | tuple[float, ...]  # one number, or one for each axis


class Scales(NamedTuple):
    pos_coef: Scale = 1 / CAR_MAX_SPEED
    ang_coef: Scale = 1 / np.pi  # RLGym takes it, but has no angle among its inputs
    lin_vel_coef: Scale = 1 / CAR_MAX_SPEED
    ang_vel_coef: Scale = 1 / np.pi
    pad_timer_coef: float = 1 / 10
    boost_coef: float = 1 / 100

    @property
    def ball(self) -> np.ndarray:  # [3, 3] position, velocity and spin, by axis
        return self.car[[0, 3, 4]]

    @property
    def car(self) -> np.ndarray:  # [5, 3] position, forward, up, velocity and spin, by axis
        return np.array([np.broadcast_to(s, 3) for s in (self.pos_coef, 1, 1, self.lin_vel_coef, self.ang_vel_coef)])


V2_SCALES = Scales()
V1_SCALES = Scales(boost_coef=1)  # there a full tank is 1, not 100
