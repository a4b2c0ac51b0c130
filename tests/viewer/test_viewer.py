"""Replays in a real browser."""

import base64
import io
import math
import re
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from sparring.replays.file import ReplayWriter, read_replay
from sparring.viewer.routes import replay_routes
from sparring.web.pages import PageServer
from tests.browser import PHONE, watched_page
from tests.driving import configure, new_agent, wait_until
from tests.replay_files import write_replay
from tests.viewer.driving import capture, colour_at, scrub

expect.set_options(timeout=60_000)
SCRIPT = "<script>document.title='run'</script><img src=x>"
BOUNDS, RED, BLACK = [0, 0, 100, 50], "#ff0000", "#000000"


def header_of(seat_teams, **more):
    return {
        **{"format": 1, "game": "toy", "mode": "duel", "seed": 0, "created": 0, "steps": None, "rated": True},
        **{"bounds": BOUNDS, "background": BLACK, "backdrop": [], "rewards": ["goal", "constructor", "unpaid"]},
        "teams": [{"name": "Red", "colour": RED}, {"name": "Green", "colour": "#00ff00"}],
        "seats": [{"team": team, "player": f"player{team}"} for team in seat_teams],
    } | more


def disc(x, y=10, **more):
    return {"kind": "disc", "x": x, "y": y, "radius": 2, "colour": 0, "id": 1, **more}


def choosing(taken, chance):
    return [
        {"head": "move", "taken": taken, "chance": chance, "likeliest": [["left", 0.6], ["right", 0.3], ["up", 0.08]]}
    ]


DUEL = [
    {"seconds": 0, "shapes": [disc(10)], "agents": [{"seat": 0, "value": 0.25, "actions": choosing("right", 0.3)}]},
    {
        "seconds": 10,
        "caption": "1 - 0",
        "shapes": [disc(26)],
        "agents": [
            {"seat": 0, "value": -1.5, "rewards": {"goal": 3, "constructor": -0.5}, "actions": choosing("down", 0.02)}
        ],
    },
    {"seconds": 20, "shapes": [disc(90)], "agents": [{"seat": 1, "actions": [{"head": "move", "taken": "wait"}]}]},
    {
        "seconds": 75.5,
        "shapes": [disc(90, 40)],
        "agents": [{"seat": 0, "rewards": {"constructor": -0.25}}],
        "outcome": {"status": "terminated", "ranks": [1, 0], "stats": {}},
    },
]


@contextmanager
def opened(page, path):
    with PageServer(replay_routes(path)) as server:
        page.goto(server.url)
        page.wait_for_selector(".viewer[data-frame]")
        yield


@pytest.fixture
def stored(tmp_path):
    def store(header, frames):
        write_replay(tmp_path / "a.replay", header, frames)
        return tmp_path / "a.replay"

    return store


def rows(card, selector):
    return [" ".join(text.split()) for text in card.locator(selector).all_inner_texts()]


def moved_shapes(before, after):
    """Pairs of a solid shape in both frames, where it has moved clear of its old place."""
    earlier = {shape["id"]: shape for shape in before["shapes"] if "id" in shape and shape.get("filled", True)}
    for shape in after["shapes"]:
        old = earlier.get(shape.get("id"))
        if old and "seat" in shape and math.dist((old["x"], old["y"]), (shape["x"], shape["y"])) > size_of(shape):
            yield old, shape


def size_of(shape):
    return 2 * shape["radius"] if shape["kind"] == "disc" else shape["length"]


def has_colour(page, header, shape):
    """A little behind its centre, clear of the mark on its front."""
    colour = shape["colour"] if isinstance(shape["colour"], str) else header["teams"][shape["colour"]]["colour"]
    angle, back = shape.get("angle", 0), size_of(shape) / 8
    return colour == colour_at(
        page, header["bounds"], shape["x"] - back * math.cos(angle), shape["y"] - back * math.sin(angle)
    )


