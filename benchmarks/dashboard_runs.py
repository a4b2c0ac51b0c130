"""Made-up runs of any length, with rows and a league shaped like those of Rocket League training."""

import json
import math
from contextlib import closing

import numpy as np

from sparring.core.report import Result
from sparring.core.scores import score_interval
from sparring.league.store import Kind, LeagueStore
from sparring.storage.folder import RunFolder

STEPS_A_ROW = 24_576
_TERMS = "goal touch touch_strength touch_to_goal air_touch speed_to_ball face_ball ball_to_goal behind_ball in_air"
_STATS = "seconds goal goal_speed_kph touches demos shots saves"
_LOSSES = "lag learning_rate policy_loss value_loss entropy kl clip_fraction explained_variance grad_norm"
_PARTS = "game policy acting reports learning bookkeeping unused"
METRICS = [
    *("speed/steps_per_s", "speed/decisions_per_s", "speed/learner_busy", "play/decisions", "play/matches"),
    *("mode_steps/1v1", "rating/1v1/elo", "rating/1v1/low", "rating/1v1/high"),
    *(f"reward/{name}" for name in _TERMS.split()),
    *(f"game/{name}" for name in _STATS.split()),
    *(f"learner/{name}" for name in _LOSSES.split()),
    *(f"time/{name}" for name in _PARTS.split()),
]
_SCRIPTED_ELO = 900
_NOISY_ROWS = 16  # different ones in each thousandth of the run; printing a million would take a minute


def make_run(path, rows, versions, seed=0):
    rng, folder = np.random.default_rng(seed), RunFolder(path)
    path.mkdir(parents=True)
    folder.config.write_text('format = 1\n\n[game]\nname = "rocket"\n', encoding="utf-8")
    steps = np.linspace(0, rows, versions).astype(int) * STEPS_A_ROW
    scores = _write_league(folder, steps, rng)
    _write_metrics(
        folder, rows, {int(own) // STEPS_A_ROW: score for own, score in zip(steps, scores, strict=True)}, rng
    )
    folder.write_status({"steps": rows * STEPS_A_ROW, "seconds": 2.0 * rows, "steps_per_s": STEPS_A_ROW / 2})
    return folder


def _write_league(folder, steps, rng):
    """Each version plays both bots 20 times, and 14 earlier ones a few times. Returns its scores against the bots."""
    elo = 1500 * np.sqrt(steps / steps[-1]) + rng.normal(0, 20, len(steps))
    results, scores = [], []

    def play(version, opponent, opponent_elo, matches):
        won = rng.random(matches) < 1 / (1 + 10 ** ((opponent_elo - elo[version]) / 400))
        for match, has_won in enumerate(won):
            named = {"match_id": str(len(results)), "mode": "1v1", "first": f"v{version}", "second": opponent}
            results.append(Result(**named, side=match % 2, score=float(has_won)))
        return float(won.mean())

    with closing(LeagueStore.open(folder.database)) as store:
        store.create_tables()
        for bot in ("random", "scripted"):
            store.add_player(bot, Kind.BUILT_IN, 0)
        for version, taken_at in enumerate(steps):
            store.add_player(f"v{version}", Kind.SNAPSHOT, int(taken_at))
            scores.append(
                {bot: play(version, bot, own, 20) for bot, own in (("random", 0), ("scripted", _SCRIPTED_ELO))}
            )
            for opponent in rng.integers(version, size=14) if version else ():
                play(version, f"v{opponent}", elo[opponent], rng.integers(2, 20))
        store.add_results(results)
    return scores


def _write_metrics(folder, rows, scores_by_row, rng):
    sizes, slopes = 10 ** rng.uniform(-3, -1.2, len(METRICS)), rng.uniform(-0.6, 2, len(METRICS))
    sizes[METRICS.index("learner/entropy")] = 3
    block = math.ceil(rows / 1000)
    with folder.metrics.open("w", encoding="utf-8") as file:
        for first in range(1, rows + 1, block):
            values = sizes * (1 + slopes * math.sqrt(first / rows)) * rng.normal(1, 0.06, (_NOISY_ROWS, len(METRICS)))
            bodies = [json.dumps(dict(zip(METRICS, own, strict=True)))[1:-1] for own in values.tolist()]
            for row, pick in zip(range(first, rows + 1), rng.integers(_NOISY_ROWS, size=block), strict=False):
                clock = f'"format": 1, "steps": {row * STEPS_A_ROW}, "seconds": {2.0 * row}, "updates": {4 * row}'
                file.write(f"{{{clock}, {bodies[pick]}{_validation(scores_by_row.get(row, {}))}}}\n")


def _validation(scores):
    return "".join(
        f', "validation/{bot}/{name}": {value}'
        for bot, score in scores.items()
        for name, value in zip(("score", "low", "high"), (score, *score_interval(score, 20)), strict=True)
    )
