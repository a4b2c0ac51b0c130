import numpy as np
import pytest
import torch

import sparring
from sparring.league.players import load_player
from sparring.run.folder import RunFolder
from tests.driving import DOORS, train_inline
from tests.outside.bots import SHORT, nexto_file, rlgym_checkpoint, written

# `var` is a sum of squares, so the first input's deviation is the root of 4 / (101 - 1), which is 0.2.
STATS = {"mean": [0.1] + [7.0] * 91, "var": [4.0] + [900.0] * 91, "shape": [92], "count": 101}
SEEN = torch.randn(50, 92, generator=torch.Generator().manual_seed(0))
STANDARDISED = ((SEEN - 0.1) / 0.2).clamp(-5, 5)


def probabilities(player, seen=SEEN):
    (policy,) = load_player(str(player)).agent.policies.values()
    with torch.no_grad():
        return policy({"state": seen}, {}, torch.zeros(len(seen), 0))[0].parts["controls"].log_probs.exp()


def close(first, second):
    return torch.allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("file", ["PPO_POLICY.pt", "ppo_learner/actor.pt"])
def test_a_checkpoint_is_found_by_its_file_its_folder_or_as_the_last_of_several(tmp_path, file):
    earlier = rlgym_checkpoint(tmp_path / "900" / file, seed=1)
    last = rlgym_checkpoint(tmp_path / "1000" / file)
    (tmp_path / "1100").mkdir()  # still being written
    for player in (tmp_path, tmp_path / "1000", tmp_path / "1000" / file):
        assert close(probabilities(player), last(SEEN))
    assert close(probabilities(tmp_path / "900"), earlier(SEEN))
    assert sparring.match(tmp_path, "scripted", game="rocket", matches=1, settings=SHORT).draws == 1


def test_rlgym_ppo_scales_all_inputs_by_the_first_and_clips_at_five(tmp_path):
    model = rlgym_checkpoint(tmp_path / "PPO_POLICY.pt", stats=STATS)
    assert close(probabilities(tmp_path), model(STANDARDISED))


def test_a_run_starts_from_a_checkpoint_with_its_view_and_its_scaling_holds(tmp_path):
    model = rlgym_checkpoint(tmp_path / "ppo" / "PPO_POLICY.pt", stats=STATS)
    settings = {"ppo.batch_steps": 256, "ppo.learning_rate": 0, "acting.matches": 4, "single_process": True} | SHORT
    settings |= {"league.evaluation": 0, "game.modes": ["1v1"], "league.modes": {"1v1": 1}}
    run = sparring.train(
        "rocket", run=tmp_path / "run", steps=700, init=tmp_path / "ppo", settings=settings, quiet=True
    )
    assert RunFolder.existing(run.run).read_config()["game"]["observation"] == "rlgym"
    assert run.updates >= 2 and close(probabilities(run.run), model(STANDARDISED))


def test_a_checkpoint_is_a_league_opponent_with_its_own_view(tmp_path):
    model = rlgym_checkpoint(file := tmp_path / "actor.pt", inputs=172)
    settings = {"league.imports.old": str(file), "league.imported": 9, "league.evaluation": 0, "game.time_limit_s": 1}
    run = train_inline("rocket", tmp_path / "run", 500, settings | SHORT | {"acting.matches": 4})
    file.unlink()
    assert sparring.resume(run, steps=300, quiet=True).steps > run.steps
    seen = torch.randn(5, 172)
    assert close(probabilities(f"{run.run}@old", seen), model(seen))


def test_a_player_file_states_an_observation_that_the_sizes_do_not_tell(tmp_path, cli):
    rlgym_checkpoint(tmp_path / "mine" / "actor.pt", inputs=7)
    assert (
        "has 7 inputs" in (complaint := cli("match", tmp_path / "mine", "random", code=2))
        and "player file" in complaint
    )
    file = written(tmp_path / "mine.toml", 'player = "mine"\ngame.tick_skip = 16')
    assert "has 7 inputs and 90 outputs, and does not fit" in cli("match", file, "random", code=2)
    written(file, file.read_text() + '\ngame.observation = "tests.outside.bots:own_observation"')
    assert sparring.match(file, "random", game="rocket", matches=1, settings=SHORT).draws == 1


def test_in_a_game_of_ones_own_a_checkpoint_takes_that_games_view(tmp_path):
    weights = {"model.0.weight": torch.eye(4), "model.0.bias": torch.full((4,), -100.0)}
    torch.save(weights | {"model.2.weight": 50 * torch.eye(4), "model.2.bias": torch.zeros(4)}, tmp_path / "opener.pt")
    result = sparring.match(tmp_path / "opener.pt", "random", game=DOORS, matches=200)
    assert result.losses == 0 and result.wins > 100


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_but_weights_is_read(tmp_path, cli):
    def complaint():
        return cli("match", tmp_path, "random", code=2)

    file = tmp_path / "actor.pt"
    torch.save({"model.0.weight": Trap(tmp_path / "sprung")}, file)
    assert "holds more than weights" in complaint() and not (tmp_path / "sprung").exists()
    nexto_file(file)  # a program, found in a folder and not named
    assert "holds more than weights" in complaint()
    torch.save({"encoder.weight": torch.ones(2, 2)}, file)
    assert "DiscreteFF" in complaint()
    rlgym_checkpoint(file, actions=21)  # a multi-discrete policy
    assert "21 actions" in complaint()
    whole = file.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 12, dtype=int):
        file.write_bytes(whole[:size])
        assert "damaged" in complaint()
    rlgym_checkpoint(tmp_path / "PPO_POLICY.pt", stats={"mean": [], "count": 5})
    assert "BOOK_KEEPING_VARS.json is damaged" in complaint()
