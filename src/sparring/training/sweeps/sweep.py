"""Starts a sweep, or goes on with one. All that can be wrong with the request is found before anything is written."""

import itertools
import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sparring.config.loading import Table, apply_overrides, dotted, game_name, game_source, resolve_new
from sparring.config.redaction import holds_secret, shareable
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.files import Where, writing
from sparring.core.secret_args import HIDDEN
from sparring.core.spec import GameSpec
from sparring.evaluation.matches import play_pairs
from sparring.evaluation.seating import MAX_MATCHES, GameSource
from sparring.games.common.extras import require_extra
from sparring.league.plan import RANDOM, SCRIPTED
from sparring.own_code.importing import require_no_import
from sparring.own_code.store import name_of, save_code, with_names
from sparring.players.loading import Player, load_player
from sparring.settings import whole_number
from sparring.storage.folder import CONFIG, RunFolder
from sparring.training.state import Limits
from sparring.training.sweeps.folder import SWEEP_FILE, Grid, Outcome, label_of, outcome_of, read_file, run_of
from sparring.training.sweeps.job import Job
from sparring.training.sweeps.report import SweepResult, result_of, write_report
from sparring.training.sweeps.scheduling import run_here, run_on_ray
from sparring.workers.actor_count import usable_cores
from sparring.workers.stopping import stop_on_signal

MOST_RUNS = 10_000
_LOCK_FILE = ".lock"


