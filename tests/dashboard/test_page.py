"""The page in Chromium. `watched_page` fails a test on any console error, or any request that leaves loopback."""

import json
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import sparring
from tests.browser import PHONE, other_site, watched_page
from tests.dashboard.driving import add_rows, counted_rows, serving, write_league, write_match, write_run
from tests.driving import metrics_of, wait_until

expect.set_options(timeout=60_000)
_POINTS = """([key, label]) => {
    const plot = [...document.querySelectorAll('.chart')].find((card) => card.dataset.key === key)?.chart.plot;
    const values = plot?.data[plot.series.findIndex((series) => series.label === label)] ?? [];
    return Array.from(values, (y, place) => [plot.data[0][place], y]).filter(([, y]) => y != null);
}"""


@contextmanager
def opened(browser, *runs, **options):
    with serving(*runs) as server, watched_page(browser, **options) as page:
        page.goto(server.url)
        page.wait_for_selector(".headline")
        yield page


def chart(page, key):
    card = page.locator(f'.chart[data-key="{key}"]')
    card.scroll_into_view_if_needed()
    return card


def points(page, key, label="run"):
    """What the chart library itself holds."""
    return wait_until(lambda: page.evaluate(_POINTS, [key, label]))


def shows(page, key, expected, label="run"):
    chart(page, key)
    wait_until(lambda: points(page, key, label) == expected)


def column(rows, name):
    return [[row["steps"], row[name]] for row in rows if name in row]


def test_a_real_runs_charts_hold_its_true_values_and_follow_its_training(browser, own_run, cli):
    run = own_run.rename(own_run.with_name("run"))
    with opened(browser, run) as page:
        before = column(metrics_of(run), "learner/entropy")
        shows(page, "learner/entropy", before)
        sparring.resume(run, steps=1500, settings={"metrics_every_s": 0.001}, quiet=True)
        rows = metrics_of(run)
        assert len(column(rows, "learner/entropy")) > len(before) + 3
        shows(page, "learner/entropy", column(rows, "learner/entropy"))
        for name in ("learner/kl", "learner/value_loss", "reward/reward", "speed/steps_per_s"):
            shows(page, name, column(rows, name))
        scored = [row | {"steps": row.get("validation/random/steps")} for row in rows]
        shows(page, "validation/random", column(scored, "validation/random/score"))

        players = [own for own in cli("league", run, "--json")["players"] if own["name"].startswith("v")]
        players.sort(key=lambda own: int(own["name"][1:]))
        chart(page, "rating/default")

        def drawn(*labels):
            return [y for _, y in sorted(p for own in labels for p in page.evaluate(_POINTS, ["rating/default", own]))]

        ratings = pytest.approx([own["rating"] for own in players], abs=0.01)
        wait_until(lambda: drawn("run", "run (doubtful)") == ratings)
        joined = [own for own in players if any(abs(own["rating"] - y) < 0.01 for y in drawn("run"))]
        assert 2 * len(joined) >= len(players) > 5
        for edge in ("low", "high"):
            assert drawn(f"run ({edge})") == pytest.approx([own[edge] for own in joined], abs=0.01)
        expect(page.locator("#contributors")).to_contain_text("local")
        expect(page.locator("#config")).to_contain_text("batch_steps256")


def test_it_follows_an_empty_run_a_resume_and_a_hidden_tab(browser, tmp_path):
    run = write_run(tmp_path / "run")
    with opened(browser, run) as page:
        expect(page.locator(".headline")).to_have_text("No ratings to go by")
        add_rows(run, counted_rows(1, 4))
        shows(page, "game/n", [[100, 1], [200, 2], [300, 3]])
        (run / "metrics.jsonl").write_bytes(b"")
        add_rows(run, [*counted_rows(1, 2), *counted_rows(5, 8)])
        shows(page, "game/n", [[100, 1], [500, 5], [600, 6], [700, 7]])

        asked = []
        page.wait_for_timeout(100)
        page.on("request", lambda request: asked.append(request.url))
        hide = """(hidden) => {
            Object.defineProperty(document, 'hidden', {value: hidden, configurable: true});
            document.dispatchEvent(new Event('visibilitychange'));
        }"""
        page.evaluate(hide, True)
        add_rows(run, counted_rows(8, 9))
        page.wait_for_timeout(2000)
        assert asked == []
        page.evaluate(hide, False)
        wait_until(lambda: points(page, "game/n")[-1] == [800, 8])


