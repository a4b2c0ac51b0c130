"""Fills a new folder from a mirror, or from any other run."""

from contextlib import suppress

from sparring.core.errors import SparringError
from sparring.core.files import write_atomically
from sparring.run.folder import CONFIG, RunFolder
from sparring.run.manifest import checkpoints_among, files_in
from sparring.run.storage import Location


def restore(source: Location, folder: RunFolder) -> None:
    """`config.toml` comes last, so a folder that has it is whole."""
    sizes = files_in(source)
    if CONFIG not in sizes or not checkpoints_among(sizes):
        raise SparringError(f"{source.label} holds no run with a checkpoint; give the URL that `mirror` was set to")
    folder.tensorboard.mkdir(exist_ok=True)
    for name in sorted(sizes.keys() - {CONFIG}):
        with suppress(FileNotFoundError):  # its trainer is still at work, and has just pruned it
            write_atomically(folder.path / name, source.read(name))
    folder.write_config(source.read(CONFIG))
