"""A game that trains over HTTP: two players take 1 to 3 stones in turn, and whoever takes the last one wins.

Run `sparring train http --minutes 1`, and beside it `python examples/http_client.py [PORT]`.
"""

import json
import random
import sys
import time
import uuid
from urllib.request import urlopen

URL = f"http://127.0.0.1:{sys.argv[1] if len(sys.argv) > 1 else 8780}"
STONES = 12


def post(path, body, tries=240):
    for _ in range(tries):
        try:
            with urlopen(URL + path, json.dumps(body).encode()) as reply:
                return json.load(reply)
        except OSError as error:  # the trainer is starting or has stopped, unless it has refused the request
            if getattr(error, "code", 503) not in (429, 503):
                sys.exit(error.read().decode())
            time.sleep(0.5)
    sys.exit(f"nobody answers at {URL}")


post("/spec", {"observations": {"stones": STONES + 1}, "actions": {"take": 3}, "teams": [0, 1]})
while True:
    match = uuid.uuid4().hex  # so that several copies can play at once
    stones, seat = random.randint(1, STONES), random.randrange(2)
    while stones:
        seat, seats = 1 - seat, [None, None]
        seen = [int(count == stones) for count in range(STONES + 1)]
        seats[seat] = {"observation": {"stones": seen}, "legal": {"take": list(range(min(stones, 3)))}}
        step = {"match": match, "seats": seats, "scene": "o " * stones}  # the scene is for replays, and optional
        stones -= 1 + post("/step", step, tries=10)["actions"][seat]["take"]
    seats = [{"reward": 1 if player == seat else -1} for player in (0, 1)]
    post("/step", {"match": match, "seats": seats, "status": "terminated"}, tries=10)
