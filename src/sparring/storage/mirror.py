"""Copies a run to a URL in the background. A failure is logged, and the next copy catches up."""

import hashlib
import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from sparring.core.errors import SparringError
from sparring.models.cleaning import shareable_file
from sparring.models.description import is_sound
from sparring.storage.checkpoints import checkpoints_of, checkpoints_to_prune, newest_number, number_of
from sparring.storage.folder import IDENTITY, POLICY_SUFFIX, RunFolder
from sparring.storage.identity import Identity
from sparring.storage.location import Location
from sparring.storage.manifest import (
    MIRRORED,
    Manifest,
    Sizes,
    WrongMirrorError,
    checkpoints_among,
    files_in,
    own_files,
    require_not_ahead,
)

log = logging.getLogger(__name__)

OPEN_TIMEOUT_S = 10  # how long a start waits for the store
STALLED_S = 30  # a transfer that takes longer counts as stalled; a large file gets more time
_SLOWEST_BYTES_PER_S = 50e3
_TRIES = 3
_WARN_EVERY_S = 600


@dataclass(frozen=True)
class Backup:
    """What to copy to the mirror for one checkpoint."""

    essentials: dict[str, bytes]  # all that `resume` needs, by path, in upload order
    keep: int
    stage_ends: Collection[int]
    retired: Collection[str]  # players whose files were deleted on purpose


def require_separate_mirror(url: str, folder: RunFolder) -> None:
    if url and Location(url).local_path == folder.path.resolve():
        raise SparringError(
            f"mirror {url} is the run folder itself; choose another, or to go on from a mirror, add --run DIR"
        )


