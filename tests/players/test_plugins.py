"""Another package's importer and exporter are found through its plugin."""

import fsspec
import numpy as np
import pytest

import sparring
from sparring.games import registry
from sparring.games.plugin import Importer, ModelView, OnnxImport, Plugin, UnknownViewError
from sparring.models.onnx.model import OnnxModel
from sparring.players.loading import load_player
from tests.driving import DOORS, configure, new_agent
from tests.players.bots import form_in, linear_model, rlgym_checkpoint, written


def read(request):
    if request.file.read_bytes() != b"opener":
        return None
    if "name" not in request.game:
        raise UnknownViewError(ModelView({"name": DOORS}, missing=("game.name",), notes={"name": "its game"}))
    model = linear_model(request.file.with_name("converted"), np.eye(4), then="ArgMax")
    return OnnxImport(model.read_bytes(), request.game)


def find(folder):
    return next(folder.glob("*.toy"), None)


def export(request):
    request.out.write_text(f"{list(OnnxModel(request.model, 'model').graphs)} {list(request.prefixes.values())}")


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    plugin = Plugin(
        settings="unused:Settings",
        make="unused:make",
        importers=(Importer((".toy", ".pt"), read=f"{__name__}:read", find=f"{__name__}:find"),),
        exporters={"listing": f"{__name__}:export"},
    )
    monkeypatch.setitem(registry.plugins(), "toy", plugin)


def test_an_importer_reads_a_file_or_finds_it_in_a_folder(tmp_path):
    for player in (written(tmp_path / "a.toy", "opener"), written(tmp_path / "a.pt", "opener"), tmp_path):
        assert sparring.match(player, "random", game=DOORS, matches=50).losses == 0


def test_an_importer_can_ask_for_a_player_file(tmp_path, cli):
    form = form_in(cli("match", written(tmp_path / "a.toy", "opener"), "random", code=2))
    assert form.endswith(f'[game]\nname = "{DOORS}"  # its game\n')
    assert sparring.match(written(tmp_path / "a.toml", form), "random", matches=50).losses == 0


def test_a_file_that_an_importer_declines_goes_to_the_next(tmp_path, cli):
    rlgym_checkpoint(tmp_path / "actor.pt", inputs=4, actions=4)
    file = written(tmp_path / "a.toml", 'player = "actor.pt"\nobs_standardizer = false')
    assert load_player(str(file), {"name": DOORS}).agent.game == {"name": DOORS}
    assert "no installed game can import" in cli("match", written(tmp_path / "a.toy", "other"), "random", code=2)


def test_an_importer_gets_only_local_files(tmp_path, cli):
    fsspec.filesystem("memory").pipe_file(url := f"memory://{tmp_path.name}/a.toy", b"opener")
    assert "must be a local file" in cli("match", url, "random", "--game", DOORS, code=2)


def test_an_exporter_is_handed_the_model_and_each_seats_policy(tmp_path, cli):
    agent = new_agent(*configure(DOORS, {"policy.sharing": "team"}))
    (file := tmp_path / "a.safetensors").write_bytes(agent.to_bytes())
    assert "if you trust it" in cli("export", file, "--format=listing", "--out", tmp_path / "out", code=2)
    trusting = written(tmp_path / "a.toml", f'player = "a.safetensors"\nallow = ["{DOORS}"]')
    cli("export", trusting, "--format=listing", "--out", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "['team0', 'team1'] [['team0/', 'team1/']]"
