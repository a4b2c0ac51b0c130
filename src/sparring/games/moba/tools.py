"""`sparring tool moba convert` and `show`, for raw logs."""

import math
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import output_file, require_unused
from sparring.games.common.recordings import Recording, Track
from sparring.games.moba.actions import describe
from sparring.games.moba.constants import FIRST_HERO_ID, FRAME_MS
from sparring.games.moba.game import spec_of
from sparring.games.moba.history import MOST_OPEN_MATCHES, Match, matches_in
from sparring.games.moba.inference import FRAMES_NEEDED
from sparring.games.moba.protocol.frames import Frame
from sparring.games.moba.protocol.logs import LogReader
from sparring.games.moba.rules import weights_of
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.snapshot import Layout
from sparring.games.plugin import Tool
from sparring.settings import parse_settings, suggest

MOST_SHOWN = 20_000
_MOST_LISTED = 5
_LOOK_AHEAD = (FRAMES_NEEDED + 1) * MOST_OPEN_MATCHES


def _add_reward_arguments(parser: ArgumentParser) -> None:
    text = "a reward term's weight, in place of the game's own; may be repeated"
    parser.add_argument("--weight", action="append", default=[], metavar="TERM=W", help=text)
    text = "how many decisions back a reward may be credited (default: %(default)s)"
    parser.add_argument("--reward-delay", type=int, default=FRAMES_NEEDED, choices=range(33), metavar="N", help=text)


def _weights(arguments: Namespace, layout: Layout) -> dict[str, float]:
    weights = weights_of(layout)
    for assignment in arguments.weight:
        term, _, text = (part.strip() for part in assignment.partition("="))
        if term not in weights:
            raise SparringError(f"--weight names {term!r}; {suggest(term, weights)}")
        try:
            weights[term] = float(text)
        except ValueError:
            weights[term] = math.nan
        if not abs(weights[term]) <= 1e6:
            raise SparringError(f"--weight {assignment!r} needs a number within a million of 0, as in {term}=2")
    return weights


def _add_convert_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, nargs="+", metavar="LOG")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the recording to write")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")
    text = "take this hero's play only, such as the person's; may be repeated"
    parser.add_argument("--hero", type=int, action="append", metavar="ID", help=text)
    _add_reward_arguments(parser)


def _convert(arguments: Namespace) -> dict[str, Any]:
    out, readers = arguments.out, [LogReader(path) for path in arguments.logs]
    require_unused(out, force=arguments.force)
    layout, matches, tracks = None, 0, list[Track]()
    for reader in readers:
        for match in matches_in(reader, arguments.reward_delay):
            layout, matches = layout or match.view.layout, matches + 1
            if match.view.layout != layout:
                raise SparringError(f"{reader.path} mixes the lane with team fights; a recording holds one mode")
            weights, ids = np.array(list(_weights(arguments, layout).values())), match.view.me["id"][0].tolist()
            tracks += [match.track_of(seat, weights) for seat, n in enumerate(ids) if n in (arguments.hero or ids)]
    if layout is None:
        raise _no_match(readers)
    if not tracks:
        last = FIRST_HERO_ID + layout.heroes - 1
        raise SparringError(f"--hero is {arguments.hero[0]}; the heroes of these logs are {FIRST_HERO_ID} to {last}")
    settings = parse_settings(GameSettings, {"mode": layout.name})
    table = {"name": "moba", **settings.model_dump(mode="json", exclude=set(GameSettings.local_keys))}
    recording = Recording.of_tracks(table, spec_of(settings), tracks)
    with output_file(out, force=arguments.force) as partial:
        recording.write(partial)
    skipped = sum(reader.skipped for reader in readers)
    counts = {"matches": matches, "steps": recording.steps, "skipped_lines": skipped}
    return {"out": str(out), "mode": layout.name, **counts}


def _no_match(readers: list[LogReader]) -> SparringError:
    where = readers[0].path if len(readers) == 1 else "these logs"
    text = f"no match begins in {where}: later frames hold only changes, so each match needs its first"
    if damaged := next((reader for reader in readers if reader.first_problem), None):
        return SparringError(f"{text}. Fix {damaged.path}, {damaged.first_problem}")
    return SparringError(f"{text}, which has a tick of at most {FRAME_MS} and 2 or 10 heroes")


def _describe_conversion(result: dict[str, Any]) -> str:
    skipped = "; {skipped_lines} damaged lines were skipped" if result["skipped_lines"] else ""
    return ("Wrote {steps:,} steps of {matches:,} matches to {out}" + skipped).format(**result)


