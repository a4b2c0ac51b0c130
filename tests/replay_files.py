"""Replay files made and listed by hand."""

from sparring.replays.file import SUFFIX, ReplayWriter, read_header


def write_replay(path, header, frames):
    writer = ReplayWriter(header)
    for frame in frames:
        writer.add(frame)
        if writer.is_full:
            break
    writer.save(path)


def list_replays(folder):
    """The headers, oldest first, with each file's `name` and `bytes`."""
    paths = sorted(folder.glob(f"*{SUFFIX}"))
    return [read_header(path) | {"name": path.name, "bytes": path.stat().st_size} for path in paths]
