import tomllib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from sparring import SparringError
from sparring.config.loading import apply_overrides, game_source, parse_assignments, presets, resolve_config
from sparring.config.redaction import without_secrets
from sparring.config.settings import Config
from sparring.training.state import Progress, RunState
from tests.driving import DOORS, configure

TEXT = 'preset = "rocket-bench"\n# caf\u00e9\n[ppo]\nepochs = 3\nclip = 0.3\nbatch_steps = 1e4\n'


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-le", "\n"), ("utf-8", "\r")],
)
def test_set_beats_a_file_which_beats_its_preset(tmp_path, encoding, newline):
    path = tmp_path / "my r\u00e9glages.toml"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    ppo = resolve_config(apply_overrides(game_source(str(path)), parse_assignments(["ppo.clip=0.4"])))[0].ppo
    assert (ppo.pass_steps, ppo.epochs, ppo.batch_steps, ppo.clip) == (2000, 3, 10_000, 0.4)


@pytest.mark.parametrize("name", [name for name in presets() if name != "http"])
def test_a_stored_config_resolves_to_itself(name):
    config, _ = resolve_config(game_source(name))
    assert resolve_config(tomllib.loads(tomli_w.dumps(config.model_dump(mode="json"))))[0] == config


def test_the_benchmark_preset_is_the_peers_workload():
    config, spec = resolve_config(game_source("rocket-bench"))
    view, ppo = spec.views["default"], config.ppo
    assert (view.observations["state"].size, view.actions["controls"].size) == (92, 90)
    assert (config.policy.layers, config.policy.separate_critic) == ((256, 256, 256), True)
    assert (ppo.batch_steps, ppo.epochs, ppo.minibatches, ppo.pass_steps) == (50_000, 1, 1, 2000)
    assert {name: weight for name, (weight,) in config.rewards.items() if weight} == {"goal": 10, "touch": 0.1}
    assert {name: weight for name, weight in config.game["starts"].items() if weight} == {"kickoff": 1}
    assert (config.game["tick_skip"], config.game["no_touch_s"], config.game["time_limit_s"]) == (8, 30, 300)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("ppo.learning_rat=1", "unknown key ppo.learning_rat; did you mean ppo.learning_rate?"),
        ("learning_rate=1", "did you mean ppo.learning_rate?"),
        ("pop.epochs=1", "did you mean ppo.epochs?"),
        ("game.tickskip=4", "did you mean game.tick_skip?"),
        ("rewards.gaol=1", "did you mean rewards.goal?"),
        ("league.modes.2v2=1", "unknown key league.modes.2v2"),
        ("ppo.clip=-0.2", "ppo.clip is -0.2; it must be greater than 0"),
        ("ppo.epochs=many", "ppo.epochs is 'many'; it must be a valid integer"),
        ("ppo.epochs=true", "ppo.epochs is True; it must be a number"),
        ("ppo.epochs=1.5", "ppo.epochs is 1.5"),
        ("ppo.gamma=nan", "ppo.gamma is nan"),
        ("ppo.entropy=[0.1, -1]", "ppo.entropy is [0.1, -1]; it must not be negative"),
        ("ppo=3", "ppo is 3; it must be a table"),
        ("league.validation=[nexto]", "league.validation names 'nexto'"),
        ("league.imported=1", "there are no imports"),
        ("league.imports.v1=x", "the league uses that name itself"),
        ("epochs", "is not KEY=VALUE"),
    ],
)
def test_a_mistake_names_its_key(assignment, message):
    with pytest.raises(SparringError) as caught:
        resolve_config(apply_overrides(game_source("rocket"), parse_assignments([assignment])))
    assert message in str(caught.value)


def test_a_url_with_a_password_is_refused_without_repeating_it():
    with pytest.raises(SparringError, match="mirror holds a password") as caught:
        configure(DOORS, {"mirror": "sftp://me:hunter2@localhost/runs"})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://TOKEN@host/run@best", "https://host/run@best"),
        ("s3://KEY:ab/cd@bucket/run", "s3://bucket/run"),
        ("https://host/run?signature=SECRET", "https://host/run"),
        ("http://host:8000/run@best", "http://host:8000/run@best"),
        ("abfs://container@account/run", "abfs://container@account/run"),
    ],
)
def test_a_url_is_shown_without_its_secrets_and_with_all_else(url, shown):
    assert without_secrets(url) == shown


def test_set_reads_what_people_type():
    typed = ["a=1_000", "b=1e6", "c=[1v1, 2v2]", "d=True", "e= runs/my run ", "f={x=1}", "g=a=b"]
    expected = {"a": 1000, "b": 1e6, "c": ["1v1", "2v2"], "d": True, "e": "runs/my run", "f": {"x": 1}, "g": "a=b"}
    assert parse_assignments(typed) == expected


@given(
    st.sampled_from(["ppo", "ppo.entropy", "policy.layers", "league.modes", "seed", "game", "rewards.reward", "x.y"]),
    st.text("[]{}\"'=,.-_ e1a\n", max_size=12),
)
def test_any_text_gives_a_config_or_a_clear_error(key, text):
    try:
        config, _ = configure(DOORS, parse_assignments([f"{key}={text}"]))
    except SparringError as error:
        assert key.partition(".")[0] in str(error)
    else:
        assert config.game["name"] == DOORS


def test_speed_is_counted_from_the_first_update():
    state, now = RunState(), [0]
    pace = Progress(state, Config(), lambda: now[0])
    for now[0] in (10, 12, 14):
        pace.count_update(100)
    assert state.steps_per_s == 50
