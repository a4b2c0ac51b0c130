import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote
from urllib.request import urlopen

from sparring.dashboard.run_view import RunView
from tests.dashboard.driving import ask, counted_rows, parts_of, serving, write_league, write_match, write_run
from tests.driving import ROOT


def test_a_slow_read_holds_up_no_other_request(tmp_path, monkeypatch):
    reading, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr(RunView, "parts", lambda *_: reading.set() or may_finish.wait(90))
    with serving(write_run(tmp_path / "run")) as server, ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, server, "/api/run?run=0")
        assert reading.wait(60)
        assert ask(server, "/api/metrics?run=0").status == ask(server, "/").status == 200
        assert not slow.done()
        may_finish.set()
        assert slow.result().text == "true"


def test_no_address_reads_outside_the_run(tmp_path):
    run, outside = write_run(tmp_path / "run"), tmp_path / "outside.replay"
    write_match(run / "replays" / "own.replay")
    write_match(outside)
    (run / "replays" / "link.replay").symlink_to(outside)
    names = ["../../outside.replay", str(outside), "link.replay", "../config.toml", "..\\..\\outside.replay", "a\0"]
    statics = ["../server.py", "../static/base.css", "%2e%2e/server.py", f"/{run}/config.toml", "", "page"]
    with serving(run) as server:
        assert ask(server, "/api/replay?run=0&name=own.replay").status == 200
        assert [replay["name"] for replay in parts_of(server)["replays"]] == ["own.replay"]
        assert {ask(server, f"/api/replay?run=0&name={quote(name)}").status for name in names} == {404}
        assert {ask(server, f"/static/{name}").status for name in statics} == {404}
        assert ask(server, "/config.toml").status == 404
        statuses = [ask(server, f"/api/run?run={index}").status for index in ("1", "-1", "0.5", "nan", "..", "")]
        assert statuses == [404, 404, 404, 400, 400, 400]


def test_no_link_in_the_run_leads_outside_it(tmp_path):
    other = write_run(tmp_path / "other", counted_rows(1, 3), "private = 1", workers=["private"])
    write_league(other, 1, [("v0", "random", 1, 1)], mode="private")
    write_match(other / "replays" / "private.replay")
    run = tmp_path / "run"
    run.mkdir()
    for path in other.iterdir():
        (run / path.name).symlink_to(path)
    with serving(run) as server:
        parts = parts_of(server)
        assert "private" not in json.dumps(parts)
        assert len(parts["problems"]) == 4
        assert json.loads(ask(server, "/api/metrics?run=0").text)["columns"] == {}
        assert ask(server, "/api/replay?run=0&name=private.replay").status == 404


def test_mistakes_get_one_clear_line(cli, tmp_path):
    run = write_run(tmp_path / "run")
    with serving(run) as other:
        assert f"port {other.port} is taken; choose another" in cli("dashboard", run, "--port", other.port, code=2)
    assert "from 0 to 65535" in cli("dashboard", run, "--port", 70_000, code=2)
    assert "not a run folder" in cli("dashboard", run, tmp_path, code=2)
    assert "16 at most" in cli("dashboard", *(write_run(tmp_path / str(n)) for n in range(17)), code=2)


def test_the_command_serves_without_torch_until_it_is_stopped(launch, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    process = launch("dashboard", ROOT / "tests" / "released" / "format-1", "--port", 0, "--json")
    imports = []
    while not (found := re.search(r"http://127\.0\.0\.1:\d+/", line := process.stderr.readline())):
        assert line, imports
        imports.append(line.rpartition("|")[2].strip())
    with urlopen(f"{found.group()}api/run?run=0") as response:
        assert json.load(response)["status"]["value"]["steps"] > 0
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)) == (0, {"url": found.group()})
    assert "numpy" in imports
    assert "torch" not in imports
    assert "torch" not in err
