"""A person plays board games and poker in a real browser."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser import watched_page
from tests.driving import configure, fixed_agent, wait_until
from tests.viewer.driving import OPEN_MOVE, click_at, colour_at, listening, next_on, watching

expect.set_options(timeout=60_000)
BLUE = "#3b82f6"


@contextmanager
def playing(browser, *arguments):
    """The page at the person's first move, and the field's bounds."""
    with watching("human", *arguments) as watch, watched_page(browser) as page:
        with listening(watch.port) as events:
            bounds = next_on(events, "header")["bounds"]
        page.goto(watch.url)
        page.wait_for_selector(OPEN_MOVE)
        page.wait_for_selector(".viewer[data-frame]")
        yield page, bounds
        page.goto("about:blank")


@pytest.fixture
def caller(tmp_path):
    """A Leduc bot that always checks or calls."""
    path = tmp_path / "caller.safetensors"
    path.write_bytes(fixed_agent(*configure("openspiel:leduc_poker"), 1).to_bytes())
    return path


def table_of(page):
    return page.locator(".viewer-field").get_attribute("aria-label").split("; ")


@pytest.mark.parametrize(
    ("game", "clicks", "stone"),
    [
        ("openspiel:connect_four", [(2, 0)], (2, -5)),  # it falls
        ("openspiel:othello", [(4.5, -5)], None),  # d4 is taken, so nothing is played
        ("openspiel:chess", [(4, -1), (4, -3)], (4.28, -3)),  # e7, e5: its first seat is black
        ("pettingzoo:pettingzoo.classic.connect_four_v3", [(6, -1)], (6, -5)),
        ("pettingzoo:pettingzoo.classic.tictactoe_v3", [(2, 0)], (2, 0)),
    ],
)
def test_a_click_on_the_board_plays(browser, game, clicks, stone):
    with playing(browser, "random", f"--game={game}") as (page, bounds):
        turn = 2 if game.endswith("chess") else 1
        expect(page.locator(".viewer-clock")).to_have_text(f"Turn {turn}")
        for place in clicks:
            click_at(page, bounds, *place)
        if stone:
            wait_until(lambda: colour_at(page, bounds, *stone) == BLUE)
        expect(page.locator(".viewer-clock")).to_have_text(f"Turn {turn + 2 * bool(stone)}")


def test_hands_of_poker_are_told_in_words_and_their_chips_add_up(browser, caller):
    with playing(browser, caller, "--seed=1") as (page, _):
        moves, total = page.locator(OPEN_MOVE), 0
        for hand, (you, other) in enumerate([(0, 1), (1, 0)]):
            expect(moves).to_have_text(["Check", "Bet 2"])
            wait_until(lambda: "Pot: 2" in table_of(page) and "?" in table_of(page))
            names = page.locator(".viewer-team b").all_text_contents()
            assert names[you] == "you" and page.locator("#results span").all_text_contents()[:3] == [
                "Matches won:",
                *names,
            ]
            moves.last.click()
            expect(moves).to_have_text(["Check", "Bet 4"])
            moves.last.click()
            expect(page.locator(".viewer-result")).to_contain_text("at the showdown")
            table = table_of(page)
            assert {"Pot: 14", "You bet 2", f"Player {other} called 2", "You bet 4"} <= {*table} and "?" not in table
            shared, *cards = (card[0] for card in table if re.fullmatch("[JQK].", card))
            strengths = [(card == shared, "JQK".index(card)) for card in cards]
            total += 7 * ((strengths[you] > strengths[other]) - (strengths[you] < strengths[other]))
            expect(page.locator("#chips")).to_have_text(f"Net chips: you {total:+}".replace("-", "\u2212"))
            if not hand:
                page.wait_for_timeout(300)  # six times as long as a spectator's result stays here
                page.get_by_label("Position").fill("0")
                wait_until(lambda: "Pot: 2" in table_of(page))
                page.get_by_role("button", name="Play again").click()


def test_a_tab_that_looks_back_goes_on_to_the_match_that_another_asks_for(browser, caller):
    with playing(browser, caller) as (page, _):
        for bet in ("Bet 2", "Bet 4"):
            page.get_by_role("button", name=bet).click()
        page.get_by_label("Position").fill("0")
        other = page.context.new_page()
        other.goto(page.url)
        other.get_by_role("button", name="Play again").click()
        page.bring_to_front()
        expect(page.locator(OPEN_MOVE)).to_have_text(["Check", "Bet 2"])
        expect(page.locator(".viewer-team b")).to_have_text([caller.name, "you"])


def test_buttons_hold_still_and_survive_a_double_click_and_a_failed_request(browser, caller):
    with playing(browser, caller) as (page, _):
        check = page.get_by_role("button", name="Check")
        place = check.bounding_box()
        page.route("**/move", lambda route: route.abort(), times=1)
        check.click()
        expect(page.locator(".viewer-person")).to_contain_text("That move was not played")
        page.problems.clear()
        page.mouse.click(place["x"] + 9, place["y"] + 9)
        expect(page.locator(OPEN_MOVE)).to_have_text(["Check", "Bet 4"])
        assert check.bounding_box() == place
        page.mouse.down(click_count=2)  # the second half of a slow double click
        page.mouse.up(click_count=2)
        page.wait_for_timeout(200)
        expect(page.locator(OPEN_MOVE)).to_have_text(["Check", "Bet 4"], timeout=1000)


def test_enter_alone_plays_on_and_on_in_the_seventh_tab(browser, caller):
    with playing(browser, caller) as (page, _):
        tabs = [page.context.new_page() for _ in range(6)]
        for tab in tabs:
            tab.goto(page.url)
            tab.wait_for_selector(OPEN_MOVE)
        page.bring_to_front()
        page.get_by_role("button", name="Check").focus()
        for focused, offered in (("Check", "Bet 2"), ("Check", "Bet 4"), ("Play again", ""), ("Check", "Bet 2")):
            if offered:
                expect(page.locator(OPEN_MOVE).last).to_have_text(offered)
            expect(page.get_by_role("button", name=focused)).to_be_focused()
            page.keyboard.press("Enter")
        expect(page.locator(OPEN_MOVE).last).to_have_text("Bet 4")


def test_pettingzoos_poker_is_played_at_the_same_table(browser, tmp_path):
    caller = tmp_path / "caller.safetensors"  # it cannot fold before the person has moved
    caller.write_bytes(fixed_agent(*configure("pettingzoo:pettingzoo.classic.texas_holdem_v4"), 0).to_bytes())
    with playing(browser, caller) as (page, _):
        wait_until(lambda: table_of(page).count("?") == 2)
        (stake,) = (line.split()[1] for line in table_of(page) if re.fullmatch(r"You: \d+ in the pot", line))
        page.get_by_role("button", name="Fold").click()
        wait_until(lambda: "You folded" in table_of(page) and table_of(page).count("?") == 2)
        expect(page.locator("#chips")).to_have_text(f"Net chips: you \u2212{stake}")