def _add_show_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("--battle", metavar="ID", help="only this battle's frames")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="begin after N frames")
    parser.add_argument("--frames", type=int, default=1000, metavar="N", help="at most N (default: %(default)s)")
    _add_reward_arguments(parser)


def _show(arguments: Namespace) -> dict[str, Any]:
    if not 1 <= arguments.frames <= MOST_SHOWN or not 0 <= arguments.skip < 2**40:
        raise SparringError(f"--frames must be from 1 to {MOST_SHOWN:,}, and --skip must not be negative")
    reader, wanted = LogReader(arguments.log), range(arguments.skip, arguments.skip + arguments.frames)
    battles: Counter[str] = Counter()  # frames of each

    def is_wanted(frame: Frame) -> bool:
        battles[frame.key] += 1
        return arguments.battle in (None, frame.key)

    frames = islice(filter(is_wanted, reader), wanted.stop + _LOOK_AHEAD)
    matches, found = 0, dict[int, dict[str, Any]]()
    for match in matches_in(frames, arguments.reward_delay, wanted):
        matches += 1
        if match.logged:
            found.update(_frames_of(match, _weights(arguments, match.view.layout)))
    if not found:
        raise _why_none(arguments, reader, battles, matches)
    return {"frames": [found[place] for place in sorted(found)], "skipped_lines": reader.skipped}


def _why_none(arguments: Namespace, reader: LogReader, battles: Counter[str], matches: int) -> SparringError:
    count = battles.total() if arguments.battle is None else battles[arguments.battle]
    if not count:
        known = ", ".join(list(battles)[:_MOST_LISTED]) + " and more" * (len(battles) > _MOST_LISTED)
        return SparringError(f"{reader.path} has no frame of battle {arguments.battle}; it has {known}")
    if not matches:
        return _no_match([reader])
    if arguments.skip >= count:
        return SparringError(f"--skip is {arguments.skip}, but {reader.path} has only {count} such frames")
    return SparringError(
        f"those frames of {reader.path} come after a match's end, or are of one that does not begin in it; "
        "change --skip or raise --frames"
    )


def _frames_of(match: Match, weights: dict[str, float]) -> Iterator[tuple[int, dict[str, Any]]]:
    layout, ids = match.view.layout, match.view.me["id"][0].tolist()
    decisions = [dict(zip(*(part.tolist() for part in match.rewards_of(seat)), strict=True)) for seat in layout.seats]
    for n, (place, frame, units) in match.logged.items():
        heroes = {}
        for seat, number in enumerate(ids):
            is_known = n in decisions[seat] and n + 1 < len(match.choices)
            terms = zip(weights.items(), decisions[seat][n], strict=True) if is_known else ()
            earned = {name: round(weight * term, 6) for (name, weight), term in terms if weight * term}
            action = describe(layout, int(match.choices[n, seat])) if is_known else None
            heroes[str(number)] = {"action": action, "rewards": earned}
        events: dict[str, list[Any]] = {"attackinfos": frame.attacks, "hitinfos": frame.hits, "dmginfos": frame.damages}
        state = {"battle": frame.battle, "tick": frame.tick, "heroes": heroes}
        state["units"] = {str(number): unit for number, unit in sorted(units.items())}
        yield place, state | {name: [event._asdict() for event in own] for name, own in events.items()}


def _describe_frames(result: dict[str, Any]) -> str:
    lines = []
    for frame in result["frames"]:
        lines.append(f"battle {frame['battle']}, tick {frame['tick']}: {len(frame['units'])} units")
        for number, hero in frame["heroes"].items():
            unit, earned = frame["units"][number], (f"{name} {value:+g}" for name, value in hero["rewards"].items())
            place, health = f"({unit['pos'][0]}, {unit['pos'][2]})", f"{unit['hp']}/{unit.get('maxhp', '?')}"
            stats = f"  {number} at {place:16} hp {health:9} gold {unit.get('gold', 0):<5}"
            lines.append(f"{stats} {hero['action'] or '-':14} {', '.join(earned)}".rstrip())
    return "\n".join(lines)


TOOLS = {
    "convert": Tool(
        "Turn raw logs into a recording to learn from", _add_convert_arguments, _convert, _describe_conversion
    ),
    "show": Tool(
        "Print a raw log as merged states, with actions and rewards", _add_show_arguments, _show, _describe_frames
    ),
}
