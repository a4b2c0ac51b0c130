"""The code and the settings files of a bot's folder. Each function gives file contents by path."""

import ast
import importlib.metadata
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import tomli_w

from sparring.games.plugin import ExportRequest

PACKAGE = "sparring_bot"
_GAME = "sparring.games.rocket"
_RUNTIME = f"{_GAME}.rlbot.runtime"
_NEVER_COPIED = ("sparring", "torch")  # the trial shows whether the observation can do without them
OCTANE = 23  # the hitbox that it was trained with
_SCRIPT = '''"""RLBot starts this file. Exporting into this folder again leaves it as it is."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent))

from {package} import player  # noqa: E402


class SparringBot(player.Player):
    folder = Path(__file__).resolve().parent
    greedy = {greedy}  # False samples, as ratings and `sparring match` do; True is as with `match --greedy`
    reload = True  # at each kickoff's countdown, load a newer policy.onnx


if __name__ == "__main__":
    SparringBot("{agent_id}").run(wants_match_communications=False, wants_ball_predictions=False)
'''
_README = """# {name}

A Rocket League bot for [RLBot v5](https://rlbot.org){by}. {description}.

## Running it

It needs Python 3.11 or later. In this folder, run:

```sh
python -m venv venv
venv\\Scripts\\python -m pip install -r requirements.txt    # on Linux: venv/bin/python
```

Then add the folder in RLBot, and cap the game at 120 or 240 frames a second. Without a folder `venv`, RLBot starts it
with the system's Python.

## Changing it

`bot.toml` has its name and author, and `loadout.toml` its looks. Keep the Octane's hitbox, which it was trained with.
In `bot.py`, `greedy` chooses between sampling its actions and taking the most probable. A new export keeps these files.
"""


def runtime_files() -> dict[str, bytes]:
    """The bot's runtime and the observation code that training runs, with only their imports renamed.

    An export replaces these files by name and deletes none, so renaming one would leave a stale copy in old folders.
    """
    game = resources.files(_GAME)
    files = {name: game / name for name in ("state.py", "masking.py", "mirroring.py")}
    for prefix, folder in (("", resources.files(_RUNTIME)), ("observations/", game / "observations")):
        files |= {prefix + file.name: file for file in folder.iterdir() if file.name.endswith(".py")}
    return {
        f"{PACKAGE}/{name}": file.read_text("utf-8").replace(_RUNTIME, PACKAGE).replace(_GAME, PACKAGE).encode()
        for name, file in files.items()
    }


def user_files(module: str) -> tuple[dict[str, bytes], list[str]]:
    """The source of the loaded `module` and of the local modules that it imports, and pip requirements for the rest."""
    files: dict[str, bytes] = {}
    installed: set[str] = set()
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        top, parent = name.partition(".")[0], name.rpartition(".")[0]
        if not name or name in seen or top in sys.stdlib_module_names or top in _NEVER_COPIED:
            continue
        seen.add(name)
        waiting.append(parent)
        source = getattr(sys.modules.get(name), "__file__", None)
        if source is None:  # not a module, a namespace package, or an import that never ran
            continue
        if _is_installed(Path(source)):
            installed.add(top)
        elif source.endswith(".py"):
            is_package = Path(source).name == "__init__.py"
            text = files[name.replace(".", "/") + ("/__init__.py" if is_package else ".py")] = Path(source).read_bytes()
            waiting += _imports(text, name if is_package else parent)
    providers = importlib.metadata.packages_distributions() if installed - {"numpy"} else {}
    needed = {package for top in installed - {"numpy"} for package in providers.get(top, ())}
    return files, [f"{package}=={importlib.metadata.version(package)}" for package in sorted(needed)]


def _is_installed(source: Path) -> bool:
    roots = {Path(sysconfig.get_path(kind)).resolve() for kind in ("purelib", "platlib")}
    return not roots.isdisjoint(source.resolve().parents) or "site-packages" in source.parts


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def editable_files(request: ExportRequest) -> dict[str, bytes]:
    """The files that the owner may edit. An export writes them only if they are missing."""
    name, author = (_printable(text) for text in (request.name or request.out.resolve().name, request.author))
    agent_id = f"{_slug(author) or 'sparring'}/{_slug(name) or 'bot'}"
    settings = {
        "name": name or "bot",
        "agent_id": agent_id,
        "loadout_file": "loadout.toml",
        # RLBot gives these to cmd and to sh, the second inside double quotes.
        "run_command": r"if exist venv (venv\Scripts\python bot.py) else (python bot.py)",
        "run_command_linux": "PATH=$PWD/venv/bin:$PATH exec python3 bot.py",
    }
    taught = f", after learning from {', '.join(request.teachers)}" if request.teachers else ""
    details = {"description": f"Trained by self-play with sparring{taught}", "developer": author, "language": "Python"}
    files = {
        "README.md": _README.format(name=settings["name"], by=author and f", by {author}", **details),
        "bot.py": _SCRIPT.format(package=PACKAGE, agent_id=agent_id, greedy=request.greedy),
        "bot.toml": tomli_w.dumps({"settings": settings, "details": details}),
        "loadout.toml": tomli_w.dumps({f"{team}_loadout": {"car_id": OCTANE} for team in ("blue", "orange")}),
    }
    return {file: text.encode() for file, text in files.items()}


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
