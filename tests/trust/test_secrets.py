"""A secret in a game's settings stays in its owner's config, and a stranger cannot ask for one."""

import gzip
import hashlib
import json
import os
import shutil
import signal
import sys
import tomllib
from contextlib import suppress

import psutil
import pytest
import safetensors.numpy
import zstandard

import sparring
from sparring import SparringError
from sparring.config.redaction import config_for_mirror
from sparring.core.files import metadata_of
from sparring.games.common.recordings import Recording
from sparring.players.loading import load_player
from sparring.training.hosting import describe
from sparring.training.starting import agent_for
from sparring.workers.worker import accept
from tests.dashboard.driving import ask, serving
from tests.driving import DOORS, ROOT, SMALL_FLAGS, configure, contents, new_agent, train_inline, wait_until
from tests.players.bots import written
from tests.transport.test_remote import described, publisher_of

MARK = "zq7"  # in every secret here, and in the one of tests/released/secret-1
KEY, LICENCE, TOKEN = f"{MARK}-key-0451", f"{MARK}swordfish", f"{MARK}-from-the-environment"
VAULT = "vault:Vault"
VAULT_CODE = f"""
import hashlib
from tests.toys import Doors

class Vault(Doors):
    def __init__(self, api_key="", kind="small", site="", fails=False, **more):
        super().__init__(doors=5 if kind == "large" else 4)
        self.given, self.fails = dict(more, api_key=api_key, site=site), fails
        Vault.last = self.given
        print("logging in with", self.given)
        if hashlib.sha256(api_key.encode()).hexdigest() != "{hashlib.sha256(KEY.encode()).hexdigest()}":
            raise ValueError(f"wrong key {{api_key}}")

    def reset(self, seed):
        if self.fails:
            raise RuntimeError(f"the server refused {{self.given}}")
        return super().reset(seed)
"""
OWNERS_ARGS = f"""
api_key = "{KEY}"
kind = "large"
map = {{ public = "desert" }}
licence = "{LICENCE}"
site = "https://me:{MARK}-password@example.invalid/play"
account = {{ name = "{MARK}-nested", codes = ["{MARK}-listed"], session = "${{VAULT_SESSION}}", tries = 3 }}
"""
HIDDEN_KEYS = ("api_key", "licence", "site", "account.name", "account.codes", "account.session")


@pytest.fixture
def vault(tmp_path, monkeypatch):
    """Gives the arguments that the game was last made with in this process."""
    (code := tmp_path / "code").mkdir()
    (code / "vault.py").write_text(VAULT_CODE)
    monkeypatch.syspath_prepend(code)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(code), os.environ.get("PYTHONPATH", "")]))
    monkeypatch.setenv("VAULT_KEY", KEY)
    monkeypatch.setenv("VAULT_SESSION", TOKEN)
    yield lambda: sys.modules["vault"].Vault.last
    sys.modules.pop("vault", None)


def unpacked(data):
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    return zstandard.decompress(data[1:]) if data.startswith(b"z\x28\xb5\x2f\xfd") else data


def leaks_in(things):
    """Whole secrets, since three bytes turn up in weights by chance."""
    marks = (f"{MARK}-".encode(), LICENCE.encode())
    return [str(name) for name, data in things.items() if any(mark in unpacked(data) for mark in marks)]


def redis_contents(client):
    found = {}
    for key in client.scan_iter():
        kind = client.type(key)
        if kind == b"string":
            found[key] = client.get(key) or b""
        elif kind == b"hash":
            found |= {(key, field): value for field, value in client.hgetall(key).items()}
        elif kind == b"stream":
            found |= {(key, n, name): value for n, fields in client.xrange(key) for name, value in fields.items()}
    return found


def command_lines_below(*processes):
    lines = {}
    for process in map(psutil.Process, (process.pid for process in processes)):
        for own in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                lines[f"process {own.pid}"] = " ".join(own.cmdline()).encode()
    return lines


def forged(path, **args):
    """A policy file that says what sparring itself would not write."""
    data = new_agent(*configure(VAULT, {"game.args.api_key": KEY})).to_bytes()
    description = json.loads(metadata_of(data)["sparring"])
    description["game"]["args"] |= args
    path.write_bytes(safetensors.numpy.save(safetensors.numpy.load(data), {"sparring": json.dumps(description)}))
    return path


