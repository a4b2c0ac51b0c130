import asyncio
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

from sparring.viewer import broadcast as broadcasting
from sparring.viewer.broadcast import Broadcast
from sparring.viewer.routes import live_routes
from sparring.web.pages import PageServer
from tests.driving import wait_until
from tests.servers import UPGRADE
from tests.viewer.driving import listening, next_on


def paying(amount, text=""):
    return {"text": text, "agents": [{"seat": 1, "rewards": {"goal": amount}}]}


async def take(events, count):
    return [await anext(events) for _ in range(count)]


def run(coroutine):
    """On another thread, because Playwright may hold this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(coroutine, 60)).result()


def test_a_late_browser_gets_only_this_match_and_a_replaced_frame_counts_once():
    broadcast = Broadcast()
    for match in ("old", "new"):
        broadcast.publish("results", match)
        broadcast.begin_match({"game": match})
        for number, frame in ((0, paying(1)), (1, paying(2, "preview")), (1, paying(2, "whole")), (2, {})):
            broadcast.publish_frame(number, frame)
    broadcast.end(0)
    assert run(take(broadcast.events(), 7)) == [
        {"session": broadcast.session},
        {"results": "new"},
        {"header": {"game": "new"}},
        {"frame": {"number": 0, "frame": paying(1), "totals": {1: {"goal": 1}}}},
        {"frame": {"number": 1, "frame": paying(2, "whole"), "totals": {1: {"goal": 3}}}},
        {"frame": {"number": 2, "frame": {}, "totals": {1: {"goal": 3}}}},
        {"over": True},
    ]
    assert not broadcast.listeners


def test_a_slow_browser_misses_frames_but_no_reward(monkeypatch):
    monkeypatch.setattr(broadcasting, "BACKLOG_BYTES", 2500)
    broadcast = Broadcast()
    broadcast.begin_match({})
    broadcast.publish_frame(0, paying(1))

    async def fall_behind():
        async with aclosing(broadcast.events()) as events:
            assert (await take(events, 3))[-1]["frame"]["number"] == 0
            for number in range(1, 10):
                broadcast.publish_frame(number, paying(1, "x" * 1000))
            return await take(events, 2)

    frames = [event["frame"] for event in run(fall_behind())]
    assert [(frame["number"], frame["totals"][1]["goal"]) for frame in frames] == [(8, 9), (9, 10)]


def test_a_browser_that_reads_nothing_stalls_nobody_and_holds_no_memory():
    broadcast = Broadcast()
    broadcast.begin_match({})
    with PageServer(live_routes(broadcast, "toy")) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as stuck:
            stuck.sendall(b"GET /events HTTP/1.1\r\nHost: 127.0.0.1\r\n" + UPGRADE)
            wait_until(lambda: broadcast.listeners)
            tracemalloc.start()
            try:
                for number in range(600):  # 60 MB
                    broadcast.publish_frame(number, paying(1, f"{number:100000}"))
                assert tracemalloc.get_traced_memory()[1] < 8e6
            finally:
                tracemalloc.stop()
            with listening(server.port) as events:
                assert next_on(events, "frame", lambda data: data["number"] == 599)["totals"] == {"1": {"goal": 600}}
        wait_until(lambda: not broadcast.listeners)
