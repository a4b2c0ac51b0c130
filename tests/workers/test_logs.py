"""Logs keep their newest lines, and do not grow without end."""

import logging
import re

import pytest

import sparring
from sparring.workers import logs
from sparring.workers.logs import LogFile, logging_to
from tests.driving import DOORS, SMALL


def test_the_trainers_log_stays_short_even_in_a_folder_that_has_moved(tmp_path):
    (first := tmp_path / "first").mkdir()
    with logging_to(LogFile(first / "trainer.log")):
        moved = first.rename(tmp_path / "moved")
        for number in range(100):
            logging.getLogger("sparring.test").info("%s line %d", "x" * 100_000, number)
    text = (moved / "trainer.log").read_text()
    note, *lines = text.splitlines()
    assert 1_900_000 < len(text) <= 4_000_000 and "removed" in note
    assert [int(line.rpartition(" ")[2]) for line in lines] == list(range(100 - len(lines), 100))


def test_the_log_of_an_actor_that_lives_on_stays_short_and_names_its_device(tmp_path, monkeypatch):
    settings = SMALL | {"actors": 1, "acting.gpu": True, "league.evaluation": 0}
    run = sparring.train(DOORS, run=tmp_path, steps=1, settings=settings, quiet=True)
    log = tmp_path / "logs" / "actor-0.log"
    assert "actor 0 runs on" in log.read_text()
    monkeypatch.setattr(logs, "LARGEST_LOG_BYTES", 10_000)
    sparring.resume(run, steps=20_000, settings={"game.args.fault": "chatty"}, quiet=True)
    text = log.read_text()
    assert "creak" in text and len(text) < 40_000  # 10,000 matches print 60,000 bytes


@pytest.mark.parametrize(("level", "levels"), [("debug", {"DEBUG", "INFO"}), ("info", {"INFO"}), ("warning", set())])
def test_a_setting_chooses_how_much_is_logged(tmp_path, level, levels):
    settings = SMALL | {"actors": 1, "acting.gpu": True, "league.evaluation": 0, "log_level": level}
    sparring.train(DOORS, run=tmp_path, steps=1, settings=settings, quiet=True)
    for log in ("trainer.log", "actor-0.log"):
        assert set(re.findall("DEBUG|INFO", (tmp_path / "logs" / log).read_text())) == levels
