"""Works out the view of a model that another tool trained, from its sizes and from what its owner states."""

from collections.abc import Mapping
from typing import Any

from sparring.games.plugin import ModelView
from sparring.games.rocket.actions import TABLES
from sparring.games.rocket.observations import BUILDERS, DEFAULT_SCALES, by_name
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


def model_view(stated: Mapping[str, Any], inputs: int | None, actions: int | None, *, guess: bool = False) -> ModelView:
    """A model's sizes show neither its scales nor its pace, so its owner must state the observation and tick skip."""
    if guess:
        defaults = _usual_keys({}, inputs, None if stated.keys() - {"name"} else actions)
        return ModelView(dict(stated) if _OWN in defaults.values() else defaults | dict(stated))
    table = _usual_keys(stated, inputs, actions)
    needed = ["observation", "tick_skip", *["actions"] * (table["actions"] == _OWN)]
    missing = tuple(f"game.{key}" for key in needed if key not in stated)
    if missing and table["observation"] in DEFAULT_SCALES:
        is_v2 = table["observation"] == RLGYM
        table |= _SCALES | ({"pad_timer_coef": "1/10", "boost_coef": "1/100"} if is_v2 else {"boost_coef": 1})
    return ModelView(table | dict(stated), missing, _NOTES)


def _usual_keys(stated: Mapping[str, Any], inputs: int | None, actions: int | None) -> dict[str, Any]:
    """RLGym's defaults for a model of these sizes, with `_OWN` where none fits."""
    candidates = [stated["observation"]] if "observation" in stated else DEFAULT_SCALES
    name, padding = _of_size(inputs, [name for name in candidates if isinstance(name, str) and name in BUILDERS])
    name, tick_skip = str(stated.get("observation", name)), stated.get("tick_skip", 8)
    is_v1 = name != RLGYM and name in DEFAULT_SCALES
    return {
        "observation": name,
        "padding": padding,
        "actions": RLGYM if actions in (None, len(TABLES[RLGYM])) else _OWN,
        "tick_skip": tick_skip,
        "action_delay": tick_skip - 1 if is_v1 and isinstance(tick_skip, int) else 1,
    }


def _of_size(inputs: int | None, names: list[str]) -> tuple[str, int]:
    """The first of the observations `names`, and its padding, that has `inputs` numbers."""
    for name in names:
        for padding in range(1, LARGEST_PADDING + 1):
            if [part.shape[2:] for part in by_name(BUILDERS[name](Scene.zeros(1, 2), padding)).values()] == [(inputs,)]:
                return name, padding
    return _OWN, 0
