"""Whether the page, in Chromium, says what people come to learn: the best version, who won, and what is damaged."""

import json
import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, watched_page
from tests.dashboard.driving import counted_rows, serving, write_league, write_run
from tests.dashboard.test_page import chart, opened, points, shows
from tests.driving import wait_until

expect.set_options(timeout=60_000)


def test_the_best_version_is_the_leagues_and_its_command_works(browser, own_run, cli, monkeypatch, tmp_path):
    league = cli("league", own_run, "--json")
    best = next(own for own in league["players"] if own["name"] == league["best"])
    with opened(browser, own_run) as page:
        expect(page.locator(".best h3")).to_have_text(f"The best version is {best['name']}")
        for figure in (f"rates {best['rating']:,.0f} Elo after {best['matches']:,} ", f"and {best['high']:,.0f}."):
            expect(page.locator(".best")).to_contain_text(figure)
        watch, _, export = (shlex.split(line)[1:] for line in page.locator(".best code").all_text_contents()[-3:])
    monkeypatch.chdir(tmp_path)
    assert watch[1] == export[1] == f"{own_run}@{best['name']}"
    cli(*export)
    assert (tmp_path / f"{best['name']}.onnx").exists()


@pytest.mark.parametrize(
    ("v2_against_v1", "words"),
    [
        ((90, 10), "clearly the best: it leads the next, v1, by 374 ± 112 Elo"),  # 400 log10(90.5 / 10.5)
        ((55, 45), "Not sure: it leads the next best, v1, by only 35 ± 68 Elo"),
        ((1, 0), "Not sure: v2 is 191 ± 786 Elo higher, but its result is less certain, so v1 is the safer choice"),
    ],
)
def test_it_says_how_sure_the_best_is_and_what_is_unrated(browser, tmp_path, v2_against_v1, words):
    run = write_run(tmp_path / "run")
    write_league(run, 6, [("v0", "random", 50, 50), ("v1", "v0", 90, 10), ("v2", "v1", *v2_against_v1)])
    with opened(browser, run) as page:
        expect(page.locator(".best")).to_contain_text(words)
        expect(page.locator(".best")).to_contain_text("Not rated, so not compared: v3, v4, v5.")
        expect(page.locator(".headline")).not_to_contain_text("getting stronger")
        expect(page.locator(".detail")).to_contain_text("v2, is")


def test_a_score_is_plotted_at_its_versions_step(browser, tmp_path):
    score = {"score": 0.75, "version": 3, "steps": 300}
    rows = [*counted_rows(1, 9), {"steps": 900, "seconds": 18} | {f"validation/bot/{k}": v for k, v in score.items()}]
    with opened(browser, write_run(tmp_path / "run", rows)) as page:
        expect(page.locator(".summary dl")).to_contain_text("v3 vs bot75%")
        shows(page, "validation/bot", [[300, 0.75]])
        page.select_option("#axis", "seconds")
        shows(page, "validation/bot", [[6, 0.75]])


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


def cut_at_a_line(path):
    """Without the rows of its last step, which on a quick machine are all of them."""
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(line for line in lines if json.loads(line)["steps"] < json.loads(lines[-1])["steps"]))


@pytest.mark.parametrize("name", ["league.sqlite", "metrics.jsonl", "status.json", "replays"])
def test_each_kind_of_damage_is_named_with_its_cure_and_the_rest_is_shown(browser, own_run, tmp_path, name):
    kinds = {"half": cut, "end": lambda path: cut(path, 0.999), "empty": lambda path: cut(path, 0)}
    kinds |= {} if name == "replays" else {"lost": lambda path: path.unlink()}
    kinds |= {"line": cut_at_a_line} if name == "metrics.jsonl" else {}
    runs = [shutil.copytree(own_run, tmp_path / "copies" / kind) for kind in kinds]
    for run, damage in zip(runs, kinds.values(), strict=True):
        for path in (run / name).iterdir() if name == "replays" else [run / name]:
            damage(path)
    with opened(browser, *runs, own_run) as page:
        problems = page.locator(".warning.bad")
        expect(problems).to_have_text([re.compile(rf"{kind}.*{name}.*sparring (resume|match)") for kind in kinds])
        assert len({*page.locator("dl div:has(dt[title=steps])").all_text_contents()}) == 1
        expect(page.locator(".best:visible")).to_have_count(1 if name == "league.sqlite" else len(kinds) + 1)
        false_cause = {
            "league.sqlite": "one team",
            "metrics.jsonl": "Every row",
            "status.json": "Nobody has played",
            "replays": "has no replays",
        }
        expect(page.locator("main")).not_to_contain_text(false_cause[name])


