import json
import tomllib

import numpy as np
import pytest
import torch

import sparring
from sparring.players.loading import load_player
from sparring.storage.folder import RunFolder
from tests.driving import DOORS, configure, new_actor, new_agent, plan_of, play, train_inline
from tests.players.bots import SHORT, form_in, nexto_file, rlgym_checkpoint, written

# `var` is a sum of squares, so the first input's deviation is the root of 4 / (101 - 1), which is 0.2.
STATS = {"mean": [0.1] + [7.0] * 91, "var": [4.0] + [900.0] * 91, "shape": [92], "count": 101}
SEEN = torch.randn(50, 92, generator=torch.Generator().manual_seed(0))
STANDARDISED = ((SEEN - 0.1) / 0.2).clamp(-5, 5)


def stated(player, text="obs_standardizer = false", game='observation = "rlgym"\ntick_skip = 8'):
    return written(player.with_name(f"{player.name}.toml"), f"player = '{player}'\n{text}\n[game]\n{game}")


def probabilities(player, seen=SEEN):
    (policy,) = load_player(str(player)).agent.policies.values()
    with torch.no_grad():
        return policy({"state": seen}, {}, torch.zeros(len(seen), 0))[0].parts["controls"].log_probs.exp()


def close(first, second):
    return torch.allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("file", ["PPO_POLICY.pt", "ppo_learner/actor.pt"])
def test_a_checkpoint_is_found_by_its_file_its_folder_or_as_the_last_of_several(tmp_path, file):
    tmp_path /= "checkpoints"
    earlier = rlgym_checkpoint(tmp_path / "900" / file, seed=1)
    last = rlgym_checkpoint(tmp_path / "1000" / file)
    (tmp_path / "1100").mkdir()  # still being written
    for player in (tmp_path, tmp_path / "1000", tmp_path / "1000" / file):
        assert close(probabilities(stated(player)), last(SEEN))
    assert close(probabilities(stated(tmp_path / "900")), earlier(SEEN))
    assert sparring.match(stated(tmp_path), "scripted", game="rocket", matches=1, settings=SHORT).draws == 1


def test_rlgym_ppo_scales_all_inputs_by_the_first_and_clips_at_five(tmp_path):
    model = rlgym_checkpoint(tmp_path / "ppo" / "PPO_POLICY.pt", stats=STATS)
    assert close(probabilities(stated(tmp_path / "ppo", "")), model(STANDARDISED))
    moved = (tmp_path / "ppo" / "PPO_POLICY.pt").rename(tmp_path / "actor.pt")
    assert close(probabilities(stated(moved, 'obs_standardizer = "ppo/BOOK_KEEPING_VARS.json"')), model(STANDARDISED))


def test_a_checkpoint_labels_a_students_steps_with_its_own_probabilities(tmp_path):
    model = rlgym_checkpoint(tmp_path / "ppo" / "PPO_POLICY.pt", stats=STATS)
    league = {"teacher": load_player(str(stated(tmp_path / "ppo", ""))).agent}
    view = {"game.observation": "rlgym", "game.mask_actions": False, "game.mirror_view": False}
    config, spec = configure("rocket", view | {"acting.segment_steps": 3})
    actor = new_actor(config, spec, new_agent(config, spec), plan=plan_of(spec, teacher="teacher"), league=league)
    batch = play(actor, 4).batches["latest/default"]
    seen = torch.tensor(batch.observations["state"])
    expected = model(((seen - 0.1) / 0.2).clamp(-5, 5)).detach()
    np.testing.assert_allclose(batch.labels["controls"], expected, atol=2e-3)


def test_rlgym_learn_scales_each_input_by_its_own_and_does_not_clip(tmp_path):
    model = rlgym_checkpoint(tmp_path / "actor.pt")
    written(tmp_path / "stats.json", json.dumps(STATS | {"var": [4.0, 0.0] + [900.0] * 90}))
    deviations = torch.tensor([0.2, 1] + [3] * 90)  # an input that never varied is divided by 1
    expected = model((SEEN - torch.tensor(STATS["mean"])) / deviations)
    assert close(probabilities(stated(tmp_path / "actor.pt", 'obs_standardizer = "stats.json"')), expected)


def test_the_actor_of_rlgym_learn_2_is_taken_from_beside_its_critic(tmp_path):
    model = rlgym_checkpoint(tmp_path / "actor.pt")
    both = torch.nn.ModuleDict({name: torch.nn.ModuleDict({"model": model}) for name in ("actor", "critic")})
    (folder := tmp_path / "learn" / "1" / "ppo_learner").mkdir(parents=True)
    torch.save(both.state_dict() | {"critic.model.0.bias": torch.ones(24)}, folder / "actor_critic.pt")
    for player in (tmp_path / "learn", folder.parent, folder / "actor_critic.pt"):
        assert close(probabilities(stated(player)), model(SEEN))


