"""The files of a bot's folder that its owner may edit. An export writes them only if they are missing."""

import re

import tomli_w

from sparring.games.rocket.rlbot.carrying import PACKAGE

_OCTANE = 23  # the hitbox that it was trained with
_SCRIPT = '''"""RLBot starts this file. Exporting into this folder again leaves it as it is."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent))

from {package} import player  # noqa: E402


class SparringBot(player.Player):
    folder = Path(__file__).resolve().parent
    greedy = True  # take the likeliest action; False samples, as in training
    reload = True  # at each kickoff's countdown, take up a newer policy.onnx


if __name__ == "__main__":
    SparringBot("{agent_id}").run(wants_match_communications=False, wants_ball_predictions=False)
'''


def scaffold(name: str) -> dict[str, bytes]:
    """By file name, for a bot that is called `name` in the game."""
    name = "".join(filter(str.isprintable, name)) or "bot"
    agent_id = "sparring/" + (re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "bot")
    settings = {
        "name": name,
        "agent_id": agent_id,
        "loadout_file": "loadout.toml",
        "run_command": "python bot.py",
        "run_command_linux": "python3 bot.py",
    }
    details = {"description": "Trained by self-play with sparring", "language": "Python"}
    files = {
        "bot.py": _SCRIPT.format(package=PACKAGE, agent_id=agent_id),
        "bot.toml": tomli_w.dumps({"settings": settings, "details": details}),
        "loadout.toml": tomli_w.dumps({f"{team}_loadout": {"car_id": _OCTANE} for team in ("blue", "orange")}),
    }
    return {file: text.encode() for file, text in files.items()}