class Mirror:
    def __init__(self, url: str, folder: RunFolder, identity: Identity) -> None:
        self._target, self._folder, self._identity = Location(url), folder, identity
        self._first_checkpoint = newest_number(checkpoints_of(folder))
        self._written: dict[str, str] | None = None  # the manifest's files; None until the mirror is known to be ours
        self._sent: dict[str, tuple[float, int, int]] = {}  # by file: upload time, local size and modification time
        self._changed = threading.Condition()
        self._waiting: Backup | None = None
        self._failed: Backup | None = None
        self._error: SparringError | None = None
        self._is_busy = self._is_closed = False
        self._stalled_at, self._warn_at = math.inf, 0.0

    def open(self, *, is_new: bool) -> None:
        """Starts the upload thread. It raises for another run's mirror, and for any error if the run `is_new`.

        A store that is only slow does not hold up the run.
        """
        self._is_busy, self._stalled_at = True, time.monotonic() + STALLED_S
        threading.Thread(target=self._work, daemon=True).start()
        with self._changed:
            has_answered = self._changed.wait_for(lambda: not self._is_busy, OPEN_TIMEOUT_S)
        if has_answered and self._error and (is_new or isinstance(self._error, WrongMirrorError)):
            self.close(lambda: True)
            raise self._error

    def copy(self, backup: Backup) -> None:
        """Queues a backup, replacing any that is still waiting."""
        if self._is_stalled:
            self._warn(f"{self._target.label} does not answer")
        with self._changed:
            self._waiting = backup
            self._changed.notify_all()

    def close(self, is_hurried: Callable[[], bool]) -> None:
        """Waits for the last copy, unless it stalls or `is_hurried()`."""
        with self._changed:
            for _ in range(_TRIES):
                self._waiting = self._waiting or (None if self._is_busy else self._failed)
                self._changed.notify_all()
                while (self._is_busy or self._waiting) and not self._is_stalled and not is_hurried():
                    self._changed.wait(0.1)
            if self._waiting or self._failed or (self._is_busy and self._written is not None):
                log.warning("the last copy to %s has not finished; the next `resume` completes it", self._target.label)
            self._is_closed = True
            self._changed.notify_all()

    @property
    def _is_stalled(self) -> bool:
        return self._is_busy and time.monotonic() > self._stalled_at

    def _work(self) -> None:
        for _ in range(_TRIES):
            if self._attempt(self._check_ownership):
                break
        while True:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                backup, self._waiting = self._waiting, None
                if self._is_closed or backup is None:
                    return
                self._extend_deadline(0)
                self._is_busy = True
            self._failed = None if self._attempt(self._upload, backup) else backup
            if self._error:
                self._warn(str(self._error))

    def _attempt(self, action: Callable[..., object], *arguments: object) -> bool:
        try:
            action(*arguments)
            self._error = None
        except (SparringError, OSError) as error:
            self._error = error if isinstance(error, SparringError) else SparringError(str(error))
        return self._error is None

    def _check_ownership(self) -> tuple[dict[str, str], Sizes]:
        """Runs before each copy, because the mirror may have been emptied, or taken over by a restored run."""
        sizes = files_in(self._target)
        self._extend_deadline(max(size or 0 for size in (0, *sizes.values())))
        written = own_files(self._target, sizes, self._identity)
        if self._written is None:
            require_not_ahead(self._target, sizes, self._first_checkpoint)
            # Only policy files never change. Any other may have been replaced after the manifest was written.
            written = {name: digest if name.endswith(POLICY_SUFFIX) else "" for name, digest in written.items()}
            if not written:
                self._write_manifest(written)
            self._written = written
        return self._written, sizes

    def _upload(self, backup: Backup) -> None:
        began, (written, sizes) = time.monotonic(), self._check_ownership()
        names = list(dict.fromkeys([*backup.essentials, *self._backlog(backup)]))
        if foreign := [name for name in names if name in sizes and name not in written]:
            self._warn(f"{self._target.label}/{foreign[0]} is not this run's file, so it stays as it is")
        names = [name for name in names if name not in foreign]
        written |= {name: "" for name in names if name not in written}
        self._write_manifest(written)  # first, so that every uploaded file is listed in it
        backlog_deadline = math.inf
        for name in names:
            if name in backup.essentials:
                self._send(name, backup.essentials[name], written, sizes)
                backlog_deadline = 2 * time.monotonic() - began
            elif self._waiting and time.monotonic() > backlog_deadline:
                break  # on a slow link, the essentials and the backlog each get half of the time
            else:
                self._send_if_changed(name, written, sizes)
        for name in self._outdated(backup, written, sizes):
            if name in sizes:
                self._extend_deadline(0)
                self._target.remove(name)
            del written[name]
            self._sent.pop(name, None)
        self._write_manifest(written)

    def _backlog(self, backup: Backup) -> list[str]:
        """The other files to upload, most important first. Of those that change, the longest unsent come first."""
        root = self._folder.path
        paths = [path for pattern in ("*", "league/*", "tensorboard/*") for path in root.glob(pattern)]
        names = [name for path in paths if MIRRORED.fullmatch(name := path.relative_to(root).as_posix())]
        players = [name for name in names if name.startswith("league/")]
        players.sort(key=lambda name: (len(name), name), reverse=True)
        checkpoints = {f"checkpoints/{name}": number_of(name) for name in checkpoints_of(self._folder)}
        ends = [name for name, number in checkpoints.items() if number in backup.stage_ends]
        others = sorted(set(names) - {*players, IDENTITY}, key=lambda name: (self._sent.get(name, ()), name))
        return [*players, *ends, *others, *checkpoints]

    def _send_if_changed(self, name: str, written: dict[str, str], sizes: Sizes) -> None:
        with suppress(FileNotFoundError):  # the trainer has deleted it meanwhile
            path = self._folder.path / name
            stamp = ((stat := path.stat()).st_size, stat.st_mtime_ns)
            if self._sent.get(name, ())[1:] != stamp or sizes.get(name) != stat.st_size:
                data = path.read_bytes()
                if not name.endswith(POLICY_SUFFIX):
                    self._send(name, data, written, sizes)
                elif is_sound(data):  # a damaged file must not replace a good copy
                    self._send(name, shareable_file(data), written, sizes)
                self._sent[name] = (time.monotonic(), *stamp)

    def _send(self, name: str, data: bytes, written: dict[str, str], sizes: Sizes) -> None:
        digest = hashlib.sha256(data).hexdigest()
        if written[name] != digest or sizes.get(name) != len(data):
            written[name] = ""
            self._write(name, data)
            written[name], sizes[name] = digest, len(data)

    def _outdated(self, backup: Backup, written: dict[str, str], sizes: Sizes) -> list[str]:
        """The files to delete from the mirror. One that the run folder has merely lost is not among them."""
        there = {number_of(name): f"checkpoints/{name}" for name in checkpoints_among(sizes)}
        whole = [number for number, name in there.items() if written.get(name)]
        here = {number_of(name) for name in checkpoints_of(self._folder)}
        deletable = {there[number] for number in checkpoints_to_prune(whole, backup.keep, {*backup.stage_ends, *here})}
        deletable |= {name for number, name in there.items() if number not in (*whole, *backup.stage_ends)}
        deletable |= {f"league/{name}{POLICY_SUFFIX}" for name in backup.retired}
        return [
            name
            for name in written
            if name not in backup.essentials
            and not (self._folder.path / name).exists()
            and (name in deletable or name not in sizes or name.startswith("tensorboard/"))
        ]

    def _write_manifest(self, written: dict[str, str]) -> None:
        try:
            self._write(IDENTITY, Manifest(**self._identity.model_dump(), files=written).model_dump_json().encode())
        except FileNotFoundError as error:
            raise SparringError(f"cannot write to mirror {self._target.label}: {error}; create it first") from None

    def _write(self, name: str, data: bytes) -> None:
        self._extend_deadline(len(data))
        self._target.write(name, data)

    def _extend_deadline(self, size: int) -> None:
        """Allows time for a transfer of `size` bytes. After `close` it raises, which ends the upload."""
        if self._is_closed:
            raise SparringError("the run has ended")
        self._stalled_at = time.monotonic() + STALLED_S + size / _SLOWEST_BYTES_PER_S

    def _warn(self, reason: str) -> None:
        if time.monotonic() >= self._warn_at and not self._is_closed:
            self._warn_at = time.monotonic() + _WARN_EVERY_S
            log.warning("the mirror is behind: %s", reason)
