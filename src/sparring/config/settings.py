"""Everything that can be set for a run, with its default. The algorithms' tables come from `AlgorithmSettings`."""

import math
import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sparring.algorithms.settings import AVERAGE, AlgorithmSettings
from sparring.config.redaction import holds_secret
from sparring.core.trajectories import LARGEST_VALUE
from sparring.schedules import ChanceSchedule, Points, PointsByMetric, PositiveSchedule, Schedule
from sparring.settings import READS_AUTO, WRITES_AUTO, Count, Fraction, Number, Positive, Settings, Weight, suggest

CONFIG_FORMAT = 1


def _reportable(points: tuple[float, ...]) -> tuple[float, ...]:
    if max(map(abs, points)) > LARGEST_VALUE**2:
        raise ValueError(
            f"it must be smaller than {LARGEST_VALUE**2:g}; rewards are scaled, so only their ratios matter"
        )
    return points


def _import_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("a name is a letter from A to Z, then up to 39 such letters, digits, _ or -")
    if re.fullmatch(r"[vx]\d+|random|scripted|latest|best|average|exploiter\d+", name, re.IGNORECASE):
        raise ValueError("the league uses that name itself")
    return name


def _wandb_project(name: str) -> str:
    if not re.fullmatch(r"(([^/\\#?%:\s]+/)?[^/\\#?%:]{1,128})?", name):
        raise ValueError("it must be PROJECT or ENTITY/PROJECT, with none of \\ # ? % :")
    return name


class GuidanceSettings(Settings):
    rate: ChanceSchedule = (0,)
    """Chance, at each of a learning seat's own decisions, that the game's `scripted` bot takes over: a schedule."""
    actions: Annotated[Positive, Field(le=10_000)] = 3
    """Actions in a row that the bot then takes."""


class ImitationSettings(Settings):
    weight: PositiveSchedule = (1,)
    """Weight of the loss for imitating guidance, people and recordings: a schedule."""
    files: tuple[Annotated[str, AfterValidator(lambda path: os.path.abspath(path))], ...] = ()
    """Recordings to imitate alongside training."""
    share: Annotated[Number, Field(gt=0, le=10)] = 0.25
    """Recorded steps that are added to each batch, for each step in it."""


class ActingSettings(Settings):
    matches: Annotated[Annotated[Positive, Field(le=65536)] | None, READS_AUTO, WRITES_AUTO] = None
    """Matches that each actor plays at once; `auto` picks a number that suits the batch."""
    segment_steps: Annotated[Positive, Field(le=4096)] = 32
    """Longest run of one seat's steps that is learned from as a sequence."""
    timeout_s: Annotated[Number, Field(gt=0)] = 60
    """An actor whose game makes no step for this long is replaced. Starting may take two minutes more."""
    gpu: bool = False
    """Actors run their policies on a GPU, where their machine has one. It pays for pictures and large networks."""


class LeagueSettings(Settings):
    latest: Weight = 0.8
    """Share of training matches against the policy itself. The six shares are relative to their sum."""
    past: Weight = 0.2
    """Share against snapshots, and exploiters that have joined the league."""
    scripted: Weight = 0
    """Share against the game's `scripted` bot."""
    random: Weight = 0
    """Share against uniformly random play."""
    imported: Weight = 0
    """Share against the players in `imports`."""
    exploiters: Weight = 0
    """Share in which exploiters train against the newest snapshot."""
    past_choice: Literal["uniform", "recent", "prioritised"] = "prioritised"
    """How to pick a past opponent: evenly, favouring the newest, or by how often it beats the policy."""
    priority: Annotated[Number, Field(gt=0, le=50)] = 8
    """The power of the loss rate by which `prioritised` weights opponents. At 2 it is too mild to damp a cycle."""
    imports: dict[Annotated[str, AfterValidator(_import_name)], str] = Field(default_factory=dict)
    """Players from elsewhere, as `NAME = "PLAYER"`. Each is copied into the league once."""
    exploiter_count: Annotated[Positive, Field(le=16)] = 1
    """Exploiters that train at once, if their share is above 0."""
    exploiter_score: Annotated[Number, Field(gt=0.5, le=1)] = 0.65
    """An exploiter joins the league, and starts afresh, when it scores this over 200 matches."""
    exploiter_updates: Positive = 500
    """An exploiter that has not managed it after this many updates starts afresh."""
    greedy: Fraction = 0
    """Chance that a frozen training opponent acts greedily."""
    mixed_teams: Fraction = 0
    """Chance that a match with a frozen opponent deals the two players out seat by seat, not team by team."""
    modes: dict[str, Weight] = Field(default_factory=dict)
    """Each mode's share of the experience. A mode that is left out is not played; if all are, shares are equal."""
    snapshot_every: Positive = 50
    """Updates between snapshots. In a long run the gap grows to the number of updates over `capacity`."""
    capacity: Annotated[Count, Field(ge=4, le=2000)] = 100
    """Most snapshots kept. Beyond it, the one closest to its neighbours is retired."""
    evaluation: Annotated[Number, Field(ge=0, lt=1)] = 0.1
    """Share of the actors' play that goes to rated matches, while there is something to find out."""
    target_width: Annotated[Number, Field(gt=0)] = 100
    """A player needs no more rated matches once its 95% interval is narrower than this, in Elo."""
    validation: tuple[str, ...] = ("scripted", "random")
    """Fixed opponents: bots of the game, `random`, `mcts:N` or imports. `scripted` is skipped if there is no bot."""
    validate_every: Positive = 1
    """Snapshots between validations."""
    validation_matches: Positive = 10
    """Matches on each side against each validation opponent."""
    validation_greedy: bool = False
    """The snapshot acts greedily in validation. Those matches then do not count for its rating."""

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        shares = {key: getattr(self, key) for key in ("latest", "past", "scripted", "random", "imported", "exploiters")}
        modes = {f"modes.{mode}": share for mode, share in self.modes.items()}
        for group, too_large in ((shares, math.inf), (modes, 1e300)):  # a mode's is scaled before it is added
            if sum(group.values()) >= too_large:
                key = max(group, key=group.__getitem__)
                raise ValueError(f"league.{key} is {group[key]:g}, too large to add up; only the shares' ratios matter")
        if self.latest + self.past + self.scripted + self.random + self.imported <= 0:
            raise ValueError("one of latest, past, scripted, random and imported must be above 0")
        if self.imported and not self.imports:
            raise ValueError("imported is above 0, but there are no imports; set league.imports.NAME=PLAYER")
        if self.modes and not any(self.modes.values()):
            raise ValueError("one of the modes must have a share above 0")
        return self


