"""Logging to Weights & Biases, through a process of its own, so that nothing it does can hold training up."""

import logging
import os
import subprocess
import sys

from sparring.storage.folder import RunFolder

FINISH_S = 30  # that the last rows may take to upload
log = logging.getLogger(__name__)


class WandbLog:
    """Has the rows relayed that `metrics.jsonl` gains from now on."""

    def __init__(self, folder: RunFolder, project: str, run_id: str) -> None:
        self._output = folder.logs / "wandb.log"
        self._relay: subprocess.Popen[bytes] | None = None
        offset = folder.metrics.stat().st_size if folder.metrics.exists() else 0
        arguments = [str(folder.path.resolve()), project, run_id, str(offset)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPARRING_")}
        try:
            with self._output.open("ab") as output:
                self._relay = subprocess.Popen(
                    [sys.executable, "-P", "-m", "sparring.storage.wandb_relay", *arguments],
                    stdin=subprocess.PIPE,  # it ends when this closes, as it does however the trainer ends
                    stdout=output,
                    stderr=output,
                    env=inherited | {"PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path)},
                    process_group=None if sys.platform == "win32" else 0,  # Ctrl-C is for the trainer
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            log.warning("cannot log to Weights & Biases: %s; training goes on without it", error)

    def check(self) -> None:
        """Says once if the relay has failed."""
        if self._relay and self._relay.poll() is not None:
            self.close()

    def close(self) -> None:
        relay, self._relay = self._relay, None
        if relay is None:
            return
        try:
            relay.communicate(timeout=FINISH_S + 5)
        except subprocess.TimeoutExpired:
            pass
        finally:
            relay.kill()
        if relay.wait():
            log.warning("logging to Weights & Biases failed, which does not affect training; see %s", self._output)
