"""Stores a run's checkpoints, with the settings that belong to them, here and in its mirror."""

import time
from contextlib import suppress
from pathlib import Path

import tomli_w

from sparring.config.redaction import config_for_mirror
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.league.store import LeagueStore
from sparring.storage.checkpoints import (
    checkpoint_name,
    checkpoints_of,
    newest_number,
    save_checkpoint,
    write_checkpoint,
)
from sparring.storage.folder import CONFIG, DATABASE, RunFolder
from sparring.storage.mirror import Backup, Mirror
from sparring.training.launch import Launch

TRIAL_S = 30
TRIAL_UPDATES = 2


class Saver:
    """Changed settings are on trial at first: until they have run, nothing that they made is stored."""

    def __init__(self, launch: Launch, mirror: Mirror | None) -> None:
        self.is_on_trial = launch.is_trial
        self._launch, self._folder, self._mirror = launch, launch.folder, mirror
        self._config = launch.config
        self._home, self._status = self._folder.path.absolute(), self._folder.read_status()
        self._first_updates, self._saved_at = launch.state.updates, time.monotonic()
        self._number = newest_number(checkpoints_of(self._folder))
        self._has_stored_settings = False

    @property
    def updates(self) -> int:
        """Since this start."""
        return self._launch.state.updates - self._first_updates

    def reconfigure(self, config: Config) -> None:
        """It is stored with the next checkpoint."""
        self._config, self._has_stored_settings = config, False

    def is_due(self, *, is_requested: bool) -> bool:
        every_s = 0 if is_requested else self._config.checkpoint_every_s
        waited_s = time.monotonic() - self._saved_at
        if self.is_on_trial:
            return self.updates >= (1 if is_requested else TRIAL_UPDATES) and waited_s >= min(every_s, TRIAL_S)
        return waited_s >= every_s

    def save(self, checkpoint: bytes) -> None:
        folder, launch = self._folder, self._launch
        self._number = save_checkpoint(folder, checkpoint, launch.config.keep_checkpoints, launch.history.ends)
        self.is_on_trial, self._saved_at = False, time.monotonic()
        if not self._has_stored_settings:
            self._store_settings(folder)
            self._has_stored_settings = True

    def copy_to_mirror(self, checkpoint: bytes, store: LeagueStore) -> None:
        if self._mirror:
            launch = self._launch
            essentials = {
                f"checkpoints/{checkpoint_name(self._number)}": checkpoint,
                self._folder.stages.name: self._folder.stages.read_bytes(),
                CONFIG: tomli_w.dumps(config_for_mirror(self._config.model_dump(mode="json"))).encode(),
                DATABASE: store.image(),
            }
            retired = [member.name for member in store.members() if member.retired]
            self._mirror.copy(Backup(essentials, launch.config.keep_checkpoints, launch.history.ends, retired))

    def abandon_trial(self) -> None:
        with suppress(SparringError):
            if self._status:
                self._folder.write_status(self._status)

    def rescue(self, checkpoint: bytes) -> Path:
        """Saves into a new folder, when the run's own has gone."""
        folder = RunFolder.fresh(self._home.with_name(f"{self._home.name}-rescued"))
        with folder.starting():
            write_checkpoint(folder, self._number + 1, checkpoint)
            self._store_settings(folder)
        return folder.path

    def _store_settings(self, folder: RunFolder) -> None:
        self._launch.history.write(folder)
        folder.write_config(tomli_w.dumps(self._config.model_dump(mode="json")).encode())
        self._launch.identity.write(folder)
