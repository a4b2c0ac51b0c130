"""Replay files made and listed by hand."""

from sparring.replays.file import SUFFIX, Reel, read_header


def write_replay(path, header, frames):
    reel = Reel(header)
    for frame in frames:
        reel.add(frame)
        if reel.is_full:
            break
    reel.save(path)


def list_replays(folder):
    """The headers, oldest first, with each file's `name` and `bytes`."""
    paths = sorted(folder.glob(f"*{SUFFIX}"))
    return [read_header(path) | {"name": path.name, "bytes": path.stat().st_size} for path in paths]
