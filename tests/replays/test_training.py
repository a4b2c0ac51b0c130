import itertools
from functools import partial

import numpy as np
import pytest

import sparring
from sparring.core.report import Report
from sparring.models.policy import ValueMeaning, as_arrays
from sparring.players.loading import load_player
from sparring.replays.file import ReplayStore, read_replay
from sparring.rollout import run_capture
from sparring.rollout.actor import Actor
from sparring.rollout.run_capture import RunCapture
from sparring.transport.experience_queue import LOCAL, ExperienceQueue
from sparring.transport.wire import ReportRules, encode_report
from tests.capturing import RACE, Race
from tests.driving import SMALL, configure, new_agent, plan_of, same_weights, train_inline
from tests.replay_files import list_replays


class Studio:
    """An actor whose time moves by `poll_s` a poll, and for which each call to the camera takes a millisecond."""

    def __init__(self, folder, poll_s=0.01, **race):
        config, spec = configure(RACE)
        self.folder, self.poll_s, self.now, self.game = folder, poll_s, 0.0, Race(2, **race)
        self.work = (ticks / 1000 for ticks in itertools.count())
        clocks = {"clock": lambda: self.now, "work_clock": lambda: next(self.work)}
        observer = partial(RunCapture, store=ReplayStore(folder, 1000, 10**9), game="race", actors=1, **clocks)
        self.actor = Actor(
            self.game, 2, config, None, np.random.default_rng(0), session="s", actors=1, make_capture=observer
        )
        self.actor.set_plan(plan_of(spec))
        self.policy, self.version = new_agent(config, spec).policies["default"], 0
        self.policy.value.weight.data.zero_()
        self.update()

    def update(self, *, critic=True):
        """The critic of version n values every position at n."""
        self.version += 1
        self.policy.value_mean.fill_(self.version)
        self.actor.set_weights("latest/default", self.version, as_arrays(self.policy.acting_state()))
        if critic:
            weights = as_arrays(self.policy.critic_state())
            self.actor.set_critic("latest/default", self.version, weights, ValueMeaning(kind="state"), self.version)

    def play(self, polls):
        for _ in range(polls):
            self.actor.step()
            self.now += self.poll_s
            self.update(critic=self.actor.report().wants_critics)

    def frames(self):
        return [entry["frames"] for entry in list_replays(self.folder)]


def test_a_value_is_that_of_the_version_which_acted_or_none(tmp_path):
    studio = Studio(tmp_path)
    for critic in (True, False, True, True, True):
        studio.actor.step()
        studio.update(critic=critic)
    (file,) = tmp_path.iterdir()
    assert [frame["agents"][0].get("value") for frame in read_replay(file).frames[:4]] == [1, 2, None, 4]


def test_between_replays_nothing_is_captured_and_no_critic_is_wanted(tmp_path):
    studio = Studio(tmp_path)
    studio.play(5)
    calls = next(studio.work)
    studio.play(50)
    assert next(studio.work) == pytest.approx(calls + 0.001)
    assert (studio.actor.report().wants_critics, studio.game.captured, studio.frames()) == (False, set(), [5])
    studio.now += run_capture.MIN_GAP_S
    studio.play(10)
    assert [entry["steps"] for entry in list_replays(tmp_path)] == [1, 61]  # a match starts every 5 polls


def test_filming_keeps_to_its_share_of_the_time_and_replays_grow_to_whole_matches(tmp_path, monkeypatch):
    monkeypatch.setattr(run_capture, "FIRST_CREDIT_S", 0.02)
    monkeypatch.setattr(run_capture, "MIN_FRAMES", 5)
    studio = Studio(tmp_path, poll_s=0.1, length=50)
    studio.play(1000)
    assert next(studio.work) / 2 <= 0.02 + 0.004 * studio.now  # the clock is read twice a call
    assert studio.frames()[0] < studio.frames()[1] < studio.frames()[-1] == 51


def test_the_first_replay_is_short_and_one_that_the_run_ends_in_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(run_capture, "FIRST_FRAMES", 8)
    studio = Studio(tmp_path, poll_s=1, length=30)
    studio.play(2 * 31 + 12)
    studio.actor.close()
    assert studio.frames() == [8, 12]
    assert [bool(entry["outcome"]) for entry in list_replays(tmp_path)] == [True, False]  # a cut one has its result


