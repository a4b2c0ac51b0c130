"""Runs written by hand, and a dashboard on them."""

import http.client
import json
from contextlib import closing, contextmanager
from urllib.parse import urlencode

from sparring.core.report import Result
from sparring.dashboard.routes import Dashboard
from sparring.league.store import Kind, LeagueStore
from sparring.web.pages import PageServer
from tests.replay_files import write_replay


def write_run(path, rows=(), config="", workers=()):
    path.mkdir(parents=True)
    (path / "config.toml").write_text(f'format = 1\n{config}\n[game]\nname = "made"\n', encoding="utf-8")
    add_rows(path, rows)
    metrics = {"steps": 10, "steps_per_s": 1, "lag": 0, "rejected": 0, "last_seen": 0}
    status = {"workers": [metrics | {"name": name, "last_error": name} for name in workers]}
    (path / "status.json").write_text(json.dumps(status), encoding="utf-8")
    return path


def add_rows(run, rows):
    with (run / "metrics.jsonl").open("a", encoding="utf-8") as file:
        file.writelines(json.dumps({"format": 1} | row) + "\n" for row in rows)


def counted_rows(start, stop):
    """Row n has 100 n steps, 2 n seconds, and n as its metric."""
    return [{"steps": 100 * n, "seconds": 2 * n, "game/n": n} for n in range(start, stop)]


def write_league(run, versions, records, mode="duel"):
    """Version n is from step 100 n. Each record is (first, second, wins, losses), and sides alternate."""
    with closing(LeagueStore.open(run / "league.sqlite")) as store:
        store.create_tables()
        store.add_player("random", Kind.BUILT_IN, 0)
        for number in range(versions):
            store.add_player(f"v{number}", Kind.SNAPSHOT, 100 * number)
        store.add_results(
            Result(f"{mode} {first} {second} {n}", mode, first, second, n % 2, float(n < wins))
            for first, second, wins, losses in records
            for n in range(wins + losses)
        )


def write_match(path, player="v1"):
    stage = {"bounds": None, "background": "#000000", "backdrop": [], "rewards": []}
    sides = {"teams": [{"name": player, "colour": "#3b82f6"}], "seats": [{"team": 0, "player": player}]}
    header = {"format": 1, "game": "made", "mode": "duel", "seed": 0, "created": 0, "steps": 200, "rated": True}
    path.parent.mkdir(exist_ok=True)
    write_replay(path, header | stage | sides, [{"text": "the opening move"}])


@contextmanager
def serving(*runs):
    with PageServer(Dashboard([str(run) for run in runs]).routes()) as server:
        yield server


def ask(server, target, method="GET", body=None, **headers):
    """The target is sent as it is, with no tidying of dots or slashes."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, target, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def get(server, path, **query):
    response = ask(server, f"{path}?{urlencode({'run': 0} | query)}")
    assert response.status == 200, response.text
    return json.loads(response.text)


def parts_of(server, run=0):
    return {name: part["value"] for name, part in get(server, "/api/run", run=run).items()}
