"""What the benchmarks share."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def command(*arguments):
    return [sys.executable, "-m", "sparring", *map(str, arguments)]


def sparring(*arguments):
    """Runs a command as a user would, and returns its JSON."""
    done = subprocess.run(command(*arguments, "--json"), capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def set_flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def metrics(run):
    return [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]


def score_text(result):
    return "{score:.3f} ({low:.3f} to {high:.3f}; {wins}-{draws}-{losses})".format(**result)
