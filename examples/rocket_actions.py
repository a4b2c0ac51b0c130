"""An action table of your own: it drives with half-steps of steering, and never leaves the ground.

sparring train rocket --set game.actions=examples.rocket_actions:fine_steering
"""


def fine_steering():  # -> rows of throttle, steer, pitch, yaw, roll, jump, boost, handbrake
    gears = [(-1, 0, 0), (0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 0, 1)]
    return [
        (throttle, steer, 0, steer, 0, 0, boost, handbrake)
        for throttle, boost, handbrake in gears
        for steer in (-1, -0.5, 0, 0.5, 1)
    ]
