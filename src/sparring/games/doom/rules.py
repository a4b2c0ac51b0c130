"""What the engines of a match are told. It travels to their process as JSON."""

from dataclasses import dataclass

TICS_PER_S = 35


@dataclass(frozen=True)
class Rules:
    game_wad: str  # an absolute path
    wad: str  # the same, or empty if the map is the game's own
    map: str
    skill: int
    server_rules: dict[str, str]
    rendering: dict[str, bool]
    screen: list[int]  # the width and height that the engine draws
    buttons: list[str]
    variables: list[str]
    frame_skip: int
    cuts_script: bool = False  # of the shipped `multi_deathmatch`, once it has placed the players
