"""Live matches, and a person in them, in a real browser."""

import re
import signal

import numpy as np
from playwright.sync_api import expect

from sparring.games.common.recordings import Recording
from sparring.games.rocket.actions import action_for
from tests.browser import other_site, watched_page
from tests.driving import train_inline, wait_until
from tests.viewer.driving import OPEN_MOVE, WALK, colour_at, listening, live_matches, next_on, watching

expect.set_options(timeout=60_000)
TIC_TAC_TOE = "--game=openspiel:tic_tac_toe"


def frame_shown(page):
    return int(page.locator(".viewer[data-frame]").get_attribute("data-frame"))


def wait_for_frame(page, number):
    page.wait_for_function("(number) => document.querySelector('.viewer').dataset.frame >= number", arg=number)


def settled_frame(page):
    """The frame at which the match stands still for ten times the length of one."""
    before, now = None, frame_shown(page)
    for _ in range(20):
        page.wait_for_timeout(700)
        before, now = now, frame_shown(page)
        if before == now:
            return now
    raise AssertionError("the match runs on")


def car_of(data, seat):
    return next(shape for shape in data["frame"]["shapes"] if shape.get("seat") == seat)


def test_a_key_drives_the_persons_car_and_ctrl_c_keeps_the_steps(launch, browser, cli, tmp_path):
    recording = tmp_path / "me.safetensors"
    game = "--game=rocket", "--set=game.tick_skip=8"  # the pace of `random`, so that each frame is a step
    process = launch("watch", "random", "human", *game, "--seed=0", "--port=0", "--no-browser", "--record", recording)
    url = next(found for line in process.stderr if (found := re.search(r"http://[\d.]+:(\d+)/", line)))
    with watched_page(browser) as page, listening(int(url[1])) as events:
        page.goto(url[0])
        header, start = next_on(events, "header"), car_of(next_on(events, "frame"), 1)
        orange = header["teams"][1]["colour"]
        expect(page.locator(".viewer-legend")).to_contain_text("boost")
        assert settled_frame(page) == 0  # nobody plays yet
        assert colour_at(page, header["bounds"], start["x"], start["y"]) == orange

        page.get_by_role("button", name="Play").click()
        wait_for_frame(page, 4)
        page.keyboard.down("KeyW")
        wait_for_frame(page, frame_shown(page) + 18)
        page.evaluate("dispatchEvent(new Event('blur'))")
        paused = settled_frame(page)
        coasted, driven = (car_of(next_on(events, "frame", lambda f, n=n: f["number"] == n), 1) for n in (4, paused))
        assert abs(coasted["x"] - start["x"]) < 5
        moved = np.array([driven["x"] - start["x"], driven["y"] - start["y"]])
        assert moved @ [np.cos(start["angle"]), np.sin(start["angle"])] > 400  # at 1,600 a second squared
        assert colour_at(page, header["bounds"], driven["x"], driven["y"]) == orange
        assert colour_at(page, header["bounds"], start["x"], start["y"]) != orange

        page.get_by_role("button", name="Play").click()  # no key-up ever came for W
        wait_for_frame(page, paused + 4)
        page.keyboard.press("Escape")
        played = settled_frame(page)
        process.send_signal(signal.SIGINT)
        expect(page.locator("#link")).to_have_text("No more matches")
    assert f"Wrote {played} steps" in process.communicate()[0] and process.returncode == 0

    actions = Recording.read(recording).batches["1v1", 1].actions["controls"].tolist()
    coast, drive = action_for(), action_for(throttle=1)
    first = actions.index(drive)
    assert actions == [coast] * first + [drive] * (paused - first) + [coast] * (played - paused)
    fits = cli("clone", recording, "--out", tmp_path / "clone.safetensors", "--epochs=1", "--json")["policies"]
    assert 0.8 * played < fits["default"]["steps"] <= played


def test_clicks_play_a_match_that_training_can_imitate(browser, tmp_path):
    recording, clicked = tmp_path / "me.safetensors", []
    with (
        watching("human", "random", TIC_TAC_TOE, "--matches=1", "--record", recording) as watch,
        watched_page(browser) as page,
    ):
        page.goto(watch.url)
        moves = page.locator(".viewer-moves button")
        expect(moves).to_have_count(9)
        while page.locator(f"{OPEN_MOVE}, #link:not(:empty)").first.text_content() != "No more matches":
            row, column = map(int, re.findall(r"\d", moves.last.text_content()))
            moves.last.click()
            clicked.append(3 * row + column)
        result = watch.result()
        expect(page.locator(".viewer-result")).to_have_text(
            re.compile("you" if result["wins"] else "random" if result["losses"] else "Draw")
        )
        assert page.locator("#results b").text_content().split()[::2] == [str(result["wins"]), str(result["losses"])]
    assert clicked[0] == 8 and result["steps"] == len(clicked)
    assert Recording.read(recording).batches["default", 0].actions["action"].tolist() == clicked
    run = train_inline("openspiel:tic_tac_toe", tmp_path / "run", 300, {"imitation.files": [str(recording)]})
    assert "learner/imitation_loss" in (tmp_path / "run" / "metrics.jsonl").read_text() and run.steps >= 300


