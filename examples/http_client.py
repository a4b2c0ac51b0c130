"""A game that trains over HTTP: two players take 1 to 3 stones in turn, and whoever takes the last one wins.

Run `sparring train http --minutes 1`, and beside it `python examples/http_client.py [PORT]`.
"""

import json
import os
import random
import sys
import time
import uuid
from http.client import HTTPException
from urllib.request import Request, urlopen

URL = f"http://127.0.0.1:{sys.argv[1] if len(sys.argv) > 1 else 8780}"
HEADERS = {"Authorization": f"Bearer {os.environ.get('SPARRING_HTTP_TOKEN', '')}"}  # for a server that asks for it
STONES = 12


def post(path, body, tries=240):
    """The reply, or None if the server has dropped the match. Trying again is safe, since steps are numbered."""
    for _ in range(tries):
        try:
            with urlopen(Request(URL + path, json.dumps(body).encode(), HEADERS), timeout=60) as reply:
                return json.load(reply)
        except (OSError, HTTPException) as error:  # with no status, nobody answered or the reply was lost
            status = getattr(error, "code", 503)
            if status == 410:
                return None
            if status not in (408, 429, 503):
                sys.exit(error.read().decode())
            time.sleep(0.5)
    sys.exit(f"no server answers at {URL}")


def play():
    match, number = uuid.uuid4().hex, 0  # an id of its own, so that several copies can play at once
    stones, seat = random.randint(1, STONES), random.randrange(2)
    while stones:
        seat, seats = 1 - seat, [None, None]
        seen = [int(count == stones) for count in range(STONES + 1)]
        seats[seat] = {"observation": {"stones": seen}, "legal": {"take": list(range(min(stones, 3)))}}
        scene = "o " * stones  # for replays, and optional
        reply = post("/step", {"match": match, "step": number, "seats": seats, "scene": scene}, tries=10)
        if reply is None:
            return
        stones, number = stones - 1 - reply["actions"][seat]["take"], number + 1
    seats = [{"reward": 1 if player == seat else -1} for player in (0, 1)]
    post("/step", {"match": match, "step": number, "seats": seats, "status": "terminated"}, tries=10)


post("/spec", {"observations": {"stones": STONES + 1}, "actions": {"take": 3}, "teams": [0, 1]})
while True:
    play()
