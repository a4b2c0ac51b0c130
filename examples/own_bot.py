"""A Rocket League bot in plain NumPy: get behind the ball, and drive it at the goal.

Play it from the repository's root with `sparring match examples.own_bot:Striker random`.
"""

import numpy as np

GOAL = np.array([0, 5120]) / 2300  # RLGym's observation shows both teams attacking +y, in units of 2300
FULL_THROTTLE = 12  # the first such row of the action table; steer, boost and handbrake follow, the last fastest


class Striker:
    # Its own view, whatever the run's is. In a larger match, a padding of 1 shows it only the nearest opponent.
    game = {"name": "rocket", "observation": "rlgym", "padding": 1, "tick_skip": 8}  # noqa: RUF012

    def act(self, observations: dict[str, np.ndarray], masks: dict[str, np.ndarray], seats: np.ndarray) -> np.ndarray:
        state = observations["state"]  # [seats, 92]
        ball, car, forward = state[:, 0:2], state[:, 52:54], state[:, 55:57]
        shot = (GOAL - ball) / np.linalg.norm(GOAL - ball, axis=1, keepdims=True)
        way = ball - 0.5 * np.linalg.norm(ball - car, axis=1, keepdims=True) * shot - car
        angle = np.arctan2(forward[:, 0] * way[:, 1] - forward[:, 1] * way[:, 0], (forward * way).sum(axis=1))
        steer = np.sign(angle).astype(int) * (np.abs(angle) > 0.08)
        boost, handbrake = np.abs(angle) < 0.2, np.abs(angle) > 1.8
        return FULL_THROTTLE + 4 * (steer + 1) + 2 * boost + handbrake