@pytest.mark.parametrize(("game", "frames"), [("rocket", 20), ("dota", 60), ("starcraft", 5), ("moba", 40)])
def test_a_game_of_shapes_draws_and_scrubs(page, tmp_path, game, frames):
    path = capture(tmp_path / "a.replay", "scripted", "random", game=game, frames=frames)
    replay = read_replay(path)
    early = next(number for number, frame in enumerate(replay.frames) if any(moved_shapes(frame, replay.frames[-1])))
    moved = list(moved_shapes(replay.frames[early], replay.frames[-1]))
    with opened(page, path):
        for frame, here, gone in ((frames - 1, 1, 0), (early, 0, 1)):
            scrub(page, frame)
            assert any(
                has_colour(page, replay.header, pair[here]) and not has_colour(page, replay.header, pair[gone])
                for pair in moved
            )
        assert rows(page, ".viewer-team b") == ["scripted", "random"]


def test_doom_shows_each_seats_picture_and_scrubs(page, tmp_path):
    path = capture(tmp_path / "a.replay", "random", "random", game="doom", frames=12)
    frames = read_replay(path).frames

    def pixels(source):
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))).convert("RGB"), float)

    def shown():
        return np.array([pixels(url) for url in canvases.evaluate_all("all => all.map((one) => one.toDataURL())")])

    first, last = (np.array([pixels(picture["src"]) for picture in frames[n]["pictures"]]) for n in (0, 11))
    assert len(first) == 2 and np.abs(first - last).mean() > 4
    with opened(page, path):
        canvases = page.locator(".viewer-pictures canvas")
        for frame, expected in ((11, last), (0, first)):
            scrub(page, frame)
            wait_until(lambda expected=expected: np.abs(shown() - expected).mean() < 1)  # two decoders of JPEG


def test_a_grid_game_shows_its_board_and_a_policys_true_odds(page, tmp_path):
    agent = new_agent(*configure("openspiel:tic_tac_toe"), sharpness=0)
    agent.policies["default"].heads.output.bias.data[4] = math.log(12)  # the centre: 12 / (12 + 8)
    (tmp_path / "centre.safetensors").write_bytes(agent.to_bytes())
    path = capture(tmp_path / "a.replay", tmp_path / "centre.safetensors", "random", frames=10)
    frames, bounds = read_replay(path).frames, read_replay(path).header["bounds"]
    with opened(page, path):
        scrub(page, len(frames) - 1)
        taken = [frame["agents"][0]["actions"][0]["taken"] for frame in frames[:-1]]  # such as "x(1,2)"
        for name in taken:
            assert colour_at(page, bounds, int(name[4]), -int(name[2])) == {"x": "#3b82f6", "o": "#f97316"}[name[0]]
        corners = [colour_at(page, bounds, int(name[4]) + 0.4, 0.4 - int(name[2])) for name in taken]
        assert len({*corners[:-1]}) == 1 and corners[-1] != corners[0]  # the last move is marked
        scrub(page, 0)
        assert colour_at(page, bounds, 1, -1) == corners[0]
        assert rows(page, "[data-seat='0'] li")[:2] == ["x(1,1) 60%", "x(0,0) 5%"]
        assert rows(page, ".viewer-clock") == ["Turn 1"]


def test_the_panels_hold_the_replays_values(page, stored):
    with opened(page, stored(header_of([0, 1]), DUEL)):
        red, green = (page.locator(f".viewer-agent[data-seat='{seat}']") for seat in (0, 1))
        scrub(page, 0)
        assert rows(red, ".viewer-value") == ["+0.25"]
        assert (rows(red, "li"), rows(red, "li.taken")) == (["left 60%", "right 30%", "up 8%"], ["right 30%"])
        scrub(page, 1)
        assert rows(red, ".viewer-value") == ["\N{MINUS SIGN}1.50"]
        assert (rows(red, "li"), rows(red, "li.taken")) == (["left 60%", "right 30%", "down 2%"], ["down 2%"])
        assert rows(page, ".viewer-middle") == ["0:10.0 1 - 0"]
        expect(page.locator(".viewer-result")).to_be_hidden()
        scrub(page, 3)
        table = [row.replace("\N{MINUS SIGN}", "-") for row in rows(red, "tbody tr, tfoot tr")]
        assert table == ["goal 0.00 +3.00", "constructor -0.25 -0.75", "total -0.25 +2.25"]
        assert rows(green, "li.taken") == ["wait"] and not green.locator(".viewer-curve").is_visible()
        assert rows(page, ".viewer-clock, .viewer-result") == ["1:15.5", "player1 won as Green"]

        # The curve falls from +0.25 at the top to -1.5 at the bottom, and a click on it goes to that time.
        read = """(canvas) => [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data]"""
        curve = red.locator(".viewer-curve")
        picture = np.reshape(curve.evaluate(read), (curve.evaluate("(canvas) => canvas.height"), -1, 4))
        heights, places = np.nonzero((picture[..., 0] > 200) & (picture[..., 1] < 50) & (picture[..., 3] > 100))
        assert heights[places.argmin()] < 0.25 * len(picture) and heights[places.argmax()] > 0.75 * len(picture)
        curve.click(position={"x": int(np.interp(15, [0, 75.5], [places.min(), places.max()])), "y": 20})
        page.wait_for_selector(".viewer[data-frame='1']")


