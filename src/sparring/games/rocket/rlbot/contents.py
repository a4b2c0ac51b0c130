"""The code and the settings files of a bot's folder. Each function gives file contents by path."""

import ast
import importlib.metadata
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

import tomli_w

PACKAGE = "sparring_bot"
_GAME = "sparring.games.rocket"
_RUNTIME = f"{_GAME}.rlbot.runtime"
_NEVER_COPIED = ("sparring", "torch")  # the trial shows whether the observation can do without them
_OCTANE = 23  # the hitbox that it was trained with
_SCRIPT = '''"""RLBot starts this file. Exporting into this folder again leaves it as it is."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent))

from {package} import player  # noqa: E402


class SparringBot(player.Player):
    folder = Path(__file__).resolve().parent
    greedy = True  # take the most probable action; False samples, as in training
    reload = True  # at each kickoff's countdown, load a newer policy.onnx


if __name__ == "__main__":
    SparringBot("{agent_id}").run(wants_match_communications=False, wants_ball_predictions=False)
'''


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


def editable_files(name: str, teachers: Sequence[str]) -> dict[str, bytes]:
    """The files that the owner may edit, for a bot called `name`. An export writes them only if they are missing."""
    name = "".join(filter(str.isprintable, name)) or "bot"
    agent_id = "sparring/" + (re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "bot")
    settings = {
        "name": name,
        "agent_id": agent_id,
        "loadout_file": "loadout.toml",
        "run_command": "python bot.py",
        "run_command_linux": "python3 bot.py",
    }
    taught = f", after learning from {', '.join(teachers)}" if teachers else ""
    details = {"description": f"Trained by self-play with sparring{taught}", "language": "Python"}
    files = {
        "bot.py": _SCRIPT.format(package=PACKAGE, agent_id=agent_id),
        "bot.toml": tomli_w.dumps({"settings": settings, "details": details}),
        "loadout.toml": tomli_w.dumps({f"{team}_loadout": {"car_id": _OCTANE} for team in ("blue", "orange")}),
    }
    return {file: text.encode() for file, text in files.items()}
