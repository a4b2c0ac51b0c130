"""A run's history of settings. A stage is a part of the run with one set of settings and one limit."""

import re
from typing import Any

from pydantic import BaseModel, ValidationError

from sparring.config.loading import Table, apply_overrides, changed_keys, dotted
from sparring.config.redaction import shareable
from sparring.core.errors import SparringError
from sparring.core.files import require_format, write_atomically
from sparring.core.secret_args import HIDDEN
from sparring.storage.checkpoints import checkpoint_name, newest_first, number_of
from sparring.storage.folder import STAGES, RunFolder
from sparring.storage.location import Location

STAGES_FORMAT = 1
CHECKPOINT_VERSION = re.compile(r"(stage|checkpoint)(\d{1,18})")


class Stage(BaseModel):
    first_step: int
    first_checkpoint: int
    has_limit: bool
    last_step: int | None = None  # set when the next stage begins
    last_checkpoint: int | None = None
    settings: Table  # with possible secrets hidden
    hidden_changes: list[str] = []  # keys that this stage changed, but whose values are hidden


class History(BaseModel):
    format: int = STAGES_FORMAT
    stages: list[Stage] = []

    @staticmethod
    def read(run: Location) -> "History":
        try:
            history = History.model_validate_json(run.read(STAGES))
        except FileNotFoundError:
            return History()
        except ValidationError:
            raise SparringError(
                f"{run.label}/{STAGES} is cut off or damaged; put a copy back, or delete it to go on without the "
                "history of settings, in which case earlier stages' checkpoints are thinned out like any other"
            ) from None
        require_format(history.format, STAGES_FORMAT, f"{run.label}/{STAGES}")
        return history

    def write(self, folder: RunFolder) -> None:
        write_atomically(folder.stages, self.model_dump_json(indent=1).encode())

    @property
    def ends(self) -> set[int]:
        """The number of each finished stage's last checkpoint. These are never pruned."""
        return {stage.last_checkpoint for stage in self.stages if stage.last_checkpoint is not None}

    def ended(self, steps: int, checkpoint: int) -> "History":
        """The history with its last stage closed, or dropped if that made no step."""
        *earlier, last = self.stages
        made = [last.model_copy(update={"last_step": steps, "last_checkpoint": checkpoint})]
        return History(stages=earlier + made * (steps > last.first_step))

    def followed_by(self, config: Table, steps: int, checkpoint: int, has_limit: bool, before: Table) -> "History":
        """The history with a new stage for `config`. `before` is the previous stage's config."""
        stage = Stage(
            first_step=steps,
            first_checkpoint=checkpoint,
            has_limit=has_limit,
            settings=shareable(config),
            hidden_changes=sorted(
                changed_keys(before, config).keys() - changed_keys(shareable(before), shareable(config))
            ),
        )
        return History(stages=[*self.stages, stage])

    def has_settings(self, config: Table) -> bool:
        return self.stages[-1].settings == shareable(config)

    def stage_of(self, checkpoint: int) -> int:
        """The number of the checkpoint's stage, counted from 1."""
        return max(1, sum(stage.first_checkpoint <= checkpoint for stage in self.stages))

    def config_at(self, checkpoint: int, present: Table, given: Table) -> Table:
        """The settings that a checkpoint was trained with. Secrets, imports, `mirror` and `wandb` come from `present`.

        If a hidden value has changed since then, its old value must be in `given`.
        """
        number = self.stage_of(checkpoint)
        table = _with_secrets(self.stages[number - 1].settings, present, shareable(present))
        table |= {key: present.get(key, "") for key in ("mirror", "wandb")}
        table["league"] = table.get("league", {}) | {"imports": present.get("league", {}).get("imports", {})}
        unknown = {key for stage in self.stages[number:] for key in stage.hidden_changes}
        unknown |= {key for key, value in dotted(table) if value == HIDDEN}
        values = dict(dotted(given))
        if missing := sorted(unknown - values.keys()):
            raise SparringError(
                f"the value that {missing[0]} had at that checkpoint may be secret, and was not kept; "
                f"add --set {missing[0]}=VALUE"
            )
        return apply_overrides(table, {key: values[key] for key in unknown})

    def changes(self) -> list[Table]:
        """What each stage set differently from the one before, by dotted keys."""
        return [
            changed_keys(before.settings, stage.settings) | dict.fromkeys(stage.hidden_changes, HIDDEN)
            for before, stage in zip(self.stages[:1] + self.stages, self.stages, strict=False)
        ]


def checkpoints_named(run: Location, version: str) -> list[str]:
    """The checkpoint files that `RUN@latest`, `RUN@stageN` or `RUN@checkpointN` may mean, newest first."""
    names, named = newest_first(run.names_in("checkpoints")), CHECKPOINT_VERSION.fullmatch(version)
    if named is None:
        return names
    number: int | None = int(named[2])
    if named[1] == "stage":
        ends = [stage.last_checkpoint for stage in History.read(run).stages] or [None]
        if not 1 <= int(named[2]) <= len(ends):
            raise SparringError(f"{run.label} has no {version}; its last stage is {len(ends)}")
        number = ends[int(named[2]) - 1]
    if number is None:
        return names
    if checkpoint_name(number) not in names:
        kept = ", ".join(str(number_of(name)) for name in reversed(names[:50]))
        raise SparringError(f"{run.label} has no checkpoint {number}; it has {kept or 'none'}")
    return [checkpoint_name(number)]


def _with_secrets(wanted: Any, present: Any, shared: Any) -> Any:
    """Restores hidden values from `present` wherever `wanted` equals `shared`, which is `present` redacted."""
    if wanted == shared:
        return present
    if all(isinstance(table, dict) for table in (wanted, present, shared)):
        return {key: _with_secrets(value, present.get(key), shared.get(key)) for key, value in wanted.items()}
    return wanted
