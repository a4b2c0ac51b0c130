"""Real headless Chromium. A test fails on any console error, and on any request that would leave loopback."""

import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

LOOPBACK = ("127.0.0.1", "localhost", "::1")
LAPTOP = {"viewport": {"width": 1366, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 844}, "device_scale_factor": 2, "is_mobile": True, "has_touch": True}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # No other name or address resolves, so a stray request is seen without being sent.
    "--host-resolver-rules=MAP * ~NOTFOUND, " + ", ".join(f"EXCLUDE {host}" for host in LOOPBACK),
]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def started_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, **options):
    """A tab in a fresh profile. A test that expects a console error checks `page.problems`, and then clears it."""
    context = browser.new_context(**(LAPTOP | options))
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.problems = problems = []

    def check_address(url):
        if urlsplit(url).scheme not in ("data", "blob", "about") and urlsplit(url).hostname not in LOOPBACK:
            problems.append(f"a request left loopback: {url}")

    context.on("request", lambda request: check_address(request.url))
    page.on("websocket", lambda socket: check_address(socket.url))
    page.on("console", lambda said: said.type == "error" and problems.append(f"{said.text} ({said.location['url']})"))
    page.on("pageerror", lambda error: problems.append(f"uncaught: {error.stack or error}"))
    try:
        yield page
        page.evaluate("0")  # waits for the events that are on their way
    finally:
        context.close()
    assert not problems, problems


class _BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<title>another site</title>")

    def log_message(self, *_):
        pass


@contextmanager
def other_site():
    """The URL of a blank page on another port of loopback, with no security headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _BlankPage) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def browser():
    """For a module and not the session: Playwright holds this thread's event loop, which other tests need."""
    from tests.conftest import require

    require(find_chromium(), "Chromium on PATH")
    with started_chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Name it after the server's fixture, so that the tab closes first and sees no refused connection."""
    with watched_page(browser) as opened:
        yield opened
