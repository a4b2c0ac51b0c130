"""The config reference is made from the types. To write it again: python -m tests.test_docs"""

import json
import re

from pydantic import BaseModel

from sparring.run.config import Config
from tests.driving import ROOT

REFERENCE = ROOT / "docs" / "config.md"
INTRODUCTION = """# Config reference

Every key, with its default. [Training](training.md#settings) says how to set them and what a schedule is.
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
    kinds = sorted((ROOT / "src" / "sparring" / "presets" / "defaults").iterdir())
    changes = "".join(f"\n### {path.stem}\n\n```toml\n{path.read_text()}```\n" for path in kinds)
    return f"{INTRODUCTION}{section('Top level', Config())}\n## Defaults for kinds of game\n{changes}"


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
