import socket
import tracemalloc
from itertools import islice, takewhile

from sparring.viewer import broadcast as broadcasting
from sparring.viewer.broadcast import Broadcast
from sparring.viewer.routes import live_routes
from sparring.web.server import WebServer
from tests.driving import wait_until
from tests.viewer.driving import listening, next_on


def paying(amount, text=""):
    return {"text": text, "agents": [{"seat": 1, "rewards": {"goal": amount}}]}


def test_a_late_browser_gets_only_this_match_and_a_replaced_frame_counts_once():
    broadcast = Broadcast()
    for match in ("old", "new"):
        broadcast.announce("tally", match)
        broadcast.begin({"game": match})
        for number, frame in ((0, paying(1)), (1, paying(2, "preview")), (1, paying(2, "whole")), (2, {})):
            broadcast.show(number, frame)
    assert list(takewhile(bool, broadcast.events())) == [
        {"session": broadcast.session},
        {"tally": "new"},
        {"header": {"game": "new"}},
        {"frame": {"number": 0, "frame": paying(1), "totals": {1: {"goal": 1}}}},
        {"frame": {"number": 1, "frame": paying(2, "whole"), "totals": {1: {"goal": 3}}}},
        {"frame": {"number": 2, "frame": {}, "totals": {1: {"goal": 3}}}},
    ]
    assert broadcast.listeners == 0


def test_a_slow_browser_misses_frames_but_no_reward(monkeypatch):
    monkeypatch.setattr(broadcasting, "BACKLOG_BYTES", 2500)
    broadcast = Broadcast()
    broadcast.begin({})
    broadcast.show(0, paying(1))
    events = broadcast.events()
    assert list(islice(events, 3))[-1]["frame"]["number"] == 0
    for number in range(1, 10):
        broadcast.show(number, paying(1, "x" * 1000))
    frames = [event["frame"] for event in islice(events, 2)]
    assert [(frame["number"], frame["totals"][1]["goal"]) for frame in frames] == [(8, 9), (9, 10)]


def test_a_browser_that_reads_nothing_stalls_nobody_and_holds_no_memory():
    broadcast = Broadcast()
    broadcast.begin({})
    with WebServer(live_routes(broadcast, "toy")) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as stuck:
            stuck.sendall(b"GET /events HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            wait_until(lambda: broadcast.listeners)
            tracemalloc.start()
            try:
                for number in range(600):  # 60 MB
                    broadcast.show(number, paying(1, f"{number:100000}"))
                assert tracemalloc.get_traced_memory()[1] < 8e6
            finally:
                tracemalloc.stop()
            with listening(server.port) as events:
                assert next_on(events, "frame", lambda news: news["number"] == 599)["totals"] == {"1": {"goal": 600}}
        wait_until(lambda: not broadcast.listeners)
