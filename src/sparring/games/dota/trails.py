"""A picture of where the agents' heroes walked in a match."""

import numpy as np

SIZE = 256
_PIXELS_A_UNIT = 0.016
_COLOURS = np.array([[255, 255, 255], [0, 255, 0], [255, 0, 0]], np.uint8)  # nobody, Radiant, Dire


class Trails:
    def __init__(self, slots: int) -> None:
        self._walkers = np.zeros((slots, SIZE, SIZE), np.uint8)

    def clear(self, slots: np.ndarray) -> None:
        self._walkers[slots] = 0

    def paint(self, slots: np.ndarray, teams: np.ndarray, places: np.ndarray) -> None:  # [N], [N], [N, 2]
        pixels = (SIZE // 2 + places * [_PIXELS_A_UNIT, -_PIXELS_A_UNIT]).astype(np.intp).clip(0, SIZE - 1)
        self._walkers[slots, pixels[:, 1], pixels[:, 0]] = teams + 1

    def picture(self, slot: int) -> np.ndarray:  # [SIZE, SIZE, 3]
        return _COLOURS.take(self._walkers[slot], 0)
