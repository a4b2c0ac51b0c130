"""The process that copies new rows of `metrics.jsonl` to Weights & Biases, until its standard input closes."""

import os
import sys
import threading
import time
from pathlib import Path

from sparring.config.redaction import shareable
from sparring.storage.folder import RunFolder
from sparring.storage.metrics_file import Follower
from sparring.storage.wandb_log import FINISH_S

_LOOK_EVERY_S = 1


def relay(folder: RunFolder, project: str, run_id: str, offset: int, ended: threading.Event) -> None:
    follower = Follower(folder.metrics, offset)
    import wandb

    entity, _, project = project.rpartition("/")
    # Left to itself it also uploads the command line, the terminal, the code and the machine's particulars.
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
    # Not W&B's own step, which may never go back: ours does when a run resumes after a crash.
    run.define_metric("steps")
    run.define_metric("*", step_metric="steps")
    sent, is_last_look = None, False
    while not is_last_look:
        is_last_look = ended.wait(_LOOK_EVERY_S)
        if folder.config.exists() and (config := folder.read_config()) != sent:  # changes are stored once they have run
            run.config.update(shareable(sent := config), allow_val_change=True)
        for row in follower.new_rows(folder.metrics) if folder.metrics.exists() else ():
            row.pop("format", None)
            run.log(row)
    run.finish()


def _end_with_trainer(ended: threading.Event) -> None:
    os.read(0, 1)  # nothing is ever written
    ended.set()
    time.sleep(FINISH_S)
    print("W&B did not finish in time; send the rest with `wandb sync`", file=sys.stderr, flush=True)
    os._exit(1)


def main() -> None:
    path, project, run_id, offset = sys.argv[1:]
    ended = threading.Event()
    threading.Thread(target=_end_with_trainer, args=(ended,), daemon=True).start()
    try:
        relay(RunFolder(Path(path)), project, run_id, int(offset), ended)
    except Exception as error:
        reason, key = f"{type(error).__name__}: {error}", os.environ.get("WANDB_API_KEY")
        sys.exit(reason.replace(key, "...") if key else reason)


if __name__ == "__main__":
    main()
