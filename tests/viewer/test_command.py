"""`sparring watch`, as far as no browser is needed."""

import json
import shutil
import threading
from contextlib import closing
from itertools import takewhile
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import urlopen

import av
import pytest

from sparring.games.common.recordings import Recording
from sparring.models.agent import Extras
from sparring.storage.checkpoints import save_checkpoint
from sparring.storage.folder import RunFolder
from sparring.viewer import human_player, playback
from sparring.viewer.human_player import InputQueue
from sparring.viewer.playback import Playback
from tests.driving import DOORS, configure, fixed_agent, train_inline, wait_until
from tests.viewer.driving import WALK, capture, listening, live_matches, next_on, post, watching

WALKERS = ("scripted", "random", "--game", WALK)


def players_of(header):
    return [seat["player"] for seat in header["seats"]]


def test_matches_play_with_nobody_watching_and_are_counted(cli, monkeypatch):
    monkeypatch.setattr(playback, "RESULT_S", 0)
    walk = "--set=game.args={frames=30, frame_s=0}"
    result = cli("watch", *WALKERS, walk, "--matches=3", "--port=0", "--no-browser", "--json")
    assert [result[key] for key in ("first", "second", "wins", "draws", "losses")] == ["scripted", "random", 3, 0, 0]


def test_frames_come_at_the_games_pace_and_a_delay_is_not_rushed(monkeypatch):
    clock, shown = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(playback, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def show(number, frame):
        shown.append(round(clock.now - 100, 6))
        clock.now += {1: 0.1, 2: 60}.get(number, 0)

    with live_matches("scripted", "random", WALK, {"game.args.frame_s": 0.5}) as matches:
        matches.stop.wait = lambda seconds: setattr(clock, "now", clock.now + seconds)
        Playback(matches, SimpleNamespace(begin_match=len, publish=lambda *_: None, publish_frame=show)).run(1)
    assert shown == [0, 0.5, 1, 61, 61.5, 62]


def test_a_runs_newest_checkpoint_takes_over_between_matches_and_sides_alternate(tmp_path):
    run = RunFolder(tmp_path / "walker")
    train_inline(WALK, run.path, 300)
    config, spec = configure(WALK, {"policy.layers": [32]})

    def save(action, steps):
        save_checkpoint(run, fixed_agent(config, spec, action).to_bytes(Extras({"steps": steps}, {})), keep=3)

    def places_after(match):
        return [shape["x"] for shape in list(match.frames)[-1]["shapes"]]

    save(0, 1234)
    with live_matches(run.path, "scripted") as matches, closing(matches.play(3)) as played:
        first = next(played)
        assert players_of(first.live.header) == ["walker (1,234 steps)", "scripted"]
        save(1, 2_500_000)
        assert places_after(first) == [0, 5]
        second = next(played)
        assert players_of(second.live.header) == ["scripted", "walker (2.5M steps)"]
        assert places_after(second) == [5, 5]
        (run.checkpoints / "00009999.safetensors").write_bytes(b"cut off")
        assert places_after(next(played)) == [5, 5]
        assert (matches.results.wins, matches.results.draws, matches.results.losses) == (0, 2, 1)


def test_names_show_only_as_much_of_a_path_as_tells_them_apart(doors_run, tmp_path):
    for name in ("a", "b"):
        shutil.copytree(doors_run, tmp_path / name / "run")
    for second, names in (("b/run", ("a/run", "b/run")), ("a/run@0", ("run", "run@0")), ("a/run/", ("run", "run"))):
        with live_matches(tmp_path / "a/run", f"{tmp_path}/{second}") as matches:
            assert (matches.results.first, matches.results.second) == names


@pytest.mark.parametrize(("name", "limit", "seconds"), [("a.mp4", "--seconds=3", 3), ("a.gif", "--seconds=0.5", 0.5)])
def test_a_video_lasts_as_long_as_asked(cli, tmp_path, name, limit, seconds):
    result = cli(
        "watch", *WALKERS, "--set=game.args.frame_s=0.2", "--out", tmp_path / name, limit, "--width=320", "--json"
    )
    with av.open(tmp_path / name) as video:
        assert video.streams.video[0].width == 320
        assert video.duration / 1e6 == pytest.approx(seconds, abs=0.1) == result["seconds"]
    assert "exists already" in cli("watch", *WALKERS, "--out", tmp_path / name, code=2)


def test_a_replay_file_becomes_a_video_or_a_page(cli, tmp_path):
    path = capture(
        tmp_path / "é b.replay", "scripted", "random", game=WALK, settings={"game.args.frame_s": 0.2}, frames=9
    )
    assert "seconds of video" in cli("watch", path, "--out", tmp_path / "a.mp4", "--width=320")
    with av.open(tmp_path / "a.mp4") as video:
        assert len({frame.to_ndarray().tobytes() for frame in video.decode()}) > 5
    with watching(path) as watch, urlopen(f"{watch.url}replay") as reply:
        assert [frame["shapes"][0]["x"] for frame in json.load(reply)["frames"]] == [0, 1, 2, 3, 4, 5]


def test_illegal_and_stale_moves_are_refused():
    with watching("random", "human", "--game=openspiel:tic_tac_toe") as watch, listening(watch.port) as events:
        question = next_on(events, "question")
        turn, legal = question["turn"], [choice for choice, _ in question["moves"]]
        (occupied,) = set(range(9)) - set(legal)
        for choice in (occupied, 9, -1):
            assert post(watch.port, "/move", {"turn": turn, "choice": choice}) == (400, f"{choice} is not a legal move")
        for body in ([], {"turn": turn}, {"turn": turn, "choice": True}, {"turn": "1", "choice": legal[0]}):
            assert post(watch.port, "/move", body)[0] == 400
        assert post(watch.port, "/move", {"turn": turn, "choice": legal[0]}) == (200, None)
        left = [choice for choice, _ in next_on(events, "question")["moves"]]
        assert len(left) == 6 and legal[0] not in left
        assert post(watch.port, "/move", {"turn": turn, "choice": left[0]}) == (400, "that turn is over")


def test_a_person_is_sent_neither_the_bots_card_nor_its_policy_info(tmp_path):
    bot = tmp_path / "bot.safetensors"
    bot.write_bytes(fixed_agent(*configure("openspiel:kuhn_poker"), 1).to_bytes())  # it always bets
    with watching(bot, "human", "--matches=1") as watch, listening(watch.port) as events:
        header = next_on(events, "header")
        frames = [data["frame"] for topic, data in takewhile(lambda event: event[0] != "question", events)]
        post(watch.port, "/move", {"turn": 1, "choice": 1})
        frames += [data["frame"] for topic, data in events if topic == "frame"]
    assert header["seed"] is None
    assert {agent["seat"] for frame in frames for agent in frame["agents"]} == {1}
    *playing, showdown = (
        [shape["text"] for shape in frame["shapes"] if shape.get("size", 0) == 0.525] for frame in frames
    )
    assert all(cards == ["?", showdown[1]] for cards in playing) and len({*showdown} & {*"JQK"}) == 2


def test_a_person_is_not_shown_how_often_the_bot_has_tried_a_taken_square():
    moves, frames = iter(range(9)), {}
    game = "--game=openspiel:phantom_ttt", "--seed=3"
    with watching("human", "random", *game, "--matches=1") as watch, listening(watch.port) as events:
        for topic, data in events:
            if topic == "question" and data:
                post(watch.port, "/move", {"turn": data["turn"], "choice": next(moves)})
            elif topic == "frame":
                frames[data["number"]] = data["frame"]
    assert sorted(frames) == list(range(len(frames))) and len(frames) > 4
    assert all(frames[number] != frames[number + 1] for number in range(len(frames) - 1))


def test_a_person_is_sent_only_their_own_picture():
    game = "--game=tests.viewer.driving:FirstPerson"
    with watching("scripted", "human", game, "--matches=1") as watch, listening(watch.port) as events:
        next_on(events, "header")
        post(watch.port, "/keys", {"playing": True, "held": ["KeyD"]})
        frame = next_on(events, "frame", lambda data: data["number"] > 0)["frame"]
    assert [part["seat"] for part in (*frame["pictures"], *frame["agents"])] == [1, 1]


def test_in_a_team_the_person_has_one_seat_and_an_unfinished_match_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(human_player, "SILENCE_S", 1000)
    team_game, path = "--set=game.args={teams=[0,0,1,1], frames=50}", tmp_path / "me.safetensors"
    with watching("human", "scripted", "--game", WALK, team_game, "--record", path) as watch:
        with listening(watch.port) as events:
            assert players_of(next_on(events, "header")) == ["you", "scripted", "scripted", "scripted"]
            assert post(watch.port, "/keys", {"playing": True, "held": "KeyD"})[0] == 400
            post(watch.port, "/keys", {"playing": True, "held": ["KeyZ", 7, []]})
            post(watch.port, "/move", {"turn": next_on(events, "question")["turn"], "choice": 0})  # another match
            assert players_of(next_on(events, "header")) == ["scripted", "scripted", "you", "scripted"]
            assert Recording.read(path).steps == 50
            next_on(events, "frame", lambda data: data["number"] == 3)
        result = watch.interrupt()
    batches = Recording.read(path).batches
    assert result["losses"] >= 1 and result["steps"] >= 53
    assert list(batches) == [("default", 0), ("default", 2)]
    assert not any(trajectories.actions["action"].any() for trajectories in batches.values())


def test_among_three_teams_a_person_has_one_and_the_other_player_two(monkeypatch):
    monkeypatch.setattr(human_player, "SILENCE_S", 1000)
    three = "--set=game.args.teams=[0,1,2]"
    with watching("scripted", "human", "--game", WALK, three, "--matches=1") as watch, listening(watch.port) as events:
        assert players_of(next_on(events, "header")) == ["scripted", "you", "scripted"]
        post(watch.port, "/keys", {"playing": True, "held": []})
        assert next_on(events, "results", lambda results: results["matches"])["wins"] == 1


def test_a_tap_between_two_readings_counts_once_and_silence_is_absence(monkeypatch):
    stop, clock = threading.Event(), SimpleNamespace(now=0)
    monkeypatch.setattr(human_player, "time", SimpleNamespace(monotonic=lambda: clock.now))
    inputs = InputQueue(stop)
    for held in (["KeyW"], ["KeyW", "Space"], ["KeyW"]):
        inputs.set_keys(held, playing=True)
    assert [inputs.read_keys(), inputs.read_keys()] == [{"KeyW", "Space"}, {"KeyW"}]
    clock.now += human_player.SILENCE_S
    threading.Timer(0.2, inputs.set_keys, [["KeyA"], True]).start()
    assert inputs.read_keys() == {"KeyA"}


@pytest.mark.parametrize(("display", "flags", "opens"), [(":9", [], 1), (":9", ["--no-browser"], 0), ("", [], 0)])
def test_the_browser_opens_unless_told_not_to_or_there_is_no_display(cli, monkeypatch, display, flags, opens):
    headers = []

    def browse(url):
        with listening(urlsplit(url).port) as events:
            headers.extend(data for topic, data in events if topic == "header")

    monkeypatch.setattr("webbrowser.open", browse)
    monkeypatch.setattr("sparring.viewer.watch.BROWSER_START_S", 90)
    monkeypatch.setattr("sparring.viewer.watch.BROWSER_FINISH_S", 90)
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    cli("watch", *WALKERS, "--matches=1", "--port=0", *flags)
    wait_until(lambda: len(headers) == opens)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["random"], "give two players"),
        (["lost.replay"], "there is no replay lost.replay"),
        (["a.replay", "--seed=0"], "--seed is for two players"),
        (["a.replay", "--set=seed=1"], "--set is for two players"),
        (["human", "human", "--game", WALK], "only one of the two players can be human"),
        (["human", "random"], "name it with --game"),
        (["human", "random", "--out=a.mp4"], "--out serves no page for human"),
        (["human", "random", "--record=pyproject.toml"], "exists already; choose another --record, or add --force"),
        (["human", "random", "--record=no/folder/a"], "there is no folder"),
        ([*WALKERS, "--record=a"], "use `sparring record`"),
        ([*WALKERS, "--seconds=1"], "--seconds is for a video"),
        ([*WALKERS, "--out=a.avi"], ".mp4"),
        ([*WALKERS, "--out=a.gif", "--seconds=nan"], "must be above 0"),
        ([*WALKERS, "--matches=0"], "must be above 0"),
        ([*WALKERS, "--port=70000"], "from 0 to 65535"),
        (["human", "random", "--game", DOORS], "cannot be played by hand: it draws no scene"),
        (["human", "random", "--game=tests.viewer.driving:Keyless"], "it runs in real time, and maps no keys"),
        (["human", "random", "--game=tests.viewer.driving:Secretive"], "draws no scene for one seat alone"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    assert message in cli("watch", *arguments, "--no-browser", code=2)
