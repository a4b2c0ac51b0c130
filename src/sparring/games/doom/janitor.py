"""Removes what engines leave behind: themselves, their shared-memory files and their folder.

As a program it waits for its standard input to close, which happens however its owner ends, and then clears every
folder under the one that it was given.
"""

import os
import re
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

GROUP_NOTE, _ENGINE_NOTE = "group-", "engine-"  # empty files in a child's folder, with an id after the dash
_SHARED_MEMORY = Path("/dev/shm")


def note_engines(folder: Path, holder: int) -> int:
    """Notes the ids of the engines whose files `holder` has open, and counts them. ViZDoom tells an id too late."""
    engines = set(re.findall(r"/ViZDoomMQ(?:Ctr|Doom)(\w+)", _open_files(holder)))
    for engine in engines:
        (folder / f"{_ENGINE_NOTE}{engine}").touch()
    return len(engines)


def unlink_shared_memory(folder: Path) -> None:
    """Processes that have the files open keep them."""
    for engine in _notes(folder, _ENGINE_NOTE):
        for kind in ("SM", "MQCtr", "MQDoom"):
            with suppress(OSError):
                (_SHARED_MEMORY / f"ViZDoom{kind}{engine}").unlink()


def kill(folder: Path) -> None:
    """Ends the process group that works in `folder`."""
    for group in map(int, _notes(folder, GROUP_NOTE)):
        with suppress(OSError):
            os.killpg(group, signal.SIGSTOP)
            note_engines(folder, group)  # it may not have got round to the last
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
        (folder / f"{GROUP_NOTE}{group}").unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    unlink_shared_memory(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _notes(folder: Path, prefix: str) -> list[str]:
    return [path.name.removeprefix(prefix) for path in folder.glob(f"{prefix}*")]


def _open_files(process: int) -> str:
    names = []
    with suppress(OSError):
        names += [os.path.realpath(link) for link in Path(f"/proc/{process}/fd").iterdir()]
        names.append(Path(f"/proc/{process}/maps").read_text("utf-8", "replace"))
    return "\n".join(names)


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):  # meant for its owner, whom it must outlive
        signal.signal(number, signal.SIG_IGN)
    root = Path(sys.argv[1])
    sys.stdin.buffer.read()
    folders = list(root.glob("*"))
    for folder in folders:
        kill(folder)
    if folders:
        time.sleep(0.2)  # a killed engine may be in the middle of making a file
    for folder in folders:
        sweep(folder)
    shutil.rmtree(root, ignore_errors=True)


if __name__ == "__main__":
    main()