@pytest.mark.parametrize(
    ("file", "inputs", "view"),
    [
        ("PPO_POLICY.pt", 172, ["rlgym", 3, 1]),
        ("actor.pt", 89, ["rlgym-v1", 1, 7]),
        ("actor.pt", 231, ["rlgym-v1-advanced", 3, 7]),
    ],
)
def test_a_bare_checkpoint_is_refused_with_a_player_file_that_works(tmp_path, cli, file, inputs, view):
    rlgym_checkpoint(path := tmp_path / "é 'bot'" / file, inputs)
    form = form_in(cli("match", path, "random", code=2))
    for command in (("train", "rocket", "--init", path), ("export", path, "--format=rlbot", "--out", tmp_path / "b")):
        assert form_in(cli(*command, code=2)) == form
    table = tomllib.loads(form)
    assert [table["game"][key] for key in ("observation", "padding", "action_delay")] == view
    assert ("obs_standardizer" in table) == (file == "actor.pt")
    assert sparring.match(written(tmp_path / "bot.toml", form), "random", matches=1, settings=SHORT).draws == 1


@pytest.mark.parametrize(
    ("text", "game", "message"),
    [
        ("", 'observation = "rlgym"\ntick_skip = 4', "(obs_standardizer)"),
        ("obs_standardizer = false", "tick_skip = 4", "(game.observation)"),
        ("obs_standardizer = false", 'observation = "rlgym"', "(game.tick_skip)"),
        ("obs_standardizer = true", "", "it must be false, or the path"),
        ('obs_standardizer = "gone.json"', "", "cannot read"),
        ('obs_standardizer = "few.json"', "", "each of 92 inputs"),
    ],
)
def test_what_a_player_file_leaves_unknown_is_not_guessed(tmp_path, cli, text, game, message):
    rlgym_checkpoint(tmp_path / "actor.pt")
    written(tmp_path / "few.json", json.dumps({"mean": [0], "var": [1], "count": 9}))
    assert message in cli("match", stated(tmp_path / "actor.pt", text, game), "random", code=2)


def test_the_delay_of_rlgym_1_follows_the_stated_tick_skip(tmp_path):
    rlgym_checkpoint(tmp_path / "actor.pt", inputs=89)
    file = stated(tmp_path / "actor.pt", game='observation = "rlgym-v1"\ntick_skip = 12')
    assert load_player(str(file)).agent.game["action_delay"] == 11


def test_a_run_starts_from_a_checkpoint_with_its_view_and_its_scaling_holds(tmp_path):
    model = rlgym_checkpoint(tmp_path / "ppo" / "PPO_POLICY.pt", stats=STATS)
    settings = {"ppo.batch_steps": 256, "ppo.learning_rate": 0, "acting.matches": 4, "single_process": True} | SHORT
    settings |= {"league.evaluation": 0, "game.modes": ["1v1"], "league.modes": {"1v1": 1}}
    run = sparring.train(
        "rocket", run=tmp_path / "run", steps=700, init=stated(tmp_path / "ppo"), settings=settings, quiet=True
    )
    assert RunFolder.existing(run.run).read_config()["game"]["observation"] == "rlgym"
    assert run.updates >= 2 and close(probabilities(run.run), model(STANDARDISED))


def test_a_checkpoint_is_a_league_opponent_with_its_own_view(tmp_path):
    model = rlgym_checkpoint(file := tmp_path / "actor.pt", inputs=172)
    settings = {
        "league.imports.old": str(stated(file)),
        "league.imported": 9,
        "league.evaluation": 0,
        "game.time_limit_s": 1,
    }
    run = train_inline("rocket", tmp_path / "run", 500, settings | SHORT | {"acting.matches": 4})
    file.unlink()
    assert sparring.resume(run, steps=300, quiet=True).steps > run.steps
    seen = torch.randn(5, 172)
    assert close(probabilities(f"{run.run}@old", seen), model(seen))


def test_a_player_file_states_an_observation_that_the_sizes_do_not_tell(tmp_path, cli):
    rlgym_checkpoint(tmp_path / "mine" / "actor.pt", inputs=7)
    assert 'observation = "MODULE:NAME"' in cli("match", tmp_path / "mine", "random", code=2)
    assert "has 7 inputs and 90 outputs, and does not fit" in cli("match", stated(tmp_path / "mine"), "random", code=2)
    file = stated(tmp_path / "mine", game='observation = "tests.players.bots:own_observation"\ntick_skip = 16')
    assert sparring.match(file, "random", game="rocket", matches=1, settings=SHORT).draws == 1


def test_in_a_game_of_ones_own_a_checkpoint_takes_that_games_view(tmp_path):
    weights = {"model.0.weight": torch.eye(4), "model.0.bias": torch.full((4,), -100.0)}
    torch.save(weights | {"model.2.weight": 50 * torch.eye(4), "model.2.bias": torch.zeros(4)}, tmp_path / "opener.pt")
    result = sparring.match(stated(tmp_path / "opener.pt", game=""), "random", game=DOORS, matches=200)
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
    assert "game.actions" in complaint()
    whole = file.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 12, dtype=int):
        file.write_bytes(whole[:size])
        assert "damaged" in complaint()
    rlgym_checkpoint(tmp_path / "PPO_POLICY.pt", stats={"mean": [], "count": 5})
    assert "BOOK_KEEPING_VARS.json is damaged" in complaint()
