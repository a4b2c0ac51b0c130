import time

import pytest

from sparring.core import stopwatch
from sparring.core.stopwatch import Part, Stopwatch
from sparring.workers.profile import ACTORS, TRAINER, Profile, Sample
from tests.driving import SMALL_FLAGS
from tests.toys import Doors


class SlowDoors(Doors):
    def step(self, actions):
        time.sleep(0.003)  # the profile counts wall time, so load elsewhere cannot outweigh this
        return super().step(actions)


def test_each_moment_counts_once_for_the_innermost_part(monkeypatch):
    moments = iter([0, 1, 4, 6, 10, 20])
    monkeypatch.setattr(stopwatch, "time", type("Clocks", (), {"perf_counter": moments.__next__, "process_time": int}))
    watch = Stopwatch()
    with watch.timing(Part.ACTING):
        with watch.timing(Part.GAME):
            pass
        assert watch.take() == {"acting": (1 + 2, 0), "game": (3, 0)}
    assert watch.take() == {"acting": (4, 0)}


def test_the_metrics_are_cores_and_the_advice_is_for_the_side_that_waits_less():
    profile = Profile(4, by_function=True)
    profile.add(ACTORS, Sample(parts={"game": (6, 3), "policy": (2, 2), "waiting": (12, 0)}))
    profile.add(TRAINER, Sample(parts={"learning": (9, 9), "waiting": (1, 1)}, functions={"mm": 8}))
    busy = {"time/game": 0.3, "time/policy": 0.2, "time/learning": 0.9, "time/reports": 0.1, "time/unused": 2.5}
    assert {name: cores for name, cores in profile.take_metrics(10).items() if cores} == pytest.approx(busy)
    lines = [" ".join(line.split()) for line in profile.report(1_000_000).splitlines()]
    assert {"game 30% 3.0", "learning 90% 9.0", "80% mm"} <= set(lines)
    assert lines[-1].startswith("Learning takes most")


@pytest.mark.parametrize("where", ["actors=1", "single_process=true"])
def test_the_profile_finds_a_slow_game(tmp_path, cli, where):
    cli("train", f"{__name__}:SlowDoors", "--run", tmp_path, "--steps=800", "--profile", "--set", where, *SMALL_FLAGS)
    text = (tmp_path / "logs" / "profile.txt").read_text(encoding="utf-8")
    assert "The game takes most" in text
    assert text.partition("Functions that took")[2].splitlines()[1].endswith("time.sleep")