def sweep(
    game: GameSource,
    *,
    over: Mapping[str, Iterable[Any]],
    run: Where,
    seeds: int = 3,
    seed: int = 0,
    against: Where | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    matches: int = 200,
    greedy: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Trains each combination of the values in `over` with `seeds` seeds from `seed` on, and measures each run.

    The same call goes on with a sweep that was stopped. After Ctrl-C it raises `KeyboardInterrupt` with the result.
    """
    require_no_import()
    name, folder, fixed = game_name(game), Path(run), _as_json(with_names(settings))
    if Limits(minutes, steps) == Limits():
        raise SparringError("each run of a sweep needs a limit; give --steps or --minutes")
    count, first = _count("seeds", seeds, 1, MOST_RUNS), _count("seed", seed, 0, 2**62)
    numbers, combinations = list(range(first, first + count)), _combinations(over, fixed, count)
    at_once = None if jobs is None else _count("jobs", jobs, 1, 1024)
    if ray is not None:
        require_extra("ray", "--ray")
    table = game_source(name)
    typed = [_with_defaults(apply_overrides(table, fixed | own), fixed | own, steps) for own in combinations]
    checked = [_check(name, table, own) for own in typed]
    valid = [own for own in checked if not isinstance(own, SparringError)]
    if not valid:
        raise SparringError(str(checked[0]))
    config, spec = valid[0]
    wanted = Grid(
        game=name,
        settings=shareable(apply_overrides(table, fixed)),
        minutes=minutes,
        steps=None if steps is None else math.ceil(steps),
        against=_opponent(against, config, spec),
        matches=_count("matches", matches, 2, MAX_MATCHES),
        greedy=greedy,
        combinations=combinations,
        seeds=numbers,
    )
    _require_shareable(table, combinations)

    with _locked(folder), stop_on_signal() as stop:
        grid = _extended(folder, wanted)
        save_code(folder, json.dumps([name, typed], default=str))
        places, queue = [grid.combinations.index(own) for own in combinations], []
        for number, (place, own, result) in itertools.product(numbers, zip(places, typed, checked, strict=True)):
            path = run_of(folder.absolute(), place, number)
            if isinstance(result, SparringError):
                Outcome(error=str(result)).write(path.with_suffix(".json"))
            elif (path / CONFIG).exists() and RunFolder(path).read_config()["game"].get("args") != result[0].game.get(
                "args"
            ):
                raise SparringError(f"{path} has other game.args, which the sweep does not show; choose another --run")
            elif (outcome := outcome_of(path)) is None or outcome.error:
                queue.append(Job(run=path, directory=Path.cwd(), game=name, settings=own, seed=number))
        cores = max(1 if own.single_process else own.actors or usable_cores() for own, _ in valid)
        at_once = at_once or max(1, usable_cores() // cores)
        labels = {run_of(folder.absolute(), p, n): label_of(grid.combinations[p]) for p in places for n in numbers}
        if not quiet:
            print(f"Sweeping {name} in {folder}: {len(queue)} of {len(labels)} runs to go", file=sys.stderr, flush=True)
        with closing(run_here(queue, at_once, stop) if ray is None else run_on_ray(queue, cores, ray, stop)) as ended:  # type: ignore[type-var]
            for done, (job, outcome) in enumerate(ended, 1):
                if outcome and outcome.error:
                    outcome.write(job.run.with_suffix(".json"))
                if outcome and not quiet:
                    text = f"failed: {outcome.error}" if outcome.error else f"{grid.measure} {outcome.mean:.4g}"
                    print(
                        f"{done}/{len(queue)} {labels[job.run]}, seed {job.seed}: {text}", file=sys.stderr, flush=True
                    )
        report = result_of(folder, grid, places, numbers)
        write_report(report, grid, numbers)
    if stop.requests:
        raise KeyboardInterrupt(report)
    if report.best is None:
        raise SparringError(f"every run failed; the first because {next(iter(report.trials[0].errors.values()))}")
    return report


def _count(name: str, value: Any, least: int, most: int) -> int:
    if not least <= (count := whole_number(name, value)) <= most:
        raise SparringError(f"{name} is {value}; it must be from {least} to {most:,}")
    return count


def _as_json(value: Any) -> Any:
    """Scripts also give NumPy's numbers, and paths."""
    return json.loads(json.dumps(value, default=lambda own: own.tolist() if hasattr(own, "tolist") else os.fspath(own)))


def _combinations(over: Mapping[str, Iterable[Any]], fixed: Table, seeds: int) -> list[Table]:
    lists = {}
    for key, values in over.items():
        if key in fixed:
            raise SparringError(f"{key} is both swept and set; leave out one")
        listed = [] if isinstance(values, str) or not isinstance(values, Iterable) else list(map(name_of, values))
        lists[key] = _as_json(listed)
        if not listed or any(own in lists[key][:place] for place, own in enumerate(lists[key])):
            raise SparringError(f"{key} needs a list of different values to sweep over, as in ppo.epochs=1,2,4")
    if (runs := seeds * math.prod(map(len, lists.values()))) > MOST_RUNS:
        raise SparringError(f"that is {runs:,} runs, and a sweep may have {MOST_RUNS:,}; give fewer values or seeds")
    if "seed" in {*lists, *fixed}:
        raise SparringError("a sweep sets each run's seed; give --seeds N, and --seed for the first")
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _with_defaults(whole: Table, typed: Table, steps: float | None) -> Table:
    """A run takes one core, so that runs do not slow each other, and logs often enough to give a curve."""
    defaults = {"single_process": "actors" not in whole} | ({"metrics_every_s": 0.25} if (steps or 1e9) < 1e6 else {})
    return {key: value for key, value in defaults.items() if key not in whole} | typed


def _check(name: str, table: Table, settings: Table) -> tuple[Config, GameSpec] | SparringError:
    try:
        config, spec = resolve_new(name, table, settings, has_weights=False)
    except SparringError as error:
        return error
    if config.mirror:
        raise SparringError("the runs of a sweep cannot share a mirror; add --set mirror=")
    return config, spec


def _opponent(against: Where | None, config: Config, spec: GameSpec) -> str | None:
    """None in a game with one team. Else the player, which is tried now and not after the first run."""
    if against is None:
        return None if next(iter(spec.modes.values())).team_count == 1 else SCRIPTED if spec.bots else RANDOM
    if holds_secret(text := os.fspath(against)):
        raise SparringError("--against holds a password or a query, and is stored; use the environment")
    play_pairs([load_player(text, config.game, bots=True), Player(RANDOM)], config.game, 1, 0, None, False)
    return text


def _require_shareable(table: Table, combinations: list[Table]) -> None:
    """Swept values go into the table and the figure."""
    for own in combinations:
        for key, value in dotted(shareable(apply_overrides({"game": {"name": table["game"]["name"]}}, own))):
            if value == HIDDEN or holds_secret(str(own.get(key))):
                raise SparringError(f'{key} may be a secret; if it is none, write each value as {{public="TEXT"}}')


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    others = {path.name for path in folder.glob("*") if not path.name.startswith((_LOCK_FILE, f".{SWEEP_FILE}"))}
    if folder.is_file() or (others and SWEEP_FILE not in others):
        raise SparringError(f"{folder} is neither an empty folder nor a sweep; choose another --run")
    lock = FileLock(folder / _LOCK_FILE)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise SparringError(f"another sweep is using {folder}; stop it first") from None
    try:
        yield
    finally:
        lock.release()


def _extended(folder: Path, wanted: Grid) -> Grid:
    """The stored grid, with the combinations and seeds that are new."""
    grid = read_file(folder / SWEEP_FILE, Grid) or wanted
    before, now = (dict(dotted(own.model_dump(exclude={"combinations", "seeds"}))) for own in (grid, wanted))
    for key in before | now:
        if before.get(key) != now.get(key):
            raise SparringError(
                f"the sweep in {folder} has {key.removeprefix('settings.')} {before.get(key)!r}, not {now.get(key)!r}; "
                "give its own command again, with more values or seeds if you like, or choose another --run"
            )
    grid.combinations += [own for own in wanted.combinations if own not in grid.combinations]
    grid.seeds = sorted({*grid.seeds, *wanted.seeds})
    grid.write(folder / SWEEP_FILE)
    return grid
