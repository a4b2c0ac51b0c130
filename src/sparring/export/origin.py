"""The run that an exported player comes from."""

import re
from contextlib import suppress

from sparring.core.errors import SparringError
from sparring.storage.location import Location
from sparring.storage.newest import load_newest


def run_id_of(player: str) -> str | None:
    """None unless the PLAYER is a run or one of its versions. A path will not do, since a new run may take it."""
    with suppress(SparringError):
        run = Location(player)
        if not run.is_file() and not run.is_file("config.toml"):
            run = Location(re.sub(r"@[\w-]+$", "", player))
        saved = load_newest(run.names_in("checkpoints"), lambda name: run.read(f"checkpoints/{name}"), run.label)[1]
        return saved.notes.get("run", {}).get("run_id")
    return None
