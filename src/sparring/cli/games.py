"""List the presets and adapters, and what each needs."""

from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import text


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.config.loading import game_source, presets
    from sparring.games.common.extras import install_command, is_installed
    from sparring.games.registry import adapter_forms, extra_for

    def entry(name: str, description: str) -> dict[str, Any]:
        extra = extra_for(game_source(name)["game"]["name"])
        install = install_command(extra) if extra and not is_installed(extra) else None
        return {"name": name, "description": description, "installed": install is None, "install": install}

    return {
        "games": [entry(*preset) for preset in presets().items()],
        "adapters": [entry(*form) for form in adapter_forms().items()],
    }


def describe(result: dict[str, Any]) -> str:
    entries = result["games"] + result["adapters"]
    rows = [[e["name"], e["description"] + ("" if e["installed"] else " (not installed)")] for e in entries]
    commands = dict.fromkeys(entry["install"] for entry in entries if entry["install"])
    return "\n".join([text.table(rows, left=2), *(["", "To install the rest:", *commands] if commands else [])])