@pytest.mark.parametrize("is_huge", [False, True])
def test_a_sample_keeps_every_stretchs_spikes(browser, tmp_path, monkeypatch, is_huge):
    if is_huge:  # too large to read at once
        monkeypatch.setattr("sparring.dashboard.rows._MAX_READ_BYTES", 0)
        monkeypatch.setattr("sparring.dashboard.extremes._BUDGET_S", 0.005)
    spikes = {n: (-1) ** n * n for n in range(1007, 20_000, 1501)}
    rows = [row | {"game/n": spikes.get(row["game/n"], 0)} for row in counted_rows(1, 20_001)]
    with opened(browser, write_run(tmp_path / "run", rows)) as page:
        expect(page.locator("#sampling")).to_contain_text("so are each stretch's extremes")
        chart(page, "game/n")
        wait_until(lambda: {x // 100: y for x, y in points(page, "game/n") if y} == spikes)


def test_no_legend_of_an_overlay_lies_over_an_axis(browser, own_run, tmp_path):
    runs = [shutil.copytree(own_run, tmp_path / f"a rather long name, number {number}") for number in range(3)]
    overlaps = """() => [...document.querySelectorAll('.chart')].filter((card) => {
        const [plot, legend] = ['.uplot', '.legend'].map((name) => card.querySelector(name)?.getBoundingClientRect());
        return !plot || plot.bottom > legend.top + 1;
    }).map((card) => card.dataset.key)"""
    with opened(browser, *runs) as page:
        page.wait_for_function("() => [...document.querySelectorAll('.chart')].every((card) => card.chart.plot)")
        page.wait_for_timeout(300)
        assert page.evaluate(overlaps) == []


def test_on_a_phone_a_link_lands_on_its_heading_clear_of_the_header(browser, own_run, tmp_path):
    other = shutil.copytree(own_run, tmp_path / "another run with a long name")
    with serving(own_run, other) as server, watched_page(browser, **PHONE) as page:

        def gap(section):
            header, heading = (page.locator(name).bounding_box() for name in ("body > header", f"#{section} h2"))
            return heading["y"] - header["y"] - header["height"]

        page.goto(f"{server.url}#settings")
        expect(page.locator("#settings h2")).to_be_in_viewport()
        page.get_by_role("link", name="Why").tap()
        wait_until(lambda: 0 <= gap("why") < 50)
        page.goto("about:blank")


def test_a_run_ends_with_a_whole_match_of_its_last_version_that_opens_in_sight(browser, own_run, cli):
    last = max(
        (own["name"] for own in cli("league", own_run, "--json")["players"] if own["name"][0] == "v"), key=_number
    )
    with opened(browser, own_run) as page:
        entries = page.locator("#replays .list button")
        expect(entries.first).to_contain_text(re.compile(rf"{last}(?!\d).*( won as|Draw)"))
        expect(entries.last).to_contain_text("learner at 0 steps")
        entries.first.focus()
        page.keyboard.press("Enter")
        expect(page.locator(".viewer-main")).to_be_in_viewport(ratio=1)
        page.keyboard.press("Home")
        page.wait_for_selector(".viewer [aria-label=Play]")
        viewer = page.locator(".viewer").element_handle()
        page.keyboard.press("Space")
        page.wait_for_selector(".viewer [aria-label=Pause]")
        assert viewer.evaluate("(it) => it.isConnected")


def _number(name):
    return int(name[1:])
