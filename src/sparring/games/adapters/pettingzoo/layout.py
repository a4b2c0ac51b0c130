"""Gives a PettingZoo environment's agents their seats, views, roles and teams."""

import re
from typing import Any

from pydantic import Field

from sparring.core.errors import SparringError
from sparring.core.spec import DEFAULT, GameSpec, Mode, View
from sparring.games.adapters.spaces import ActionCoder, ObservationCoder
from sparring.games.adapters.teams import AdapterOptions, Teams, read_teams
from sparring.settings import Count

_MIXED_STRATEGY_GAMES = re.compile(
    r"holdem|poker|hanabi|rummy|mahjong|dou_?dizhu|rock_?paper|pennies|(^|_)(rps|uno)(_|$)"
)
# Some of these give each agent its own reward, so rewards alone would not show that they cooperate.
_COOPERATIVE_GAMES = re.compile(
    r"\bpettingzoo\.sisl\.|\b(pistonball|cooperative_pong|knights_archers_zombies|entombed_cooperative|hanabi"
    r"|collect_treasure|simple_(spread|reference|speaker_listener|formation|line))(_v\d+)?\b"
)


def known_teams(env: Any) -> Teams | None:
    """The teams of a published game, or None for any other."""
    module = type(env.unwrapped).__module__
    if _COOPERATIVE_GAMES.search(f"{module} {getattr(env.unwrapped, 'metadata', {}).get('name')}"):
        return "together"
    return "alone" if module.startswith("pettingzoo.classic.") and env is env.unwrapped else None


class GameSettings(AdapterOptions):
    rank_by: str = "total_reward"
    """What decides a match, higher being better: "total_reward", "last_reward", or a key of each agent's final info."""
    hidden_information: bool | None = None
    """Whether best play is a mixed strategy. By default, true for the known card games and rock paper scissors."""
    max_steps: Count = Field(default=10_000, ge=1)
    """Truncate a match after this many steps. In a turn-based game, a step is as many moves as there are agents."""
    max_image_side: Count = Field(default=128, ge=20)
    """A picture with a longer side keeps only every n-th pixel along it."""


class AgentLayout:
    """What all matches of one environment share. Seats follow `possible_agents`."""

    def __init__(self, env: Any, settings: GameSettings) -> None:
        self.settings = settings
        if not getattr(env, "possible_agents", None):
            env.reset(seed=0)  # some environments list their agents only after a reset
        self.agents = list(getattr(env, "possible_agents", None) or env.agents)
        if not self.agents:
            raise SparringError("the environment has no agents; list them all in its possible_agents")
        self.seat_of = {agent: seat for seat, agent in enumerate(self.agents)}
        self.observation_coders = [
            ObservationCoder(env.observation_space(agent), seat, len(self.agents), settings.max_image_side)
            for seat, agent in enumerate(self.agents)
        ]
        self.action_coders = [ActionCoder(env.action_space(agent)) for agent in self.agents]

        names = [str(agent) for agent in self.agents]
        roles = [re.sub(r"[\W_]*\d+$", "", name) or "player" for name in names]
        self.teams = read_teams(settings.team_setting, names, roles)

        views: dict[str, View] = {}
        view_names = []
        for seat in range(len(self.agents)):
            view = View(self.observation_coders[seat].inputs, self.action_coders[seat].heads)
            unused = f"{roles[seat]}_{seat}" if roles[seat] in views else roles[seat]
            view_names.append(next((name for name, known in views.items() if known == view), unused))
            views[view_names[-1]] = view
        if len(views) == 1:
            views, view_names = {DEFAULT: views[view_names[0]]}, []

        hidden = settings.hidden_information
        if hidden is None:
            hidden = bool(_MIXED_STRATEGY_GAMES.search(str(getattr(env, "metadata", {}).get("name", "")).lower()))
        mode = Mode(self.teams, tuple(view_names), tuple(roles))
        self.spec = GameSpec(views, {DEFAULT: mode}, hidden_information=hidden)