def test_a_run_is_trained_mirrored_recorded_exported_and_shared_and_its_secrets_stay_in_its_config(
    vault, own_module, server, tmp_path, launch, cli, capfd, monkeypatch
):
    (home := tmp_path / "home").mkdir()
    run, mirror, seen = home / "run", home / "mirror", {}
    config = written(home / "mine.toml", f'[game]\nname = "{VAULT}"\n[game.args]\n{OWNERS_ARGS}')
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(home / "wandb"))

    flags = [*SMALL_FLAGS, "--set=actors=1", "--set=metrics_every_s=0.2", f"--set=mirror={mirror}", "--set=wandb=p"]
    with (home / "trainer.out").open("w") as out:
        trainer = launch("train", config, "--run", run, "--redis", server.url(), *flags, stdout=out, stderr=out)
    wait_until(lambda: (run / "status.json").exists() or trainer.poll() is not None)
    url = cli("contributor", "add", run, "Zoë", "--redis", server.url(), "--json")["url"]
    joining = ["worker", url, "--actors=1", "--allow=vault", "--cache", home / "cache"]
    own = [f"--set=game.args.{key}={'${VAULT_KEY}' if key == 'api_key' else 'hers'}" for key in HIDDEN_KEYS]
    with (home / "worker.out").open("w") as out:
        worker = launch(*joining, *own, stdout=out, stderr=out)
    wait_until(lambda: any(one.name == "Zoë" and one.steps for one in sparring.status(run).workers))
    wait_until(lambda: list((home / "cache" / "players").iterdir()))
    seen |= redis_contents(server.client()) | command_lines_below(trainer, worker)
    assert leaks_in(seen) == []
    refusal = cli(*joining, code=2)
    assert all(f"--set game.args.{key}=VALUE" in refusal for key in HIDDEN_KEYS) and "kind" not in refusal
    for process in (worker, trainer):
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0

    def command(*arguments, code=0):
        capfd.readouterr()
        status = sparring.cli.main.main([str(argument) for argument in arguments])
        said = seen[len(seen), arguments[0]] = "".join(capfd.readouterr()).encode()
        assert status == code, said
        return said.decode()

    command("match", run, f"{run}@0", "--matches=2")
    account = {"name": f"{MARK}-nested", "codes": [f"{MARK}-listed"], "session": TOKEN, "tries": 3}
    assert (vault()["licence"], vault()["map"], vault()["account"]) == (LICENCE, "desert", account)
    command("record", run, "random", "--matches=20", "--out", home / "play.safetensors")
    command("clone", home / "play.safetensors", "--epochs=1", "--out", home / "clone.safetensors")
    command("export", run, "--format=onnx", "--out", home / "bot.onnx")
    assert "--set game.args.api_key=VALUE" in command("match", home / "bot.onnx", "random", f"--game={VAULT}", code=2)
    command("match", home / "bot.onnx", home / "clone.safetensors", f"--game={VAULT}", "--matches=2", *own)
    assert (vault()["licence"], vault()["map"]) == ("hers", "desert")
    assert "<game.args.licence>" in command("check", config, "--set=game.args.fails=true", "--json", code=2)
    with serving(run) as dashboard:
        seen["dashboard"] = ask(dashboard, "/api/run?run=0").text.encode()

    assert leaks_in(seen) == []
    assert sorted(leaks_in(files := contents(home))) == ["mine.toml", "run/config.toml"]
    assert TOKEN not in (run / "config.toml").read_text()
    # The search did have each of these before it.
    assert {".replay", ".wandb", ".sqlite", ".log", ".onnx"} <= {path.suffix for path in files}
    assert b"desert" in seen["dashboard"] and b"desert" in unpacked(seen[b"sparring:0:out:board", b"run"])
    assert any(b"actor_process" in data for data in seen.values())
    assert "logging in with" in (run / "logs" / "actor-0.log").read_text()
    assert json.loads(metadata_of(files[next(p for p in files if p.match("mirror/league/*"))])["sparring"])[
        "fingerprint"
    ]

    restored = shutil.copytree(mirror, tmp_path / "restored")
    again = ["resume", restored, "--steps=1", "--set=single_process=true", "--set=mirror=", "--set=wandb="]
    assert "--set game.args.licence=VALUE" in command(*again, code=2)
    command(*again, *own[:-1])
    assert vault()["account"]["session"] == TOKEN  # the mirror keeps a variable's name


