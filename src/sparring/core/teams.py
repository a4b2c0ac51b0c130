"""What a central critic is told about a seat's team, beside that seat's own observation.

These inputs travel in a chunk as more observations. No policy reads them. Shapes: K seats of the largest team.
"""

import math
from collections import Counter

from sparring.core.spec import GameSpec, Image, Input, Vector, View

TEAM_ALGORITHMS = ("mappo", "coma")

PLACE = "team.place"  # [K] one-hot: which of its team the seat is
STATE = "team.state"  # the game's own state, or else [K - 1, ...] the observations of the team-mates
ACTIONS = "team.actions"  # [K, heads] each team-mate's choice plus 1; 0 for the seat itself and those not acting


def largest_team(spec: GameSpec) -> int:
    return max(max(Counter(mode.teams).values()) for mode in spec.modes.values())


def shared_inputs(view: View) -> list[str]:
    """Those that team-mates show each other's critic. Pictures would multiply the size of every chunk."""
    return [name for name, space in view.observations.items() if not isinstance(space, Image)]


def learning_view(spec: GameSpec, view: View, algorithm: str) -> View:
    """What each step of a seat with this view holds."""
    if algorithm not in TEAM_ALGORITHMS:
        return view
    team = largest_team(spec)
    inputs: dict[str, Input] = {PLACE: Vector(team, normalise=False)}
    shared = (team - 1) * sum(math.prod(view.observations[name].shape) for name in shared_inputs(view))
    if spec.state or shared:
        inputs[STATE] = spec.state or Vector(shared)
    if algorithm == "coma":
        inputs[ACTIONS] = Vector(team * len(view.actions), normalise=False)
    return View(view.observations | inputs, view.actions)
