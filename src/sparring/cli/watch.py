"""Watch two players in a browser, play against one as `human`, or open a replay.

Matches are played at real speed, with sides alternating. A run that is training is followed between matches.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="PLAYER", help=f"human, {options.PLAYER_HELP}; or, alone, a replay file")
    parser.add_argument("second", metavar="PLAYER", nargs="?")
    parser.add_argument("--game", help=f"{options.GAME_HELP} (default: what the players were trained for)")
    text = "stop after N (default: at Ctrl-C; for a video with no --seconds, 1)"
    parser.add_argument("--matches", type=options.count, metavar="N", help=text)
    parser.add_argument("--seed", type=options.count, metavar="S", help="default: 0, or with human a new one each time")
    options.add_set(parser, "game.match_s=120")
    options.add_mode_and_greedy(parser)
    options.add_search(parser, "the first player that is not human")
    options.add_address(parser, 8771)
    parser.add_argument("--no-browser", action="store_true", help="print the address, and do not open it")
    parser.add_argument("--record", type=Path, metavar="FILE", help="save the steps of human, to clone or imitate")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write an .mp4 or a .gif, and serve no page")
    options.add_force(parser)
    parser.add_argument("--seconds", type=float, metavar="S", help="end the video after S seconds")
    parser.add_argument("--width", type=options.count, metavar="PIXELS", help="the width of the video")


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.api import watch
    from sparring.viewer.watch import WatchOptions

    given: dict[str, Any] = vars(arguments) | {"settings": options.settings_of(arguments)}
    return options.given_fields(watch(**{field.name: given[field.name] for field in fields(WatchOptions)}))


def describe(result: dict[str, Any]) -> str:
    lines = {
        "matches": "{first} against {second}: {wins} won, {draws} drawn, {losses} lost, on the {played_on}",
        "out": "Wrote {seconds:.1f} seconds of video to {out}",
        "record": "Wrote {steps:,} steps to {record}"
        if result.get("steps")
        else "No step was played, so none was saved",
    }
    return "\n".join(line.format(**result) for key, line in lines.items() if key in result) or "The viewer has stopped."
