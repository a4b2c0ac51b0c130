"""Files and messages of an earlier release, beside those of `test_released.py`."""

import shutil

import pytest

from sparring.config.loading import game_source, merge, resolve_config
from sparring.league.plan import Plan
from sparring.players.loading import load_player
from sparring.transport.remote.access import Contributors
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.protocol import PROTOCOL, RunDescription
from sparring.transport.wire import ReportRules, decode_report, parse
from sparring.workers.worker import accept
from tests.driving import DOORS, ROOT, train_inline

RELEASED = ROOT / "tests" / "released"


@pytest.mark.parametrize("game", ["rocket", "doom", "dota", "starcraft", "moba"])
def test_a_games_stored_config_still_means_the_same_and_its_policy_fits(game):
    stored = game_source(str(RELEASED / "games-1" / f"{game}.toml"))
    config, spec = resolve_config(stored)
    assert merge(config.game, stored["game"]) == config.game
    agent = load_player(str(RELEASED / "games-1" / f"{game}.safetensors")).agent
    agent.require_fit(spec, game)
    assert agent.spec.modes == spec.modes and agent.spec.rewards.keys() <= spec.rewards.keys()


def test_a_released_bot_starts_a_run_of_todays_preset_with_its_own_view(tmp_path):
    settings = {"acting.matches": 8, "policy.layers": [2]}
    train_inline("rocket", tmp_path, 1, settings, init=RELEASED / "games-1" / "rocket.safetensors")
    game = game_source(str(tmp_path / "config.toml"))["game"]
    assert (game["observation"], game["mirror_view"], game["mask_actions"]) == ("relative", False, False)


def test_contributors_of_format_1_can_still_log_in(server, tmp_path, cli):
    """The password is made up, and the file holds its SHA-256."""
    (tmp_path / "config.toml").touch()
    path = shutil.copy(RELEASED / "contributors-1.json", tmp_path / "contributors.json")
    assert cli("contributor", "list", tmp_path, "--json") == {"contributors": ["ana"]}
    Contributors.read(path).apply(Connection(server.url()))
    assert Connection(server.url(login=f"sparring-0-ana:{'0' * 48}@")).redis.ping()
    assert server.client().acl_users() == ["default", "sparring-0-ana"]


def test_messages_of_protocol_3_are_understood_for_as_long_as_that_is_the_protocol():
    messages = {path.stem: path.read_bytes() for path in (RELEASED / f"protocol-{PROTOCOL}").iterdir()}
    _, spec = accept(parse(messages["run"], RunDescription), (DOORS,))
    assert parse(messages["plan"], Plan).pools["pool"].opponents == {"latest": 1}
    report = decode_report(messages["report"], ReportRules("s", spec, {"latest/default": spec.views["default"]}, 0, 32))
    assert report.batches["latest/default"].observations["observation"].sum(1).tolist() == [401] * 4
    assert [(result.first, result.score) for result in report.results] == [("v1", 0.5)]


def test_a_doom_demo_of_format_1_is_read_with_its_result(cli):
    """Playing it back is the engine's affair, and takes seconds."""
    assert "the match has players 1, 2" in cli("tool", "doom", "video", RELEASED / "demo-1.lmp", "--player=9", code=2)