def test_shapes_glide_between_frames_but_not_across_the_field(page, stored):
    with opened(page, stored(header_of([0, 1]), DUEL)):
        for frame, clock, x in ((0, "0:05.0", 18), (1, "0:15.0", 26)):
            scrub(page, frame)
            page.keyboard.press("Shift+ArrowRight")
            expect(page.locator(".viewer-clock")).to_have_text(clock)
            assert [at for at in range(2, 100, 8) if colour_at(page, BOUNDS, at, 10) == RED] == [x]
        assert colour_at(page, BOUNDS, 26, 40) == BLACK  # y grows upwards


def test_keys_and_buttons_play_pause_step_and_set_the_speed(page, stored):
    page.clock.install()
    with opened(page, stored(header_of([0, 1]), DUEL)):
        for key, frame in (("End", 3), ("ArrowLeft", 2), ("Home", 0), ("ArrowRight", 1)):
            page.keyboard.press(key)
            page.wait_for_selector(f".viewer[data-frame='{frame}'] [aria-label=Play]")
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 100)
        for key in "++ ":
            page.keyboard.press(key)
        page.clock.run_for(1000)
        assert page.get_by_label("Speed").input_value() == "4"
        assert rows(page, ".viewer-clock")[0] in ("0:13.9", "0:14.0")  # 10 + 4 * 1, to within a tick
        page.get_by_label("Pause").dispatch_event("click")
        page.clock.run_for(1000)
        assert rows(page, ".viewer-clock")[0] in ("0:13.9", "0:14.0")
        page.get_by_label("Step forward").dispatch_event("click")
        page.clock.run_for(50)
        assert rows(page, ".viewer-clock") == ["0:20.0"]


def test_twelve_agents_fit_a_phone_and_any_can_be_picked(browser, stored):
    shapes = [disc(6 + 8 * seat, 25, id=seat, seat=seat) for seat in range(12)]
    frame = {"seconds": 0, "shapes": shapes, "agents": [{"seat": seat, "value": seat + 1} for seat in range(12)]}
    path = stored(header_of([0] * 6 + [1] * 6), [frame])
    with watched_page(browser, **PHONE, color_scheme="dark") as page, opened(page, path):
        assert rows(page, ".viewer-chips button")[5:7] == ["Red 6 +6.00", "Green 1 +7.00"]
        page.locator(".viewer-chips button").nth(8).tap()
        expect(page.locator(".viewer-value")).to_have_text("+9.00")
        size = page.locator(".viewer-field").bounding_box()
        page.locator(".viewer-field").tap(position={"x": 0.22 * size["width"], "y": size["height"] / 2})
        expect(page.locator(".viewer-agent h3")).to_have_text("Red 3player0")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_names_stay_text(page, stored):
    teams = [{"name": SCRIPT, "colour": RED}] * 2
    header = header_of([], teams=teams, seats=[{"team": n, "player": SCRIPT} for n in (0, 1)], rewards=[SCRIPT])
    agent = {"seat": 0, "rewards": {SCRIPT: 1}, "actions": [{"head": SCRIPT, "taken": SCRIPT}] * 2}
    outcome = {"status": "terminated", "ranks": [0, 1], "stats": {}}
    frame = {
        "text": SCRIPT,
        "caption": SCRIPT,
        "shapes": [disc(9, label=SCRIPT)],
        "agents": [agent],
        "outcome": outcome,
    }
    with opened(page, stored(header, [frame])):
        for part in (".viewer-team b", ".viewer-caption", ".viewer-text", ".viewer-result", "tbody th", "h5", "li"):
            assert SCRIPT in page.locator(part).first.text_content()
        assert not page.locator("main script, main img").count()


