"""Logs to Weights & Biases from a relay process, so that W&B can never hold up training.

The relay runs this module. It copies new rows of `metrics.jsonl` until its standard input closes.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from sparring.config.redaction import shareable
from sparring.storage.folder import RunFolder
from sparring.storage.metrics_file import Follower

FINISH_S = 30  # how long the last rows may take to upload
_POLL_EVERY_S = 1

log = logging.getLogger(__name__)


class WandbLog:
    """Starts a relay for the rows that are added to `metrics.jsonl` from now on."""

    def __init__(self, folder: RunFolder, project: str, run_id: str) -> None:
        self._output = folder.logs / "wandb.log"
        self._relay: subprocess.Popen[bytes] | None = None
        offset = folder.metrics.stat().st_size if folder.metrics.exists() else 0
        arguments = [str(folder.path.resolve()), project, run_id, str(offset)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPARRING_")}
        try:
            with self._output.open("ab") as output:
                self._relay = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *arguments],
                    stdin=subprocess.PIPE,  # closes when the trainer ends, even by a kill, which ends the relay
                    stdout=output,
                    stderr=output,
                    env=inherited | {"PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path)},
                    process_group=None if sys.platform == "win32" else 0,  # Ctrl-C is for the trainer
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            log.warning("cannot log to Weights & Biases: %s; training goes on without it", error)

    def check(self) -> None:
        """Logs a warning, once, if the relay has failed."""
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


def _relay_rows(folder: RunFolder, project: str, run_id: str, offset: int, ended: threading.Event) -> None:
    follower = Follower(folder.metrics, offset)
    import wandb

    entity, _, project = project.rpartition("/")
    # By default W&B also uploads the command line, terminal output, code and details of the machine.
    settings = wandb.Settings(
        console="off",
        disable_git=True,
        save_code=False,
        symlink=False,
        x_disable_meta=True,
        x_disable_stats=True,
        x_save_requirements=False,
    )
    run = wandb.init(
        entity=entity or None,
        project=project,
        id=run_id,
        name=os.environ.get("WANDB_NAME") or folder.path.name,
        resume="allow",
        dir=folder.logs,
        settings=settings,
    )
    # W&B's own step may never decrease, but ours does when a run resumes after a crash.
    run.define_metric("steps")
    run.define_metric("*", step_metric="steps")
    sent, is_last_poll = None, False
    while not is_last_poll:
        is_last_poll = ended.wait(_POLL_EVERY_S)
        if folder.config.exists() and (config := folder.read_config()) != sent:  # a resume writes its changes later
            run.config.update(shareable(sent := config), allow_val_change=True)
        for row in follower.new_rows(folder.metrics) if folder.metrics.exists() else ():
            row.pop("format", None)
            run.log(row)
    run.finish()


def _exit_with_trainer(ended: threading.Event) -> None:
    os.read(0, 1)  # returns when the pipe closes
    ended.set()
    time.sleep(FINISH_S)
    print("W&B did not finish in time; send the rest with `wandb sync`", file=sys.stderr, flush=True)
    os._exit(1)


def main() -> None:
    path, project, run_id, offset = sys.argv[1:]
    ended = threading.Event()
    threading.Thread(target=_exit_with_trainer, args=(ended,), daemon=True).start()
    try:
        _relay_rows(RunFolder(Path(path)), project, run_id, int(offset), ended)
    except Exception as error:
        reason, key = f"{type(error).__name__}: {error}", os.environ.get("WANDB_API_KEY")
        sys.exit(reason.replace(key, "...") if key else reason)


if __name__ == "__main__":
    main()
