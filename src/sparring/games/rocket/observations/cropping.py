"""Fits a match to an observation that has room for fewer cars. Shapes: N cars that look, each in a match of C cars."""

import numpy as np

from sparring.games.rocket.state import Scene, team_size


def nearest_cars(scene: Scene, seats: np.ndarray, size: int) -> tuple[Scene, np.ndarray]:
    """Each match with only the `size` cars a team nearest to its car of `seats` [N], and that car's new seat."""
    rows = np.arange(len(seats))
    distances = np.linalg.norm(scene.position - scene.position[rows, seats, None], axis=-1)  # [N, C]
    distances[scene.demolished] = np.inf
    distances[rows, seats] = -1
    whole = team_size(distances.shape[1])
    kept = np.sort(distances.reshape(-1, 2, whole).argsort(axis=2, kind="stable")[..., :size], axis=2)
    kept = (kept + np.array([[0], [whole]])).reshape(len(rows), -1)  # [N, 2 * size]
    cropped = Scene(scene.ball, scene.cars[rows[:, None], kept], scene.pads, scene.controls[rows[:, None], kept])
    return cropped, (kept == seats[:, None]).argmax(axis=1)
