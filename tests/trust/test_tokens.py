"""Servers beyond loopback. Each test, with all that it starts, runs in a network namespace that has no route out."""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from aiohttp import web
from playwright.sync_api import expect

from sparring.games.http.options import environment_for
from sparring.web.pages import PageServer
from tests import browser
from tests.conftest import require
from tests.dashboard.driving import counted_rows, write_run
from tests.driving import ROOT, SMALL_FLAGS, children_of, contents, steps_of, wait_until
from tests.servers import Network

ADDRESS = "10.77.0.1"
SPEC = {"observations": {"x": 1}, "actions": {"a": 2}}
_NEW_NETWORK = 0x40000000
expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def own_network(needs_namespaces, monkeypatch):
    monkeypatch.delenv("SPARRING_HTTP_TOKEN", raising=False)
    enter = ctypes.CDLL(None).setns
    with (
        Network("host") as network,
        open("/proc/thread-self/ns/net") as home,
        open(f"/run/netns/{network.on('host')[-1]}") as away,
    ):
        assert enter(away.fileno(), _NEW_NETWORK) == 0
        yield
        assert enter(home.fileno(), _NEW_NETWORK) == 0  # or the network would end this process with the others in it


@pytest.fixture
def chromium(own_network, monkeypatch):
    """A browser treats an address that is not loopback with less trust, so the pages are opened at such a one."""
    require(browser.find_chromium(), "Chromium on PATH")
    monkeypatch.setattr(browser, "LOOPBACK", (ADDRESS,))
    monkeypatch.setattr(browser, "_FLAGS", [flag.replace("127.0.0.1", ADDRESS) for flag in browser._FLAGS])
    with browser.started_chromium() as started:
        yield started


def printed(process, pattern=r"http://([\d.]+):(\w+)/(\?token=(\w+))?"):
    return next(found for line in process.stderr if (found := re.search(pattern, line)))


def status_of(url, body=None, **headers):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"} | headers)
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return response.status
    except HTTPError as refusal:
        with refusal:
            return refusal.code


def answer_of(url, body):
    """The status, or None while no server is ready."""
    with suppress(OSError):
        return status if (status := status_of(url, body)) != 503 else None


def test_the_dashboard_opens_from_its_printed_address_only(launch, chromium, tmp_path):
    runs = [write_run(tmp_path / name, counted_rows(1, 4)) for name in ("a", "b")]
    first, second = map(printed, [launch("dashboard", run, "--host=0.0.0.0", "--port=0") for run in runs])
    url = f"http://{ADDRESS}:{first[2]}/"
    for target in ("", "api/run?run=0", "api/changes", "?token=", "?token=%C3%A9", f"?token={second[4]}"):
        assert status_of(url + target) == 401
    with browser.watched_page(chromium) as page:
        for link in (first, second):  # the second's cookie must not push out the first's
            page.goto(f"http://{ADDRESS}:{link[2]}/{link[3]}")
            expect(page.locator('[data-key="game/n"] canvas')).to_be_visible()
        assert page.url == f"http://{ADDRESS}:{second[2]}/" and page.evaluate("document.cookie") == ""
        page.goto(url)
        expect(page.locator('[data-key="game/n"] canvas')).to_be_visible()


@pytest.mark.parametrize("game", ["openspiel:tic_tac_toe", "tests.viewer.driving:Walk"])
def test_only_whoever_has_the_address_watches_and_plays(launch, chromium, game):
    flags = [f"--host={ADDRESS}", "--port=0", "--no-browser", "--matches=1", "--json"]
    process = launch("watch", "human", "random", f"--game={game}", *flags)
    link = printed(process)
    url = f"http://{ADDRESS}:{link[2]}"
    assert status_of(f"{url}/events") == status_of(f"{url}/move", {"turn": 1, "choice": 0}) == 401
    with browser.watched_page(chromium) as page:
        page.goto(link[0])
        if "tic_tac_toe" in game:
            page.locator(".viewer-moves button").first.click()
            expect(page.locator(".viewer-moves button")).to_have_count(7)  # 9, less one move of each player
        else:
            page.get_by_role("button", name="Play").click()
            expect(page.locator("#link")).to_have_text("No more matches")
    process.send_signal(signal.SIGINT)
    assert link[4] not in process.communicate()[0]


