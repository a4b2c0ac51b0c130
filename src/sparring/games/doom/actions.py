"""Groups the engine's buttons into heads. Shapes: B buttons, A choices of a head."""

from collections.abc import Sequence

import numpy as np

_GROUPS = {
    "move": ("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_FORWARD_BACKWARD_DELTA"),
    "strafe": ("MOVE_LEFT", "MOVE_RIGHT", "MOVE_LEFT_RIGHT_DELTA"),
    "turn": ("TURN_LEFT", "TURN_RIGHT", "TURN180", "TURN_LEFT_RIGHT_DELTA"),
    "look": ("LOOK_UP", "LOOK_DOWN", "LOOK_UP_DOWN_DELTA"),
    "swim": ("MOVE_UP", "MOVE_DOWN", "MOVE_UP_DOWN_DELTA"),
    "weapon": (*(f"SELECT_WEAPON{slot}" for slot in range(10)), "SELECT_NEXT_WEAPON", "SELECT_PREV_WEAPON"),
    "strafe_key": ("STRAFE",),
}
_SPEEDS = (25, 50)  # walking and running


def head_tables(buttons: Sequence[str], turns: Sequence[float]) -> dict[str, np.ndarray]:
    """[A, B] for each head: what each choice presses. Choice 0 presses nothing, and the heads' rows add up."""
    grouped = {button for group in _GROUPS.values() for button in group}
    groups = _GROUPS | {button.lower(): (button,) for button in sorted(buttons) if button not in grouped}
    tables = {}
    for head, group in groups.items():
        choices = [(buttons.index(name), value) for name in group if name in buttons for value in _values(name, turns)]
        if choices:
            tables[head] = np.zeros((1 + len(choices), len(buttons)))
            for row, (column, value) in enumerate(choices, 1):
                tables[head][row, column] = value
    return tables


def _values(button: str, turns: Sequence[float]) -> list[float]:
    if not button.endswith("_DELTA"):
        return [1]
    return sorted({sign * size for size in (_SPEEDS if button.startswith("MOVE") else turns) for sign in (-1, 1)})
