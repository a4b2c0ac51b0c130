"""`sparring sweep`."""

import csv
import json
import signal
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import stats

import sparring
from sparring.config.loading import parse_lists
from sparring.training.sweeps.comparison import compared, pooled
from sparring.training.sweeps.folder import Outcome
from tests.browser import watched_page
from tests.dashboard.driving import serving
from tests.driving import DOORS, SMALL, SMALL_FLAGS, children_of, contents, has_ended, steps_of, wait_until

QUICK = {key: value for key, value in SMALL.items() if key != "ppo.learning_rate"} | {"league.evaluation": 0}


def trial_of(values, name=0):
    outcomes = {seed: Outcome(mean=value, low=value, high=value) for seed, value in enumerate(values)}
    return pooled({"key": name}, outcomes, {}, is_score=False)


def test_intervals_and_verdicts_are_students_and_welchs():
    rng = np.random.default_rng(0)
    for _ in range(200):
        first, second = rng.normal(0, 1, 3), rng.normal(2, 2, 5)
        trials = compared([trial_of(first), trial_of(second, 1)])[0]
        assert (trials[0].low, trials[0].high) == pytest.approx(
            stats.t.interval(0.95, 2, first.mean(), stats.sem(first)), abs=1e-3
        )
        assert all(own.within_noise for own in trials) == (
            stats.ttest_ind(first, second, equal_var=False).pvalue > 0.05
        )


def test_among_many_settings_that_do_nothing_a_difference_is_seldom_found():
    rng = np.random.default_rng(0)
    conclusions = [compared([trial_of(rng.normal(size=3), n) for n in range(6)])[2] for _ in range(200)]
    assert np.mean([text.startswith("No difference found") for text in conclusions]) >= 0.95
    assert "one seed cannot tell" in compared([trial_of([0]), trial_of([9], 1)])[2]


def test_seeds_that_agree_by_luck_keep_the_uncertainty_of_their_matches():
    trial = pooled({}, {seed: Outcome(mean=0.5, low=0.402, high=0.598) for seed in range(4)}, {}, is_score=True)
    assert trial.high - trial.mean == pytest.approx(3.182 * 0.05 / 2, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a=1e-3, 2", [0.001, 2]),
        ("a=,residual", ["", "residual"]),
        ("a=ppo,my.module:Own", ["ppo", "my.module:Own"]),
        ("a=[64,64],[8]", [[64, 64], [8]]),
        ('a="",residual,"x,y"', ["", "residual", "x,y"]),
        ("a={0=1,9=0},True", [{"0": 1, "9": 0}, True]),
    ],
)
def test_values_are_read_as_people_type_them(text, values):
    assert parse_lists([text]) == {"a": values}


def test_it_tells_rates_apart_goes_on_past_failures_and_shows_bands(tmp_path, browser):
    over = {"ppo.learning_rate": [0, 0.01, 1e38, -1]}
    result = sparring.sweep(
        DOORS, over=over, run=tmp_path / "sweep", seeds=2, steps=4000, settings=QUICK, against="random", matches=2000
    )
    useless, useful, diverged, refused = result.trials
    assert useless.low < 0.5 < useless.high < useful.low and (useless.within_noise, useful.within_noise) == (
        False,
        True,
    )
    assert (result.best, result.unfinished) == ({"ppo.learning_rate": 0.01}, 0)
    assert "not finite" in diverged.errors[1] and "must not be negative" in refused.errors[0] and diverged.mean is None
    with open(result.csv, newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["ppo.learning_rate"] for row in rows] == ["0", "0.01", "1e+38", "-1"]
    assert float(rows[1]["mean"]) == pytest.approx((float(rows[1]["seed0"]) + float(rows[1]["seed1"])) / 2)
    assert "2: ppo.learning_rate=0.01 (2 seeds)" in ElementTree.parse(result.plot).getroot().itertext()

    with serving(result.run) as server, watched_page(browser) as page:
        page.goto(server.url)
        expect(page.locator(".headline")).to_contain_text("ppo.learning_rate=0.01 is best")
        page.locator('.chart[data-key="score against random"] canvas').wait_for()
        labels = page.evaluate("document.querySelector('.chart').chart.plot.series.map((series) => series.label)")
        assert {"ppo.learning_rate=0 (low)", "ppo.learning_rate=0.01 (high)"} <= set(labels)


def test_it_stops_and_goes_on(tmp_path, launch, cli):
    folder = tmp_path / "sweep"
    command = ["sweep", "tests.toys:Relay", "--over=keep_checkpoints=2,3", "--seeds=1", "--steps=30000", *SMALL_FLAGS]
    command += ["--set=algorithm=mappo", "--set=metrics_every_s=0.05", "--run", folder, "--json"]
    sweep = launch(*command, "--jobs=1")
    wait_until(lambda: steps_of(folder / "trial1-seed0"))
    assert "another sweep is using" in cli(*command, code=2)
    family = children_of(sweep)
    sweep.send_signal(signal.SIGINT)
    assert json.loads(sweep.communicate()[0])["unfinished"] == 2
    assert 0 < steps_of(folder / "trial1-seed0") < 30_000 and all(map(has_ended, family))

    result = cli(*command)
    assert result["unfinished"] == 0 and all(trial["low"] > 0.8 for trial in result["trials"])
    assert 30_000 <= steps_of(folder / "trial1-seed0") < 31_000
    before = contents(folder)
    assert (cli(*command), contents(folder)) == (result, before)
    assert "has steps 30000, not 5" in cli(*command, "--steps=5", code=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--over=ppo.epochs=1,2"], "give --steps or --minutes"),
        (["--over=ppo.epoks=1,2", "--steps=9"], "did you mean ppo.epochs"),
        (["--over=ppo.epochs=1,1", "--steps=9"], "different values"),
        (["--over", "ppo.epochs=1,", "2", "--steps=9"], "is not KEY=V1,V2"),
        (["--over=seed=1,2", "--steps=9"], "give --seeds"),
        (["--over=ppo.epochs=1,2", "--steps=9", "--seeds=9999"], "19,998 runs"),
        (["--over=ppo.epochs=1,2", "--steps=9", "--against=nobody"], "no player 'nobody'"),
        (["--over=game.args.fault=hunter22,x", "--steps=9"], "may be a secret"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(cli, tmp_path, arguments, message):
    assert message in cli("sweep", DOORS, "--run", tmp_path / "sweep", *arguments, code=2)
    assert not (tmp_path / "sweep").exists()


def test_a_folder_that_holds_something_else_is_left_alone(cli, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert "neither an empty folder nor a sweep" in cli(
        "sweep", DOORS, "--run", tmp_path, "--over=ppo.epochs=1", "--steps=9", code=2
    )
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_a_sweep_does_not_go_on_with_another_hidden_argument(tmp_path):
    def sweep(text):
        settings = QUICK | {"game.args.fault": text, "ppo.epochs": np.int64(1)}
        return sparring.sweep(DOORS, over={}, run=tmp_path, seeds=1, steps=1, settings=settings, matches=2, quiet=True)

    assert sweep("maps/a").unfinished == 0 and "maps/a" not in (tmp_path / "sweep.json").read_text()
    with pytest.raises(sparring.SparringError, match=r"has other game\.args"):
        sweep("maps/b")
