"""Names a car's controls in words, and reads them from a keyboard or a gamepad. NumPy only."""

from collections.abc import Set

import numpy as np

from sparring.games.rocket.state import CONTROLS, Car

_DRIVE, _REVERSE, _DOWN, _UP = "drive", "reverse", "nose down, in the air", "nose up, in the air"
_SLIDE = "slide, or roll in the air"
LEGEND = {
    _DRIVE: ("KeyW", "ArrowUp", "PadRT"),
    _REVERSE: ("KeyS", "ArrowDown", "PadLT"),
    "left": ("KeyA", "ArrowLeft", "PadLeft"),
    "right": ("KeyD", "ArrowRight", "PadRight"),
    "jump": ("Space", "PadA"),
    "boost": ("ShiftLeft", "ShiftRight", "PadB"),
    _SLIDE: ("KeyX", "PadX"),
    _DOWN: ("KeyW", "ArrowUp", "PadUp"),
    _UP: ("KeyS", "ArrowDown", "PadDown"),
    "roll left": ("KeyQ", "PadLB"),
    "roll right": ("KeyE", "PadRB"),
}
_WORDS = {  # for a value below 0, and one above
    "throttle": ("reverse", "drive"),
    "steer": ("steer left", "steer right"),
    "pitch": ("nose down", "nose up"),
    "yaw": ("yaw left", "yaw right"),
    "roll": ("roll left", "roll right"),
    "jump": ("", "jump"),
    "boost": ("", "boost"),
    "handbrake": ("", "slide"),
}
# The cost of an error in each of CONTROLS. A control that has no effect there only breaks ties.
_ON_THE_GROUND = np.array([3, 3, 0.1, 0.01, 0.1, 30, 8, 1])
_IN_THE_AIR = np.array([0.1, 0.01, 3, 2, 3, 30, 8, 0.01])
_PITCH, _YAW, _ROLL, _JUMP = map(CONTROLS.index, ("pitch", "yaw", "roll", "jump"))


def name_of(controls: np.ndarray) -> str:
    """Such as "left + boost" or "nose up + jump"."""
    values, words = dict(zip(CONTROLS, controls.tolist(), strict=True)), _WORDS
    if values["steer"] == values["yaw"]:  # it turns that way whether it drives or flies
        values["yaw"], words = 0, _WORDS | {"steer": ("left", "right")}
    if values["boost"] and values["throttle"] == 1:  # boost opens the throttle anyway
        values["throttle"] = 0
    if values["jump"]:  # with its wheels off the ground, it cannot slide
        values["handbrake"] = 0
    used = {words[name][value > 0]: abs(value) for name, value in values.items() if value}
    return " + ".join(word if amount == 1 else f"{word} {amount:.2g}" for word, amount in used.items()) or "coast"


def controls_for(held: Set[str]) -> np.ndarray:  # [CONTROLS]
    """As in the game's own default keys, holding the slide key turns yaw into roll."""
    does = {name: int(not held.isdisjoint(keys)) for name, keys in LEGEND.items()}
    turn, roll, slide = does["right"] - does["left"], does["roll right"] - does["roll left"], does[_SLIDE]
    throttle = 1 if does["boost"] else does[_DRIVE] - does[_REVERSE]
    flying = does[_UP] - does[_DOWN], turn * (1 - slide), roll or turn * slide
    return np.array([throttle, turn, *flying, does["jump"], does["boost"], slide], np.float32)


def nearest_row(table: np.ndarray, held: Set[str], car: np.ndarray) -> int:
    """The row of `table` [actions, CONTROLS] that does most nearly what these keys would do to `car` [Car.COLUMNS]."""
    wanted = controls_for(held)
    if car[Car.ON_GROUND]:
        wanted[_PITCH] = wanted[_ROLL] = 0  # so that a jump takes off level
        return int((np.abs(table - wanted) @ _ON_THE_GROUND).argmin())
    errors = np.abs(table - wanted)
    if wanted[_JUMP] and not car[Car.HOLDING_JUMP]:
        # A flip goes sideways by yaw and roll together, and RLGym's table has it only by roll.
        sideways, wished = (np.clip(row[..., _YAW] + row[..., _ROLL], -1, 1) for row in (table, wanted))
        errors[:, _YAW], errors[:, _ROLL] = 0, np.abs(sideways - wished)
    return int((errors @ _IN_THE_AIR).argmin())
