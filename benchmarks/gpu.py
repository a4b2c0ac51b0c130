"""Runs the GPU tests, then times training on the GPU beside the CPU. It rewrites its table in docs/performance.md.

    python -m benchmarks.gpu

It takes under ten minutes and needs no network. The peers are timed only if `benchmarks.speed` has installed them, and
their scripts run on the CPU.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import torch

from benchmarks.measuring import ROOT, set_flags
from benchmarks.speed import PEERS, line_of, own_speed, peer_speed
from sparring.workers.actor_count import usable_cores

BEGIN, END = "<!-- GPU table: written by benchmarks.gpu -->", "<!-- end of GPU table -->"
TESTS = ("tests/algorithms/test_devices.py", "tests/models/test_kernels.py")
LARGE = {"policy.layers": "[1024,1024,512,512]", "ppo.batch_steps": 49152, "ppo.pass_steps": 16384}
WORKLOADS = {"`rocket`, large": ("rocket", LARGE), "`doom`": ("doom", {}), "`doom-bench`": ("doom-bench", {})}
PLACES = {
    "CPU": {"device": "cpu"},
    "Learner on the GPU": {"device": "cuda"},
    "Actors too": {"device": "cuda", "acting.gpu": "true"},
}
PEER_VENVS = {"rocket-bench": ROOT / ".peer-venv" / "bin", "doom-bench": ROOT / ".peer-venv" / "doom"}


def table_lines(seconds, peers):
    yield f"{torch.cuda.get_device_name()}, {usable_cores()} cores, torch {torch.__version__}. In steps/s:"
    yield from ("", line_of(["Workload", *PLACES]), "|---" * (1 + len(PLACES)) + "|")
    for label, (preset, settings) in WORKLOADS.items():
        speeds = [own_speed(preset, seconds, *set_flags(settings | place))[0] for place in PLACES.values()]
        yield line_of([label, *(f"{speed:,.0f}" for speed in speeds)])
    for preset, (name, script) in PEERS.items():
        if PEER_VENVS[preset].is_dir() and (peers / script).is_file():
            yield line_of([f"{name}, as `{preset}`", f"{peer_speed(preset, peers / script, seconds / 2):,.0f}", "", ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=25, help="of each run")
    parser.add_argument("--peers", type=Path, default=ROOT.parent / "shared" / "peers", help="their scripts' folder")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "performance.md")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU")
    before, _, rest = arguments.page.read_text("utf-8").partition(BEGIN)
    if END not in rest:
        parser.error(f"{arguments.page} needs the lines {BEGIN} and {END}")
    if subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"-n={min(usable_cores(), 6)}", *TESTS], cwd=ROOT
    ).returncode:
        sys.exit("the GPU tests failed, so nothing was timed")
    lines = []
    for line in table_lines(arguments.seconds, arguments.peers.absolute()):
        print(line, flush=True)
        lines.append(line)
    arguments.page.write_text(before + "\n".join([BEGIN, "", *lines, "", END]) + rest.partition(END)[2], "utf-8")


if __name__ == "__main__":
    main()
