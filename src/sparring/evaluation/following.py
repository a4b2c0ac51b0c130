"""Keeps a player at the newest checkpoint of a run that may still be training."""

import logging
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.games.fingerprints.check import code_changed
from sparring.games.registry import options_of
from sparring.models.agent import Agent, trusts_all
from sparring.storage.checkpoints import newest_first
from sparring.storage.folder import RunFolder
from sparring.storage.newest import load_newest

log = logging.getLogger(__name__)


class Follower:
    """Replaces the agent's weights in place, so no match restarts. It does nothing if `name` is not a local run."""

    def __init__(self, name: str, agent: Agent) -> None:
        self.steps: int | None = None  # the run's step count at the loaded checkpoint, once there is one
        self._name, self._agent = name, agent
        self._folder = RunFolder(Path(name)).checkpoints
        self._newest: list[str] = []

    def refresh(self) -> None:
        try:
            names = newest_first(path.name for path in self._folder.glob("*"))
            if names and names[:1] != self._newest:
                self._newest = names[:1]
                fresh, extras, _ = load_newest(
                    names, lambda name: (self._folder / name).read_bytes(), self._name, trusts_all
                )
                self._copy_weights(fresh)
                self.steps = steps if isinstance(steps := extras.notes.get("steps"), int) else None
        except (SparringError, OSError) as error:
            log.warning("%s keeps the weights that it has: %s", self._name, error)

    def _copy_weights(self, fresh: Agent) -> None:
        fresh.require_fit(self._agent.spec, self._name)
        if fresh.settings != self._agent.settings:
            raise SparringError("its network has changed")
        if code_changed(self._agent.fingerprint, fresh.fingerprint):
            raise SparringError("it was resumed with changed code; start this command again")
        if (
            fresh.game != self._agent.game
            and options_of(fresh.game).view_keys != options_of(self._agent.game).view_keys
        ):
            raise SparringError("its view has changed")
        for key, policy in self._agent.policies.items():
            policy.load_state_dict(fresh.policies[key].state_dict())
