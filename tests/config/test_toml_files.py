"""A mistake in a file is shown on its line, with how to write it."""

import pytest

from sparring.config.loading import game_source
from tests.driving import DOORS

GAME = f'[game]\nname = "{DOORS}"\n'


@pytest.fixture
def refusal(tmp_path, cli):
    def refuse(text, *command):
        (path := tmp_path / "mine.toml").write_text(text)
        command = command or ("train", "--run", tmp_path / "run", "--steps=1")
        return cli(command[0], path, *command[1:], code=2)

    return refuse


@pytest.mark.parametrize(
    ("text", "number", "advice"),
    [
        ("seed = 1\nsingle_process = True\n", 2, "write single_process = true"),
        ("compile = no  # too slow\n", 1, "write compile = false"),
        ("preset = rocket\n", 1, 'write preset = "rocket"'),
        ("preset = rocket-teams", 1, 'write preset = "rocket-teams"'),
        ("[game]\nname = openspiel:kuhn_poker\n", 2, 'write name = "openspiel:kuhn_poker"'),
        ("[game]\nname = openspiel:go(board_size=9)\n", 2, 'write name = "openspiel:go(board_size=9)"'),
        ("[game]\nmodes = [1v1, 2v2]\n", 2, 'write modes = ["1v1", "2v2"]'),
        ("[ppo]\ngamma = .99\n", 2, "write gamma = 0.99"),
        ("[ppo]\nentropy = [1., .5]\n", 2, "write entropy = [1.0, 0.5]"),
        ("[policy]\nlayers = (64, 64)\n", 2, "write layers = [64, 64]"),
        ("[ppo]\nepochs: 3\n", 2, "with = and not a colon"),
        ("[ppo]\nepochs = 3\nepochs = 4\n", 3, "set twice"),
        ("actors = None\n", 1, "leave the key out"),
        ('```toml\npreset = "rocket"\n```\n', 1, "Markdown fence"),
        ('preset = "rocket"\n```', 2, "Markdown fence"),
        ('[ppo]\nepochs = 3\npreset = "rocket"\n', 3, "preset stands in the table [ppo]; move it above"),
        ('[rewards]\npreset = "rocket"\n', 2, "move it above the first table"),
        (f"{GAME}[ppo]\nseed = 3\n", 4, "above the first table"),
        ('mirror = "C:\\Users\\me"\n', 1, "single quotes"),
        ('mirror = "C:\\temp\\new"\n', 1, "single quotes"),
        ('[imitation]\nfiles = [\n  "data\\ben.safetensors",\n]\n', 3, "single quotes"),
        (f'{GAME}[policy]\nlayers = "64, 64"\n', 4, "write [64, 64]"),
        (f"{GAME}[policy]\nlayers = 64\n", 4, "write [64]"),
        (f'{GAME}[league]\nvalidation = "random"\n', 4, 'write ["random"]'),
        (f'{GAME}[ppo]\nentropy = "0.1, 0.01"\n', 4, "write [0.1, 0.01]"),
        ('preset = "rocket"\n[game]\nmodes = "1v1"\n', 3, '["1v1"'),
    ],
)
def test_a_mistake_in_a_config_is_shown_on_its_line(refusal, text, number, advice):
    first, shown = refusal(text).splitlines()
    assert f"mine.toml, line {number}: " in first
    assert advice in first
    assert shown.strip() == text.splitlines()[number - 1].strip()


@pytest.mark.parametrize(
    ("text", "number", "advice"),
    [
        ("player = runs/first\n", 1, 'write player = "runs/first"'),
        ('player = "D:\\runs\\best"\n', 1, "single quotes"),
        ('player = "random"\nallow = "my_bot"\n', 2, 'write ["my_bot"]'),
        ('[game]\nname = "rocket"\nplayer = "random"\n', 3, "move it above the first table"),
    ],
)
def test_a_mistake_in_a_player_file_is_shown_on_its_line(refusal, text, number, advice):
    first, shown = refusal(text, "match", "random", "--game", DOORS).splitlines()
    assert f"mine.toml, line {number}: " in first
    assert advice in first
    assert shown.strip() == text.splitlines()[number - 1]


@pytest.mark.parametrize(
    "text",
    [
        "[game.args]\napi_key = hunter2\n",
        "[game.args]\napi_key: hunter2\n",
        '[game.args]\npassword = "hunter2\\x"\n',
        '[game]\nargs = {token = "hunter2", fast = True}\n',
        "[game.args.credentials]\nuser = hunter2\n",
        "[game.args]\ntokens = [\n  hunter2,\n]\n",
        '[game.args]\nsecret = "C:\\temp\\thunter2"\n',
        "mirror = sftp://me:hunter2@localhost/runs\n",
    ],
)
def test_a_line_is_shown_without_its_secret(refusal, text):
    message = refusal(text)
    assert ", line " in message
    assert "hunter2" not in message


def test_a_path_among_a_games_arguments_is_checked_and_other_text_is_not(tmp_path, refusal):
    assert "single quotes" in refusal('[game.args]\nmaps = "C:\\temp\\new"\n')
    (path := tmp_path / "fine.toml").write_text('[game.args]\nboard = "x.o\\n..x"\npreset = "C:\\\\temp"\n')
    assert game_source(str(path))["game"]["args"] == {"board": "x.o\n..x", "preset": "C:\\temp"}


def test_a_value_from_the_command_line_is_not_blamed_on_the_file(refusal):
    assert ", line " not in refusal(f"{GAME}[ppo]\nepochs = 3\n", "train", "--set=ppo.epochs=0")