def test_a_search_shows_each_moves_visits_and_value(page, stored):
    (action,) = choosing("right", 0.3)
    searched = action | {"searched": [["right", 120, 0.75], [SCRIPT, 30, -1.0]]}
    with opened(page, stored(header_of([0, 1]), [DUEL[0] | {"agents": [{"seat": 0, "actions": [searched]}]}])):
        rows = page.locator(".viewer-search tbody tr")
        expect(rows.first.locator("th, td")).to_have_text(["right", "120", "+0.75"])
        expect(rows.last.locator("th, td")).to_have_text([SCRIPT, "30", "\u22121.00"])
        expect(page.locator(".viewer-search .taken th")).to_have_text("right")


@pytest.mark.parametrize(
    ("game", "settings", "reason"),
    [
        ("rocket", {}, "Blue scored"),
        ("starcraft", {}, "every Blue unit died"),
        ("moba", {}, "the Red (hero died 2 times|tower fell)"),
        ("moba-teamfight", {}, "every Red hero died"),
        ("dota", {}, "the Dire (hero died 2 times|tower fell)"),
        ("doom", {"game.match_s": 4}, r"-?\d+ to -?\d+ frags when time ran out"),
    ],
)
def test_a_finished_match_says_who_won_and_why(page, tmp_path, game, settings, reason):
    path = capture(tmp_path / "a.replay", "scripted", "random", game=game, settings=settings, frames=5000)
    replay = read_replay(path)
    with opened(page, path):
        scrub(page, len(replay.frames) - 1)
        who = r"(\w+ won as .+|Draw)" if game == "doom" else r"scripted won as \w+"
        expect(page.locator(".viewer-result")).to_have_text(re.compile(f"^{who}: {reason}$"))
        if game not in ("rocket", "doom"):  # a cross of two strokes marks the loser's dead
            strokes = [shape for shape in replay.frames[-1]["shapes"] if "points" in shape and shape["colour"] == 1]
            middles = [np.mean(stroke["points"], 0) for stroke in strokes]
            shown = {colour_at(page, replay.header["bounds"], *middle) for middle in middles}
            assert replay.header["teams"][1]["colour"] in shown


def test_a_cut_replay_gives_the_result(page, tmp_path):
    writer = ReplayWriter(header_of([0, 1]), most_frames=2)
    for frame in DUEL:
        writer.add(frame)
    writer.save(tmp_path / "a.replay")
    with opened(page, tmp_path / "a.replay"):
        scrub(page, 1)
        assert rows(page, ".viewer-result") == ["The replay is cut short here. Later: player1 won as Green"]


def test_dota_shows_the_games_clock_and_its_whole_score_in_a_narrow_window(browser, tmp_path):
    path = capture(
        tmp_path / "a.replay", "scripted", "random", game="dota", frames=3, settings={"game.wait_until_s": -10}
    )
    with watched_page(browser, viewport={"width": 900, "height": 700}) as page, opened(page, path):
        scrub(page, 0)
        assert rows(page, ".viewer-clock, .viewer-length") == ["\u22120:10.0", "\u22120:09.0"]
        assert page.locator(".viewer-caption").evaluate("(it) => it.scrollWidth <= it.clientWidth")
        assert rows(page, ".viewer-caption")[0].endswith("Dire: level 1, last hits 0, deaths 0")


def test_space_plays_and_does_not_press_the_last_button_again(page, stored):
    with opened(page, stored(header_of([0, 1]), DUEL)):
        page.get_by_label("Step forward").click()
        page.wait_for_selector(".viewer[data-frame='1'] [aria-label=Play]")
        page.keyboard.press("Space")
        page.wait_for_selector(".viewer[data-frame='1'] [aria-label=Pause]")
