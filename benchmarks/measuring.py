"""What the benchmarks share."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
RLGYM_LEARN = "torch==2.13.0 rlgym[rl-sim]==2.0.1 rocketsim==2.2.1 rlgym-learn==1.0.5 rlgym-learn-algos==0.2.6 wandb"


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


def peer_python(folder, packages):
    """The interpreter of a peer's own environment, which is made on first use."""
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages.split()], check=True, capture_output=True)
    return python


def rlgym_learn_python():
    return peer_python(ROOT / ".peer-venv", RLGYM_LEARN)


@dataclass(frozen=True)
class Usage:
    """What a command printed, and what it and its descendants took of the machine."""

    output: str
    own_share: float  # of all cores' time
    others_share: float
    most_mb: float  # resident

    def __str__(self):
        return f"it used {self.own_share:.0%} of the cores' time, and other processes {self.others_share:.0%}"


def watch(arguments):
    """Runs a command to its end, and looks at its processes every second."""
    cpu_s, most_mb, began, busy_before = {}, 0, time.monotonic(), _busy_s()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(list(map(str, arguments)), stdout=output, stderr=errors, cwd=ROOT)
        try:
            while process.poll() is None:
                resident = 0
                for member in family(process):
                    with suppress(psutil.Error):
                        cpu_s[member.pid] = sum(member.cpu_times()[:2])
                        resident += member.memory_info().rss
                most_mb = max(most_mb, resident / 1e6)
                time.sleep(1)
        finally:
            if process.poll() is None:
                process.terminate()
                process.wait()
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(output.read()[-2000:] + errors.read()[-4000:])
        offered_s, own_s = (time.monotonic() - began) * psutil.cpu_count(), sum(cpu_s.values())
        return Usage(output.read(), own_s / offered_s, max(0, _busy_s() - busy_before - own_s) / offered_s, most_mb)


def family(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _busy_s():
    times = psutil.cpu_times()
    return times.user + times.system + getattr(times, "nice", 0)