class ReplaySettings(Settings):
    keep: Annotated[Count, Field(ge=0, le=10_000)] = 50
    """Matches that the run keeps to be watched, spread over its whole length; 0 captures none."""
    total_mb: Annotated[Number, Field(ge=1, le=100_000)] = 100
    """Most space that they take together."""


class RemoteSettings(Settings):
    stream_cap: Annotated[Positive, Field(le=1000)] = 4
    """Uploads of one worker that may wait in Redis. Beyond that the worker pauses."""
    largest_upload_mb: Annotated[Number, Field(gt=0, le=500)] = 64
    """Larger uploads are refused, measured after decompression."""
    imitate: bool = False
    """Take steps that people or scripts played on a worker, to imitate them. Guidance implies it."""

    @property
    def largest_upload_bytes(self) -> int:
        return int(self.largest_upload_mb * 1e6)


class Config(AlgorithmSettings):
    format: Annotated[Count, Field(ge=1, le=CONFIG_FORMAT)] = CONFIG_FORMAT
    """The version of the run folder's layout."""
    seed: Annotated[Count, Field(ge=0, lt=2**63)] = 0
    """Seeds the first weights, and gives each actor a stream of its own."""
    actors: Annotated[Annotated[Count, Field(ge=0, le=1024)] | None, READS_AUTO, WRITES_AUTO] = None
    """Local actor processes. `auto` adds up to one a core while the learner waits; 0 leaves all play to workers."""
    single_process: bool = False
    """Play and learn in turn in one process. It is slower, but with `--steps` it repeats exactly."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """Where the learner runs: `auto`, `cpu`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of encoders and dense layers. `auto` is `bfloat16` [where that is faster](performance.md#precision)."""
    compile: bool = False
    """Run the learner's encoders and dense layers through `torch.compile`. The first update then takes minutes."""
    schedule_steps: Positive = 20_000_000
    """Steps over which schedules run when a run has no limit. They then hold their last values."""
    checkpoint_every_s: Annotated[Number, Field(gt=0)] = 30
    """Seconds between checkpoints."""
    keep_checkpoints: Annotated[Count, Field(ge=2)] = 3
    """So many of the newest are kept, beside the end of each stage and older ones ever further apart."""
    metrics_every_s: Annotated[Number, Field(gt=0)] = 2
    """Seconds between rows of metrics."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """How much goes into `logs/`. `debug` adds a line for each update and each match."""
    mirror: str = ""
    """An fsspec URL that gets a copy of the run after each checkpoint."""
    wandb: Annotated[str, AfterValidator(_wandb_project)] = ""
    """A Weights & Biases project that gets the metrics too: `PROJECT` or `ENTITY/PROJECT`."""
    game: dict[str, Any] = Field(default_factory=dict)
    """`name`, and that game's own settings."""
    rewards: dict[str, Annotated[Schedule, AfterValidator(_reportable)]] = Field(default_factory=dict)
    """The weight of each of the game's reward terms: a schedule."""
    guidance: GuidanceSettings = GuidanceSettings()
    imitation: ImitationSettings = ImitationSettings()
    acting: ActingSettings = ActingSettings()
    league: LeagueSettings = LeagueSettings()
    replays: ReplaySettings = ReplaySettings()
    remote: RemoteSettings = RemoteSettings()

    @property
    def schedules(self) -> dict[str, Points]:
        return (
            super().schedules
            | {
                "guidance.rate": self.guidance.rate,
                "imitation.weight": self.imitation.weight,
            }
            | {f"rewards.{term}": points for term, points in self.rewards.items()}
        )

    def for_workers(self) -> dict[str, Any]:
        """Without the owner's paths and URLs, and what concerns only the trainer."""
        table = self.model_dump(mode="json", exclude={"wandb", "compile", "replays"})
        table["mirror"], table["imitation"]["files"] = "", []
        table["league"]["imports"] = dict.fromkeys(self.league.imports, "")
        return table

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if self.ppo.reference not in ("", AVERAGE, *self.league.imports):
            raise ValueError(f"ppo.reference is {self.ppo.reference!r}; it must be average or one of league.imports")
        scores = [f"validation/{name}/score" for name in self.league.validation if self.league.evaluation]
        for key, points in self.schedules.items():
            metric = points.metric if isinstance(points, PointsByMetric) else ""
            if metric.startswith("validation/") and metric not in scores:
                advice = suggest(metric, scores) if scores else "set league.validation and league.evaluation"
                raise ValueError(f"{key} follows {metric}, which this run does not measure; {advice}")
        for key, url in {
            "mirror": self.mirror,
            **{f"league.imports.{n}": p for n, p in self.league.imports.items()},
        }.items():
            if holds_secret(url):
                raise ValueError(f"{key} holds a password or a query, and the config is stored; use the environment")
        return self