def test_heads_are_asked_in_turn_and_a_shape_can_be_clicked(browser):
    with watching("human", "random", "--game=tests.viewer.driving:Market", "--matches=1") as watch:
        with watched_page(browser) as page:
            page.goto(watch.url)
            page.get_by_role("button", name="buy").click()
            expect(page.locator(".viewer-moves button")).to_have_text(["bow", "<b>cap</b>"])
            page.locator(".viewer-field").click()
            expect(page.locator(".viewer-caption")).to_have_text("bought bow")
        assert watch.result()["wins"] == 1


def test_a_gamepad_plays(browser):
    pad = """window.pad = {mapping: "standard", axes: [0, 0], buttons: [{pressed: true}]};
        navigator.getGamepads = () => [null, pad]; dispatchEvent(new Event("gamepadconnected"))"""
    with watching("human", "scripted", "--game", WALK, "--matches=1") as watch, watched_page(browser) as page:
        page.goto(watch.url)
        expect(page.locator(".viewer-legend kbd")).to_have_text(["D"])
        page.evaluate(pad)
        expect(page.locator(".viewer-result")).to_have_text("Draw")  # it stepped as often as the bot


def test_a_spectator_can_look_back_while_matches_go_on(browser):
    with (
        watching("scripted", "random", "--game", WALK, "--set=game.args.frames=40") as watch,
        watched_page(browser) as page,
    ):
        page.goto(watch.url)
        page.wait_for_selector(".viewer[data-frame]")

        def scripteds_wins():
            return max(map(int, re.findall(r"\d+", results.text_content())))

        page.keyboard.press("Home")
        page.wait_for_selector(".viewer[data-frame='0'] [aria-label=Play]")
        players, results = page.locator(".viewer-team b"), page.locator("#results b")
        before, wins = players.all_text_contents(), scripteds_wins()
        wait_until(lambda: scripteds_wins() > wins + 1)
        assert (frame_shown(page), players.all_text_contents()) == (0, before)
        page.get_by_role("button", name="Live").click()
        expect(players).to_have_text(before[::-1])
        page.goto("about:blank")


_FROM_ELSEWHERE = """async (url) => {
    const body = JSON.stringify({playing: true, held: ["KeyD"]});
    const tried = (path, options) => fetch(url + path, options).then((reply) => reply.type, () => "failed");
    const source = new WebSocket(url.replace("http", "ws") + "events");
    const stream = await new Promise((end) => {
        source.onmessage = () => end("read");
        source.onerror = () => end("failed");
    });
    source.close();
    return [
        stream,
        await tried("about"),
        await tried("keys", {method: "POST", body, headers: {"Content-Type": "application/json"}}),
        await tried("keys", {method: "POST", body, mode: "no-cors"}),
    ];
}"""


def test_another_origin_can_neither_read_the_stream_nor_send_keys(browser):
    with (
        watching("human", "scripted", "--game", WALK) as watch,
        other_site() as other_url,
        watched_page(browser) as page,
    ):
        page.goto(other_url)
        assert page.evaluate(_FROM_ELSEWHERE, watch.url) == ["failed"] * 4
        page.goto(watch.url)
        page.problems.clear()  # the browser has reported each refusal
        assert settled_frame(page) == 0
        page.keyboard.down("KeyD")
        wait_for_frame(page, 1)
        page.goto("about:blank")


def test_a_live_match_keeps_its_true_speed_and_the_chosen_agent(browser):
    game = "--game", WALK, "--set=game.args={teams=[0,0,1,1], frames=40}"
    with watching("scripted", "random", *game) as watch, watched_page(browser) as page:
        page.goto(watch.url)
        page.locator(".viewer-chips button").nth(3).dispatch_event("click")
        page.get_by_label("Speed").select_option("4")
        expect(page.get_by_label("Speed")).to_have_value("1")
        players = page.locator(".viewer-team b")
        expect(players).to_have_text(players.all_text_contents()[::-1])
        expect(page.locator(".viewer-agent")).to_have_attribute("data-seat", "3")
        page.goto("about:blank")


def test_a_preset_gives_its_own_reward_weights(browser, tmp_path):
    (tmp_path / "mine.toml").write_text(f'[game]\nname = "{WALK}"\n[rewards]\nreward = [1, 3]')
    with (
        watching("scripted", "random", "--game", tmp_path / "mine.toml", result_s=1000) as watch,
        watched_page(browser) as page,
    ):
        page.goto(watch.url)
        expect(page.locator("[data-seat='0'] tbody td").last).to_have_text("+15.0")  # five steps
        page.goto("about:blank")
    with live_matches("scripted", "random", "rocket") as matches:
        assert dict(zip(matches.runner.spec.rewards, matches.runner.rewards.weights, strict=True))["kickoff_touch"] == 3
