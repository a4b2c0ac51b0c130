"""Groups the engine's buttons into action heads, and gives their choices names and keys.

Shapes: B buttons, A choices of a head.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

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
_DELTAS = {  # the plain buttons that a negative and a positive value stand for
    "MOVE_FORWARD_BACKWARD_DELTA": ("MOVE_BACKWARD", "MOVE_FORWARD"),
    "MOVE_LEFT_RIGHT_DELTA": ("MOVE_LEFT", "MOVE_RIGHT"),
    "MOVE_UP_DOWN_DELTA": ("MOVE_DOWN", "MOVE_UP"),
    "TURN_LEFT_RIGHT_DELTA": ("TURN_LEFT", "TURN_RIGHT"),
    "LOOK_UP_DOWN_DELTA": ("LOOK_DOWN", "LOOK_UP"),
}
_WORDS = {
    "MOVE_FORWARD": "forward",
    "MOVE_BACKWARD": "back",
    "MOVE_LEFT": "strafe left",
    "MOVE_RIGHT": "strafe right",
    "TURN180": "turn round",
    "ATTACK": "fire",
    "ALTATTACK": "second fire",
    "SPEED": "run",
    "SELECT_NEXT_WEAPON": "next weapon",
    "SELECT_PREV_WEAPON": "previous weapon",
    **{f"SELECT_WEAPON{slot}": f"weapon {slot}" for slot in range(10)},
}
_KEYS = {  # Ctrl is not used, because Ctrl-W closes the browser tab
    "MOVE_FORWARD": ("KeyW", "ArrowUp", "PadUp"),
    "MOVE_BACKWARD": ("KeyS", "ArrowDown", "PadDown"),
    "MOVE_LEFT": ("KeyA", "PadLB"),
    "MOVE_RIGHT": ("KeyD", "PadRB"),
    "TURN_LEFT": ("ArrowLeft", "PadLeft"),
    "TURN_RIGHT": ("ArrowRight", "PadRight"),
    "TURN180": ("KeyX",),
    "LOOK_UP": ("KeyI",),
    "LOOK_DOWN": ("KeyK",),
    "MOVE_UP": ("KeyU",),
    "MOVE_DOWN": ("KeyH",),
    "ATTACK": ("Space", "PadRT"),
    "ALTATTACK": ("KeyG",),
    "SPEED": ("ShiftLeft", "ShiftRight", "PadLT"),
    "USE": ("KeyE", "PadA"),
    "JUMP": ("KeyJ", "PadB"),
    "CROUCH": ("KeyC",),
    "RELOAD": ("KeyR",),
    "SELECT_NEXT_WEAPON": ("BracketRight", "PadY"),
    "SELECT_PREV_WEAPON": ("BracketLeft", "PadX"),
    **{f"SELECT_WEAPON{slot}": (f"Digit{slot}",) for slot in range(10)},
}
_AIM_KEYS = ("KeyQ",)
_TURN, _RUNNING_TURN = 2.5, 7  # degrees a tic


def head_tables(buttons: Sequence[str], turns: Sequence[float]) -> dict[str, np.ndarray]:
    """Returns each head's button values [A, B]. Choice 0 presses nothing. An action is the sum of one row per head."""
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


@dataclass(frozen=True)
class _Press:
    button: str  # never a delta button
    size: float = 0  # for a delta button: a speed, or degrees per tic

    @property
    def is_turn(self) -> bool:
        return self.size > 0 and not self.button.startswith("MOVE")

    def __str__(self) -> str:
        amount = f" {self.size:g}{'°' * self.is_turn}" if self.size else ""
        return _word(self.button) + amount


class Controls:
    """Names each head's choices, and turns the keys that a person holds in the browser into an action."""

    def __init__(self, buttons: Sequence[str], tables: Mapping[str, np.ndarray]) -> None:
        """`tables` comes from `head_tables`."""
        self._presses = {head: [_press(buttons, row) for row in table[1:]] for head, table in tables.items()}

    def name(self, head: str, choice: int) -> str:
        return str(self._presses[head][choice - 1]) if choice else "none"

    def legend(self) -> dict[str, tuple[str, ...]]:
        presses = [press for presses in self._presses.values() for press in presses]
        buttons = {press.button for press in presses}
        legend = {_word(button): keys for button, keys in _KEYS.items() if button in buttons}
        if any(press.size for press in presses):
            legend["run" if "SPEED" in buttons else "faster"] = _KEYS["SPEED"]
        if any(press.is_turn for press in presses):
            legend["turn slowly"] = _AIM_KEYS
        return legend

    def choose(self, held: Set[str]) -> dict[str, int]:
        """Opposite keys cancel. A delta button takes the value that is closest to the requested speed."""
        runs = not held.isdisjoint(_KEYS["SPEED"])
        turn = _RUNNING_TURN if runs else _TURN if held.isdisjoint(_AIM_KEYS) else 0

        def mismatch(press: _Press) -> float:
            if press.is_turn:
                return abs(press.size - turn)
            return -press.size if runs else press.size

        chosen = {}
        for head, presses in self._presses.items():
            wanted = [press for press in presses if not held.isdisjoint(_KEYS.get(press.button, ()))]
            is_clear = len({press.button for press in wanted}) == 1
            chosen[head] = 1 + presses.index(min(wanted, key=mismatch)) if is_clear else 0
        return chosen


def _press(buttons: Sequence[str], row: np.ndarray) -> _Press:
    (column,) = np.flatnonzero(row).tolist()
    button, value = buttons[column], float(row[column])
    return _Press(_DELTAS[button][value > 0], abs(value)) if button in _DELTAS else _Press(button)


def _word(button: str) -> str:
    return _WORDS.get(button, button.lower().replace("_", " "))
