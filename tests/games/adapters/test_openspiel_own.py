import shutil

import pytest

pytest.importorskip("pyspiel")

import sparring
from sparring.core.errors import SparringError
from sparring.games.registry import exact_exploitability, game_spec, is_stock_game
from sparring.players.trust import require_allowed_game
from tests.games.adapters import spiel

MODULE = spiel.__name__
COPYCAT = f"openspiel:{MODULE}:test_copycat"


@pytest.mark.parametrize(
    ("name", "teams"), [("test_copycat", (0, 1)), ("Copycat", (0, 1)), ("test_agree", (0, 0)), ("Agree", (0, 0))]
)
def test_it_is_named_by_its_short_name_or_its_class(name, teams):
    assert game_spec({"name": f"openspiel:{MODULE}:{name}"}).modes["default"].teams == teams


def test_the_plain_form_says_what_to_type():
    with pytest.raises(SparringError, match=f"name it openspiel:{MODULE}:Copycat"):
        game_spec({"name": f"{MODULE}:Copycat"})


def test_its_exploitability_is_exact():
    def mostly_zero(seat, observations, masks):
        return masks["action"] * [0.75, 0.25]

    # The second wins 0.75² + 0.25² of the matches, for 0.25. It could have 1, and the first, by picking 1, 0.5.
    assert exact_exploitability({"name": COPYCAT}, mostly_zero) == pytest.approx(((1 - 0.25) + (0.5 + 0.25)) / 2)


def test_its_module_must_be_allowed():
    assert not is_stock_game(COPYCAT)
    with pytest.raises(SparringError, match="--allow"):
        require_allowed_game(COPYCAT, ("tests.toys",))
    for allowed in (COPYCAT, MODULE):
        require_allowed_game(COPYCAT, (allowed,))
    require_allowed_game("openspiel:gin_rummy(note=a:b)", ())


def test_actors_play_a_game_that_the_script_imported(tmp_path):
    run, settings = tmp_path / "run", {"actors": 1, "policy.layers": [8]}
    sparring.train("openspiel:test_copycat", run=run, steps=1, settings=settings, quiet=True)
    assert COPYCAT in (run / "config.toml").read_text()
    loose = shutil.copy(run / "league" / "v0.safetensors", tmp_path)
    with pytest.raises(SparringError, match=f"imports {MODULE}"):
        sparring.match(loose, "random", matches=2)
    sparring.match(loose, run, game=COPYCAT, matches=2)