@pytest.mark.parametrize(("fault", "reason"), [("crash", "out of ink"), ("nan", "disc.x"), ("disk", "exists")])
def test_a_failure_is_logged_three_times_and_play_goes_on(tmp_path, caplog, fault, reason):
    if fault == "disk":
        (tmp_path / "replays").write_bytes(b"in the way")
    studio = Studio(tmp_path / "replays", poll_s=1, fault=fault)
    studio.play(100)
    assert [reason in message for message in caplog.messages] == [True] * 3
    assert "no more will be captured" in caplog.messages[-1]
    assert (studio.frames(), studio.game.captured, studio.actor.report().wants_critics) == ([], set(), False)


def test_only_a_local_actor_can_ask_for_critics():
    queue = ExperienceQueue(ReportRules("s", Race.spec, {}, 0, 8), {"latest/default": 0}, 100, 1)
    answers = []
    for sender, wish in [("stranger", True), (LOCAL, True), (LOCAL, None), (LOCAL, False)]:
        queue.deliver(sender, encode_report(Report("s", wants_critics=wish)))
        answers.append(queue.wants_critics)
    assert answers == [False, True, True, False]


@pytest.mark.parametrize(("algorithm", "kind"), [("ppo", "state"), ("dqn", "best_action"), ("mappo", "state")])
def test_a_seeded_run_is_the_same_with_and_without_filming(tmp_path, monkeypatch, algorithm, kind):
    monkeypatch.setattr(run_capture, "MIN_GAP_S", 0)
    monkeypatch.setattr(run_capture, "SHARE", 1)
    settings = {"algorithm": algorithm, "policy.memory": 8 * (algorithm == "ppo"), "league.evaluation": 0}
    runs = [train_inline(RACE, tmp_path / str(keep), 2500, settings | {"replays.keep": keep}).run for keep in (3, 0)]
    assert same_weights(*(load_player(str(run)).agent for run in runs))
    assert not (tmp_path / "0" / "replays").exists()
    first, _, last = list_replays(tmp_path / "3" / "replays")
    assert first["steps"] == 0
    assert last["steps"] > 1000
    agents = read_replay(tmp_path / "3" / "replays" / last["name"]).frames[0]["agents"]
    assert any("value" in agent for agent in agents)
    assert load_player(f"{runs[1]}@1").agent.policies["default"].value_meaning.kind == kind


def test_an_actor_process_films_with_the_critic_and_the_runs_reward_weights_stay_in_a_match(tmp_path):
    settings = SMALL | {"actors": 1, "league.evaluation": 0, "rewards.ground": 3, "game.args.length": 10**6}
    sparring.train(RACE, run=tmp_path / "run", steps=1000, settings=settings, quiet=True)
    (file,) = (tmp_path / "run" / "replays").iterdir()
    values = [any("value" in agent for agent in frame["agents"]) for frame in read_replay(file).frames]
    assert all(values)
    assert len(values) > 32  # it spans updates
    sparring.match("walker", tmp_path / "run", matches=2, replays=tmp_path, settings={"game.args.length": 1})
    walkers = [read_replay(tmp_path / f"match-000{n}.replay").frames[1]["agents"][0] for n in (1, 2)]
    assert {"seat": 0, "rewards": {"ground": 3}} in walkers


@pytest.mark.parametrize("settings", [{"single_process": True}, {"actors": 2}], ids=["inline", "actors"])
def test_a_run_ends_with_a_whole_match_of_its_last_version(tmp_path, settings):
    settings = SMALL | settings | {"game.args.length": 400, "league.validation_matches": 1}
    run = sparring.train(RACE, run=tmp_path / "run", steps=300, settings=settings, quiet=True)
    last = list_replays(tmp_path / "run" / "replays")[-1]
    newest = max(path.stem for path in (tmp_path / "run" / "league").glob("v*"))
    assert (last["steps"], last["frames"], bool(last["outcome"])) == (run.steps, 401, True)
    assert not run.training and newest in [seat["player"] for seat in last["seats"]]