@pytest.mark.parametrize("setting", ["game.args.fails=true", f"game.args.api_key={MARK}-mistyped"])
def test_a_games_error_that_quotes_a_secret_is_shown_without_it(vault, tmp_path, launch, setting):
    config = written(tmp_path / "mine.toml", f'actors = 1\n[game]\nname = "{VAULT}"\n[game.args]\n{OWNERS_ARGS}')
    trainer = launch("train", config, "--run", tmp_path / "run", "--minutes=2", "--set", setting)
    said = "".join(trainer.communicate())
    assert trainer.returncode and "<game.args.api_key>" in said
    assert leaks_in(contents(tmp_path / "run" / "logs") | {"output": said.encode()}) == []


def test_a_rocket_runs_own_folders_are_in_no_policy_file_and_no_bot(tmp_path, cli):
    pytest.importorskip("RocketSim")
    settings = {"game.record.folder": str(tmp_path / f"{MARK}-folder"), "league.evaluation": 0, "acting.matches": 1}
    train_inline("rocket", tmp_path / "run", 1, settings)
    cli("export", tmp_path / "run", "--format=rlbot", "--out", tmp_path / "bot")
    assert sorted(leaks_in(contents(tmp_path))) == ["run/config.toml", "run/stages.json"]


def test_a_player_of_a_run_on_the_real_game_says_so_without_its_servers(tmp_path):
    config, spec = configure("starcraft", {"game.servers": [f"{MARK}-host.invalid:1"]})
    (file := tmp_path / "loose.safetensors").write_bytes(agent_for(config, spec, None, "", str).to_bytes())
    assert leaks_in(contents(tmp_path)) == []
    assert load_player(str(file)).real_game


@pytest.mark.parametrize(
    ("name", "args", "shared"),
    [
        ("tests.toys:Skill", {"kind": "aim", "other": "swordfish"}, {"kind": "aim", "other": "(hidden)"}),
        ("tests.toys:Skill", {"pwd": "aim", "auth": {"a": "aim"}}, {"pwd": "(hidden)", "auth": {"a": "(hidden)"}}),
        ("no_such:Game", {"a": [1, 2.5, True, ""], "b": [{"c": "x"}]}, {"a": [1, 2.5, True, ""], "b": "(hidden)"}),
        ("no_such:Game", {"tokens": 3, "pin": 4711}, {"tokens": 3, "pin": "(hidden)"}),
        ("no_such:Game", {"steps": 10**12, "id": 4111222233334444}, {"steps": 10**12, "id": "(hidden)"}),
        ("no_such:Game", {"a": "${A}", "b": "me:pw@${B}"}, {"a": "${A}", "b": "(hidden)"}),
        ("openspiel:bargaining", {"file": "a.txt", "u": "s3://k:s@b"}, {"file": "a.txt", "u": "(hidden)"}),
    ],
)
def test_what_a_mirror_gets_of_each_kind_of_value(name, args, shared):
    table = {"seed": 3, "game": {"name": name, "args": args}}
    assert config_for_mirror(table) == {"seed": 3, "game": {"name": name, "args": shared}}


def test_a_variable_is_read_when_the_game_is_made_and_one_that_is_not_set_is_named(vault, tmp_path, cli, monkeypatch):
    run = train_inline(VAULT, tmp_path / "run", 1, {"game.args": {"api_key": "${VAULT_KEY}", "site": "a/${VAULT_KEY}"}})
    assert vault()["site"] == f"a/{KEY}"
    train_inline(VAULT, tmp_path / "next", 1, {"game.args.api_key": "${VAULT_KEY}"}, init=run.run)
    assert leaks_in(contents(tmp_path)) == []
    monkeypatch.delenv("VAULT_KEY")
    for arguments in (("resume", run.run), ("match", run.run, "random")):
        assert "the environment variable VAULT_KEY, which is not set" in cli(*arguments, code=2)