def test_a_page_that_fails_does_not_log_the_token(caplog):
    async def fail(request):
        raise ZeroDivisionError

    with PageServer([web.get("/", fail)], host=ADDRESS) as server:
        assert status_of(server.link) == 500
    assert "cannot answer '/'" in caplog.text and server.link[-20:] not in caplog.text


def test_a_trainers_token_outlasts_its_actor_and_is_in_no_file(launch, tmp_path):
    run, url = tmp_path / "run", f"http://{ADDRESS}:8780/spec"
    trainer = launch("train", "http", "--run", run, "--set=game.host=0.0.0.0", *SMALL_FLAGS)
    token = printed(trainer)[4]
    assert status_of(url, SPEC) == 401
    wait_until(lambda: answer_of(f"{url}?token={token}", SPEC) == 200)
    assert printed(trainer, r"actor 0: waiting for matches on (\S+)")[1] == "http://0.0.0.0:8780"
    (actor,) = children_of(trainer)
    actor.kill()
    assert wait_until(lambda: answer_of(f"{url}?token={token}", SPEC)) == 200
    assert status_of(url, SPEC) == 401
    trainer.send_signal(signal.SIGINT)
    assert token not in "".join(trainer.communicate())
    files = contents(run)
    assert b"waiting for matches" in b"".join(files.values())
    assert not [name for name, data in files.items() if token.encode() in data or b"?token" in data]


def test_the_example_client_sends_the_printed_token(launch, tmp_path):
    flags = ["--set=game.host=0.0.0.0", "--set=single_process=true", "--set=metrics_every_s=0.1", *SMALL_FLAGS]
    env = os.environ | {"SPARRING_HTTP_TOKEN": printed(launch("train", "http", "--run", tmp_path, *flags))[4] or ""}
    command = [sys.executable, ROOT / "examples" / "http_client.py"]
    assert "token is missing" in subprocess.run(command, capture_output=True, text=True, timeout=30).stderr
    with subprocess.Popen(command, env=env) as client:
        try:
            assert wait_until(lambda: steps_of(tmp_path))
        finally:
            client.kill()


def test_serving_the_moba_needs_a_token_unless_anyone_is_allowed(launch):
    serve = ["serve", "random", "--game=moba", f"--host={ADDRESS}", "--port=0"]
    closed, opened = launch(*serve), launch(*serve, "--set=game.allow_anyone=true")
    link, port = printed(closed), printed(opened, r"waiting for matches on http://.*:(\d+)")[1]
    frame = {"not": "a frame"}  # only a caller who is let in gets the 400 for it
    assert [status_of(url, frame) for url in (f"http://{ADDRESS}:{link[2]}/", link[0])] == [401, 400]
    assert status_of(f"http://{ADDRESS}:{port}/", frame) == 400


def test_a_cluster_hands_its_workers_the_token_that_it_printed(capsys):
    assert environment_for({"servers": ["a"]}) == environment_for({"host": "localhost"}) == {}
    (token,) = environment_for({"host": ADDRESS, "port": 9000, "simulator": False}).values()
    assert f"http://{ADDRESS}:9000/?token={token} " in capsys.readouterr().err


@pytest.mark.parametrize("game", ["dota", "starcraft"])
def test_a_simulator_that_has_no_token_listens_beyond_loopback_only_if_told(launch, game):
    command = ["sim", game, f"--host={ADDRESS}", "--port=0"]
    refused = launch(*command)
    assert "add --allow-anyone" in refused.stderr.readline() and refused.wait() == 2
    allowed = launch(*command, "--allow-anyone")
    assert f"listens on {ADDRESS}:" in allowed.stderr.readline()
    sockets = psutil.Process(allowed.pid).net_connections()
    assert {own.laddr.ip.removeprefix("::ffff:") for own in sockets} == {ADDRESS}