def test_overlays_axes_tips_and_zooming_into_a_sampled_run(browser, tmp_path):
    long = write_run(tmp_path / "long", counted_rows(1, 8001), "seed = 1")
    short = write_run(
        tmp_path / "short", [{"steps": 50, "seconds": 7, "game/n": -1, "time/a": 1, "time/b": 0.5}], "seed = 2"
    )
    with opened(browser, short, long) as page:
        shows(page, "game/n", [[50, -1]], "short")
        assert points(page, "game/n", "long")[-1] == [800_000, 8000]
        expect(page.locator("#sampling")).to_contain_text("A sample is shown: 1,001 of about 8")
        expect(page.locator(".differences tbody")).to_have_text("seed21")
        shows(page, "time/", [[50, 1.5]], "b")  # stacked on a

        page.select_option("#axis", "seconds")
        shows(page, "game/n", [[7, -1]], "short")
        box = page.locator('[data-key="game/n"] .u-over').bounding_box()
        page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 50, steps=3)
        page.mouse.up()
        expect(page.locator("#sampling")).to_contain_text("Every row")
        zoomed = points(page, "game/n", "long")
        first, last = zoomed[0][1], zoomed[-1][1]
        assert (first, last) == pytest.approx((4000, 4800), abs=60)
        assert zoomed == [[2 * n, n] for n in range(first, last + 1)]
        page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 50)
        pointed = page.locator('[data-key="game/n"] .tip b').last.inner_text()
        assert int(pointed.replace(",", "")) == pytest.approx((first + last) / 2, abs=20)

        page.get_by_role("checkbox", name="long").uncheck()
        page.select_option("#stretch", "1")
        expect(chart(page, "game/n").locator(".legend")).to_have_text("short")


def test_the_matrix_opens_down_to_single_versions_on_a_dark_phone(browser, tmp_path):
    run = write_run(tmp_path / "run", [row | {"play/stale_steps": 100} for row in counted_rows(1, 40)])
    write_league(run, 40, [("v0", "random", 1, 1), *((f"v{n + 1}", f"v{n}", 3, 1) for n in range(39))])
    with opened(browser, run, color_scheme="dark", **PHONE) as page:
        expect(page.locator(".warning")).to_contain_text("50% of recent steps were too old")
        page.locator(".matrix tbody th", has_text="v0–").tap()  # noqa: RUF001
        row = page.locator(".matrix tbody tr", has=page.get_by_role("rowheader", name="v1", exact=True))
        expect(row).to_have_text("v17525")  # its name, then its scores against v0 and v2
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
        page.tap("#theme")
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_names_stay_text(browser, tmp_path):
    markup = "<script>window.ran=1</script><img src=x>"
    folder = "<script>window.ran=1<img src=x>"
    metrics = {f"{group}/{markup}": 1 for group in ("game", "reward", "time")} | {"time/b": 1, "__proto__": 1}
    rows = [{"steps": 1, "seconds": 1, f"validation/{markup}/score": 1} | metrics]
    run = write_run(tmp_path / folder, rows, f'"{markup}" = "{markup}"', workers=[markup])
    write_league(run, 1, [("v0", "random", 1, 1)], mode=markup)
    write_league(run, 1, [("v0", "random", 1, 1)])
    write_match(run / "replays" / f"{folder}&run=1.replay", markup)
    with opened(browser, run, write_run(tmp_path / "other")) as page:
        expect(page.locator(".run").first).to_have_text(folder)
        for part in ("#contributors", "#config", "#game", "#rewards", "#scores", "#matrix", "#replays .list"):
            expect(page.locator(part)).to_contain_text(markup)
        expect(chart(page, "time/").locator(".legend")).to_contain_text(markup)
        page.click("#replays .list button")
        expect(page.locator("#replays .screen")).to_contain_text("the opening move")
        assert page.title().startswith(folder)
        assert page.locator("main script, main img[src=x]").count() == 0
        assert page.evaluate("window.ran") is None


def test_a_page_of_another_origin_can_read_nothing(browser, tmp_path):
    attempts = """async (url) => {
        const outcome = (attempt) => attempt.then(() => 'read', () => 'refused');
        const loading = (it) => new Promise((ok, onerror) => Object.assign(it, {onload: ok, onopen: ok, onerror}));
        const added = (tag, src) => document.body.appendChild(Object.assign(document.createElement(tag), {src}));
        await loading(added('iframe', url));
        return Promise.all([
            fetch(`${url}api/run?run=0`),
            fetch(`${url}api/run?run=0`, {mode: 'no-cors'}),
            loading(new WebSocket(`${url.replace('http', 'ws')}api/changes`)),
            loading(added('script', `${url}api/metrics?run=0`)),
        ].map(outcome));
    }"""
    run = write_run(tmp_path / "run", counted_rows(1, 3))
    with serving(run) as server, other_site() as other_url, watched_page(browser) as page:
        page.goto(other_url)
        assert page.evaluate(attempts, server.url) == ["refused"] * 4
        assert page.frames[1].locator("#summary").count() == 0
        page.goto("about:blank")
        assert not [problem for problem in page.problems if "left loopback" in problem]
        page.problems.clear()  # the browser reports each refusal


def test_a_change_that_was_made_while_training_is_marked_on_the_charts(browser, tmp_path):
    run = write_run(tmp_path / "run", counted_rows(0, 101))
    change = {"steps": 5000, "seconds": 100, "settings": {"rewards.<b>goal</b>": 2}}
    (run / "status.json").write_text(json.dumps({"changes": [change]}))
    with opened(browser, run) as page:
        chart(page, "game/n").locator(".u-over").hover()  # its middle
        expect(chart(page, "game/n").locator(".tip .mark")).to_have_text("Set: rewards.<b>goal</b>=2")