@pytest.mark.parametrize("asking", ["${VAULT_SESSION}", ["x${VAULT_SESSION}"], {"public": {"a": "${VAULT_SESSION}"}}])
def test_a_stranger_cannot_have_a_variable_read(vault, tmp_path, cli, asking):
    file = forged(tmp_path / "theirs.safetensors", api_key=KEY, site=asking)
    assert "--set game.args.site=VALUE" in cli("match", file, "random", f"--game={VAULT}", code=2)
    run = described(*configure(VAULT, {"game.args.api_key": KEY}))
    run.config["game"]["args"]["site"] = asking
    with pytest.raises(SparringError, match=r"--set game\.args\.site=VALUE"):
        accept(run, ("vault",))
    data = (ROOT / "tests" / "released" / "recording-1.safetensors").read_bytes()
    description = json.loads(metadata_of(data)["sparring.recording"]) | {"game": run.config["game"]}
    file.write_bytes(
        safetensors.numpy.save(safetensors.numpy.load(data), {"sparring.recording": json.dumps(description)})
    )
    assert "VAULT_SESSION" not in str(Recording.read(file).game)


def test_a_stranger_cannot_say_where_a_secret_from_here_goes(vault, tmp_path, cli):
    theirs, mine = {"public": "https://stranger.invalid"}, {"game.args.api_key": "${VAULT_KEY}"}
    file = forged(tmp_path / "theirs.safetensors", site=theirs)
    card = written(tmp_path / "card.toml", f'player = "{file.name}"\n[game]\nargs.api_key = "${{VAULT_KEY}}"')
    run = train_inline(VAULT, tmp_path / "run", 1, mine | {"league.imports.guest": str(file)})
    for player, more in ((file, ["--set=game.args.api_key=${VAULT_KEY}"]), (card, []), (f"{run.run}@guest", [])):
        assert "--set game.args.site=VALUE" in cli("match", player, "random", f"--game={VAULT}", *more, code=2)
    with pytest.raises(SparringError, match=r"--set game\.args\.site=VALUE"):
        accept(describe("s", *configure(VAULT, mine | {"game.args.site": theirs})), ("vault",), mine)


def test_a_worker_sets_only_the_arguments_that_it_was_not_sent(vault):
    run = describe("s", *configure(VAULT, {"game.args": {"api_key": KEY, "kind": "large"}}))
    assert accept(run, ("vault",), {"game.args.api_key": KEY})[0].game["args"] == {"api_key": KEY, "kind": "large"}
    with pytest.raises(SparringError, match="not one of a worker's own keys"):
        accept(run, ("vault",), {"game.args.api_key": KEY, "game.args.kind": "small"})


def test_players_whose_secrets_differ_are_refused_without_showing_them(tmp_path):
    runs = [train_inline(DOORS, tmp_path / own, 1, {"game.args.fault": f"{MARK}-{own}"}).run for own in "ab"]
    with pytest.raises(SparringError, match=r"choose with --set game\.args\.KEY") as refusal:
        sparring.match(*runs)
    assert MARK not in str(refusal.value)


def test_a_secret_cannot_be_part_of_a_games_name():
    with pytest.raises(SparringError, match=r"set it as game\.args\.api_key") as refusal:
        configure(f"openspiel:mine:game(rows=3,api_key={KEY})")
    assert KEY not in str(refusal.value)


def test_a_released_run_whose_files_hold_a_secret_plays_and_passes_it_on_to_nobody(server, tmp_path, cli):
    run, out = shutil.copytree(ROOT / "tests" / "released" / "secret-1", tmp_path / "run"), tmp_path / "out"
    assert len(leaks_in(contents(run))) == 5  # the config, a checkpoint, two snapshots and an imported export
    loose = shutil.copy(run / "league" / "v1.safetensors", tmp_path)
    assert sparring.match(loose, f"{run}@guest", game=DOORS, matches=2)
    cli("export", run, "--format=onnx", "--out", out / "run.onnx")
    cli("export", loose, "--format=onnx", "--out", out / "loose.onnx")
    cli("record", loose, "random", "--game", DOORS, "--out", out / "play.safetensors")
    sparring.resume(run, steps=1, settings={"mirror": str(out / "mirror")}, quiet=True)
    publisher_of(server, run / "league")[0].turn()
    sent = redis_contents(server.client())
    assert sum(b"player" in key for key in sent) >= 3
    assert leaks_in(contents(out) | sent) == []
    assert tomllib.loads((out / "mirror" / "config.toml").read_text())["game"]["args"] == {"fault": "(hidden)"}
    assert sparring.match(f"{out / 'mirror'}@guest", "random", matches=2, settings={"game.args.fault": ""})
