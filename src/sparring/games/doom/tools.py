"""`sparring tool doom video`, which renders a recorded demo."""

import json
import select
import shutil
from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import vizdoom
from pydantic import BaseModel, Field

from sparring.core.errors import SparringError
from sparring.core.files import output_file, require_format, require_unused, write_error
from sparring.games.doom.configure import make_engine_config
from sparring.games.doom.protocol import MAP_ENDED, RUNNING, TICS_PER_S, PlayerKind
from sparring.games.doom.recording import OUTCOME_FILE, RESULT_FORMAT, VIDEO_FILE
from sparring.games.doom.settings import GameSettings
from sparring.games.doom.spawner import Spawner
from sparring.games.plugin import Tool
from sparring.settings import parse_settings, suggest

_TIMEOUT_S = 60
_MAX_RESULT_BYTES = 1 << 16
_SIZES = [name.removeprefix("RES_").lower() for name in vizdoom.ScreenResolution.__members__]
_EVEN_SIZES = [size for size in _SIZES if int(size.partition("x")[2]) % 2 == 0]  # as H.264 needs


class _Player(BaseModel):
    player: Annotated[int, Field(ge=1, le=16)]
    kind: PlayerKind
    frags: int
    frags_before: int


class _Source(BaseModel):
    wad: str
    map: str
    config: str


class _Result(BaseModel):
    game: _Source
    players: Annotated[list[_Player], Field(min_length=1)]
    cuts_script: bool = False


def _add_video_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("demo", type=Path, metavar="DEMO", help="an .lmp file from game.record, beside its .json")
    parser.add_argument("--out", type=Path, metavar="PATH", help="an .mp4 file (default: DEMO-playerN.mp4)")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")
    parser.add_argument("--player", type=int, metavar="N", help="whose view to show, as numbered in the .json")
    parser.add_argument("--size", default="640x480", metavar="WxH", help="the video's size (default: 640x480)")
    parser.add_argument("--wad", metavar="PATH", help="the match's WAD, if it has moved")


def _make_video(arguments: Namespace) -> dict[str, Any]:
    demo, size = arguments.demo, arguments.size.lower()
    result = _read_recording(demo)
    numbers = sorted(player.player for player in result.players)
    player = numbers[0] if arguments.player is None else arguments.player
    if player not in numbers:
        raise SparringError(f"--player is {player}; the match has players {', '.join(map(str, numbers))}")
    if size not in _EVEN_SIZES:
        raise SparringError(f"--size is {size}, which the engine cannot draw as a video; {suggest(size, _EVEN_SIZES)}")
    out = arguments.out or demo.with_name(f"{demo.stem}-player{player}.mp4")
    if out.suffix.lower() != ".mp4" or not out.parent.is_dir() or out.is_dir():
        raise SparringError(f"--out is {out}; it must be an .mp4 file in a folder that exists")
    require_unused(out, force=arguments.force)
    table = result.game.model_dump() | ({"wad": arguments.wad} if arguments.wad else {})
    config = make_engine_config(parse_settings(GameSettings, table, "game."))[0]
    config = replace(config, screen=[int(side) for side in size.split("x")], cuts_script=result.cuts_script)
    job = {"config": asdict(config), "isolate": True, "demo": str(demo.absolute()), "player": player}
    with output_file(out, force=arguments.force) as partial:
        outcome = _render(job, partial)
    exact = all(outcome["frags"][one.player - 1] == one.frags + one.frags_before for one in result.players)
    return {"video": str(out), "player": player, "seconds": outcome["frames"] / TICS_PER_S, "same_frags": exact}


def _read_recording(demo: Path) -> _Result:
    path = demo.with_suffix(".json") if demo.name else demo
    try:
        with demo.open("rb") as file:
            header = file.read(12)
        if header[:4] != b"FORM" or header[8:] != b"ZDEM" or int.from_bytes(header[4:8]) + 8 > demo.stat().st_size:
            raise SparringError(f"{demo} is cut off or not a demo; give an .lmp file that game.record wrote")
        with path.open("rb") as file:
            stored = json.loads(file.read(_MAX_RESULT_BYTES))
        require_format(stored["format"], RESULT_FORMAT, path)
        return _Result.model_validate(stored)
    except OSError as error:
        raise SparringError(f"cannot read {error.filename}: {error.strerror}; a demo needs its .json") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise SparringError(f"{path} is damaged, or not the result that game.record wrote with the demo") from None


def _render(job: dict[str, Any], out: Path) -> dict[str, Any]:
    with closing(Spawner()) as spawner:
        child = spawner.start(job)
        try:
            reply = RUNNING
            while reply == RUNNING and select.select([child], [], [], _TIMEOUT_S)[0]:
                reply = child.receive()
            if reply == MAP_ENDED:
                shutil.move(child.folder / VIDEO_FILE, out)
                return json.loads((child.folder / OUTCOME_FILE).read_bytes())
        except OSError as error:
            raise write_error(out, error) from None
        ending = spawner.end(child)
    reason = f"it was silent for {_TIMEOUT_S} s" if reply == RUNNING else ending
    raise SparringError(f"the engine could not play {job['demo']}: {reason}; it needs the WAD that it was recorded on")


def _describe_video(result: dict[str, Any]) -> str:
    text = "Wrote {seconds:.1f} s as player {player} saw them to {video}".format(**result)
    drift = "\nThe demo drifted from the match and ended with different frags. The match's own .mp4 is accurate."
    return text if result["same_frags"] else text + drift


TOOLS = {"video": Tool("Turn a recorded demo into a video.", _add_video_arguments, _make_video, _describe_video)}
