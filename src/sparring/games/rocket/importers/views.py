"""The views of models that other tools trained."""

from collections.abc import Mapping
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.common.options import OutsideView
from sparring.games.rocket.actions import TABLES
from sparring.games.rocket.observations import BUILDERS, DEFAULT_SCALES, by_name
from sparring.games.rocket.observations.scales import Scales
from sparring.games.rocket.settings import LARGEST_PADDING, RLGYM
from sparring.games.rocket.state import Scene

_OWN = "MODULE:NAME"
_SCALES = {"pos_coef": "1/2300", "lin_vel_coef": "1/2300", "ang_vel_coef": "1/pi"}
_NOTES = {
    "observation": f"rlgym is RLGym 2's DefaultObs; or rlgym-v1, rlgym-v1-advanced, or your own {_OWN}",
    "padding": "cars a team that the observation has room for",
    "actions": f"rlgym is the lookup table of 90; or your own {_OWN}",
    "tick_skip": "ticks between decisions, as given to RepeatAction",
    "action_delay": "RLGym 2 has 1, or 0 without rlbot_delay; RLGym 1 and rlgym-sim have tick_skip - 1",
    "pos_coef": 'the scales as given to DefaultObs; by axis, as in ["1/4096", "1/6000", "1/2044"]',
}


def outside_view(stated: Mapping[str, Any], inputs: int | None, actions: int | None) -> OutsideView:
    """Sizes tell neither scales nor pace. So the owner must name the observation, and the tick skip."""
    candidates = [stated["observation"]] if "observation" in stated else DEFAULT_SCALES
    name, padding = _of_size(inputs, [name for name in candidates if isinstance(name, str) and name in BUILDERS])
    name, tick_skip = str(stated.get("observation", name)), stated.get("tick_skip", 8)
    is_v1 = name != RLGYM and name in DEFAULT_SCALES
    view = {
        "observation": name,
        "padding": padding,
        "actions": RLGYM if actions in (None, len(TABLES[RLGYM])) else _OWN,
        "tick_skip": tick_skip,
        "action_delay": tick_skip - 1 if is_v1 and isinstance(tick_skip, int) else 1,
    }
    needed = ["observation", "tick_skip", *["actions"] * (view["actions"] == _OWN)]
    unknown = [key for key in needed if key not in stated]
    if unknown and name in DEFAULT_SCALES:
        view |= _SCALES | ({"boost_coef": 1} if is_v1 else {"pad_timer_coef": "1/10", "boost_coef": "1/100"})
    return OutsideView(view | dict(stated), unknown, _NOTES)


def outside_table(kind: str, inputs: int | None, actions: int | None) -> dict[str, Any]:
    """The view of Nexto, or else RLGym's defaults for a model of these sizes."""
    if kind == "nexto":
        return {"observation": "nexto", "padding": 3, "actions": RLGYM, "tick_skip": 8, "action_delay": 7}
    view = outside_view({}, inputs, actions).table
    if _OWN in view.values():
        raise SparringError(f"no stock view of RLGym has {inputs} inputs and {actions} actions")
    return {key: value for key, value in view.items() if key not in Scales._fields}


def _of_size(inputs: int | None, names: list[str]) -> tuple[str, int]:
    """The one of these observations, and the padding, that gives so many inputs."""
    for name in names:
        for padding in range(1, LARGEST_PADDING + 1):
            if [part.shape[2:] for part in by_name(BUILDERS[name](Scene.zeros(1, 2), padding)).values()] == [(inputs,)]:
                return name, padding
    return _OWN, 0
