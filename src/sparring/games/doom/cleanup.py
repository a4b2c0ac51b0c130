"""Kills leftover engines, and removes their shared-memory files and folders.

Run as a program, it waits for its standard input to close, which happens however its owner ends. It then cleans up
every folder under the one that it was given.
"""

import os
import re
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

GROUP_MARKER, _ENGINE_MARKER = "group-", "engine-"  # empty files in a child's folder, with an id after the dash
_SHARED_MEMORY = Path("/dev/shm")


def record_engine_ids(folder: Path, pid: int) -> int:
    """Writes a marker for each engine whose files `pid` has open, and counts them. ViZDoom gives the ids too late."""
    engines = set(re.findall(r"/ViZDoomMQ(?:Ctr|Doom)(\w+)", _open_files(pid)))
    for engine in engines:
        (folder / f"{_ENGINE_MARKER}{engine}").touch()
    return len(engines)


def unlink_shared_memory(folder: Path) -> None:
    """Processes that have the files open can still use them."""
    for engine in _marked_ids(folder, _ENGINE_MARKER):
        for kind in ("SM", "MQCtr", "MQDoom"):
            with suppress(OSError):
                (_SHARED_MEMORY / f"ViZDoom{kind}{engine}").unlink()


def kill(folder: Path) -> None:
    """Kills the process group that works in `folder`."""
    for group in map(int, _marked_ids(folder, GROUP_MARKER)):
        with suppress(OSError):
            os.killpg(group, signal.SIGSTOP)
            record_engine_ids(folder, group)  # the child may not have recorded its last engine yet
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
        (folder / f"{GROUP_MARKER}{group}").unlink(missing_ok=True)


def remove_files(folder: Path) -> None:
    unlink_shared_memory(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _marked_ids(folder: Path, prefix: str) -> list[str]:
    return [path.name.removeprefix(prefix) for path in folder.glob(f"{prefix}*")]


def _open_files(process: int) -> str:
    names = []
    with suppress(OSError):
        names += [os.path.realpath(link) for link in Path(f"/proc/{process}/fd").iterdir()]
        names.append(Path(f"/proc/{process}/maps").read_text("utf-8", "replace"))
    return "\n".join(names)


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):  # these are meant for the owner
        signal.signal(number, signal.SIG_IGN)
    root = Path(sys.argv[1])
    sys.stdin.buffer.read()
    folders = list(root.glob("*"))
    for folder in folders:
        kill(folder)
    if folders:
        time.sleep(0.2)  # a killed engine may be in the middle of making a file
    for folder in folders:
        remove_files(folder)
    shutil.rmtree(root, ignore_errors=True)


if __name__ == "__main__":
    main()
