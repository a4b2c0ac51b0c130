"""The config reference is made from the types. To write it again: python -m tests.test_docs"""

import json
import re

from pydantic import BaseModel

from sparring.algorithms.registry import ALGORITHMS
from sparring.config.loading import dotted
from sparring.config.settings import Config
from tests.driving import ROOT

REFERENCE = ROOT / "docs" / "config.md"
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GAME_PAGES = {game: [game] for game in ("rocket", "doom", "dota", "starcraft", "http")} | {"moba": ["moba", "http"]}
INTRODUCTION = """# Config reference

Every key, with its default. [Training](training.md#settings) says how to set them and what a schedule is.
"""
CHECKS = """
## What is checked first

`train` and `resume` refuse settings whose estimated memory is over the machine's limit, or whose update takes over a
million optimiser steps. The estimate errs low, and leaves out the GPU's memory and your own game's.

A key from a preset, or from the run on `resume`, gives way where it clashes with one that you set. For example,
`league.modes` follows `game.modes`, and `algorithm = "dqn"` drops `ppo.reference`.
"""


def as_typed(value):
    """With no spaces, so that it can follow `--set`."""
    return json.dumps(value, separators=(",", ":"))


def section(title, model):
    rows, tables = [], []
    defaults = model.model_dump(mode="json")
    for name, field in type(model).model_fields.items():
        if isinstance(field.default, BaseModel):
            tables.append(section(name, field.default))
        else:
            rows.append(f"| `{name}` | `{as_typed(defaults[name])}` | {field.description} |\n")
    return "".join([f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n", *rows, *tables])


def reference():
    kinds = sorted((ROOT / "src" / "sparring" / "config" / "defaults").iterdir())
    changes = "".join(
        f"\n### {path.stem}\n\n{path.read_text().partition('.')[0].lstrip('# ')}: "
        f"[its defaults, and why](../{path.relative_to(ROOT).as_posix()}).\n"
        for path in kinds
    )
    changes += "\n## Defaults for algorithms\n\nThey override those for a kind of game.\n"
    for name, own in ((name, own.defaults) for name, own in ALGORITHMS.items() if own.defaults):
        lines = "".join(f"{key}={as_typed(value)}\n" for key, value in dotted(own))
        changes += f"\n### For {name}\n\n```toml\n{lines}```\n"
    return f"{INTRODUCTION}{section('Top level', Config())}{CHECKS}\n## Defaults for kinds of game\n{changes}"


def test_the_config_reference_is_current():
    assert REFERENCE.read_text() == reference()


def test_links_between_pages_lead_somewhere():
    for page in [*MANUAL, ROOT / "CHANGELOG.md", *(ROOT / "src").rglob("README.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                    page,
                    anchor,
                )


def test_the_readme_lists_every_page():
    readme, *pages = MANUAL
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []


def test_every_public_command_preset_setting_reward_term_and_python_name_is_in_the_manual():
    def words_in(*pages):
        code = re.findall(r"```.*?```|`[^`]+`", "".join(page.read_text() for page in pages), re.DOTALL)
        return set(re.findall(r"[\w-]+", " ".join(code)))

    everywhere, missing = words_in(*MANUAL), []
    for entry in (ROOT / "tests" / "released" / "surface.txt").read_text().splitlines():
        if setting := re.fullmatch(r"(\w+) (?:game|rewards)\.(?:\w+\.)?(\w+)", entry):
            game, name = setting.groups()
            pages = [ROOT / "docs" / f"{page}.md" for page in GAME_PAGES.get(game, ["adapters"])]
            found = name in words_in(*pages)
        elif named := re.fullmatch(r"([\w-]+)(?: --help)?|sparring\.(?:games\.starcraft\.)?(\w+)", entry):
            found = (named[1] or named[2]) in everywhere or f"## {entry}\n" in REFERENCE.read_text()
        else:
            continue  # flags are in --help, and config keys are in the generated reference
        if not found:
            missing.append(entry)
    assert missing == []


def test_the_example_game_passes_the_check(cli, tmp_path, monkeypatch):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "your-own-game.md").read_text(), re.DOTALL)[0]
    (tmp_path / "manual_example.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    assert cli("check", "manual_example:Nim", "--matches", 50, "--json")["problems"] == []


if __name__ == "__main__":
    REFERENCE.write_text(reference())
