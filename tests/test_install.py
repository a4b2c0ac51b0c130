"""The package works away from the checkout. Its dependencies are borrowed from this environment."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.driving import ROOT, contents


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains(tmp_path, source):
    project, place = tmp_path / "project", tmp_path / "env"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=project)
        (target,) = (project / "dist").iterdir()
    else:
        for command in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "t"],
        ):
            run("git", *command, cwd=project)
        target = f"git+{project.as_uri()}"
    venv.create(place)
    python = place / "bin" / "python"
    packages = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])", cwd=tmp_path).strip())
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    alone = ["--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    run(python, "-m", "pip", "install", *alone, target, cwd=tmp_path)
    shutil.rmtree(project)

    assert run(python, "-c", "import sparring; print(sparring.__file__)", cwd=tmp_path).startswith(str(packages))
    static = Path("sparring", "web", "static")
    assert contents(packages / static) == contents(ROOT / "src" / static)
    assert (packages / static / "uplot" / "LICENSE").is_file()
    flags = ["--steps=2000", "--set=ppo.batch_steps=1000", "--set=acting.matches=8", "--set=actors=1", "--json"]
    result = json.loads(run(place / "bin" / "sparring", "train", "rocket", *flags, cwd=tmp_path))
    assert result["updates"] == 2
    assert (tmp_path / result["run"] / "league" / "v1.safetensors").is_file()

    if source == "wheel":
        example = Path(shutil.copy(ROOT / "examples" / "all_your_own.py", tmp_path))
        assert len(example.read_text().splitlines()) < 60
        wins = int(re.search(r"won (\d+) of 1000", run(python, example, cwd=tmp_path))[1])
        assert wins > 750  # random play wins 400, and perfect play 800 with a deviation of 13
