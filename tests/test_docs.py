"""The config reference is made from the types. To write it again: python -m tests.test_docs"""

import json
import re

from pydantic import BaseModel

from sparring.config.settings import Config
from tests.driving import ROOT

REFERENCE = ROOT / "docs" / "config.md"
INTRODUCTION = """# Config reference

Every key, with its default. [Training](training.md#settings) says how to set them and what a schedule is.
"""
CHECKS = """
## What is checked first

`train` and `resume` refuse these before they build a network or write anything, and name the key.

| Check | Refused |
|---|---|
| Memory, also in `worker` and `clone` | An estimate above memory and swap, a container's limit, or `ulimit -v` |
| Length of an update | Over a million optimiser steps |
| Files | A recording, player or array of states that cannot be read; a game's folder or log that cannot be written |

The estimate counts networks, optimisers, checkpoints, batches, DQN's replay memory and each actor's buffers. It errs
low, and leaves out the GPU's memory, other programs, and whatever your own game holds. An estimate above both 4 GB and
a quarter of the limit gets a warning.

## Keys that follow yours

A key that comes from a preset, or on `resume` from the run, gives way to those that you set.

| You set | What follows |
|---|---|
| `game.modes` | `league.modes` loses the modes that are gone, and a new one gets the mean share |
| `game.modes`, on `resume` | `game.padding` keeps the size of the observation |
| `algorithm = "dqn"` | no `ppo.reference`, and for fresh weights no `policy.memory` |
| `ppo.averaging = 0` | no `ppo.reference = "average"` |
| `policy.memory = 0` | the default `policy.layers` in place of none |
| `ppo.batch_steps` | `ppo.minibatches` is at most that |
| the only share above 0 in `league`, to 0 | the default `league.latest` |
| a game without some reward term or bot | no weight or share for it |
| a simulator in place of the real game | no `game.person`, `game.log` or `game.host_mode` |
"""


def section(title, model):
    rows, tables = [], []
    defaults = model.model_dump(mode="json")
    for name, field in type(model).model_fields.items():
        if isinstance(field.default, BaseModel):
            tables.append(section(name, field.default))
        else:
            rows.append(f"| `{name}` | `{json.dumps(defaults[name])}` | {field.description} |\n")
    return "".join([f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n", *rows, *tables])


def reference():
    kinds = sorted((ROOT / "src" / "sparring" / "config" / "defaults").iterdir())
    changes = "".join(f"\n### {path.stem}\n\n```toml\n{path.read_text()}```\n" for path in kinds)
    return f"{INTRODUCTION}{section('Top level', Config())}{CHECKS}\n## Defaults for kinds of game\n{changes}"


def test_the_config_reference_is_current():
    assert REFERENCE.read_text() == reference()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                    page,
                    anchor,
                )


if __name__ == "__main__":
    REFERENCE.write_text(reference())
