"""`doom-bench` and `doom` beside Sample Factory's `doom_duel`, one after the other.

    python -m benchmarks.doom_speed [--seconds 60]

The peer's script prints `agent_steps_per_s N` last. Its packages go into `.peer-venv/doom`. It runs in a network
namespace with only loopback where one can be made; sparring's engines fence themselves.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.measuring import ROOT, set_flags, sparring
from tests.servers import IP

PEER_PACKAGES = ["torch==2.13.0", "sample-factory==2.1.1", f"vizdoom=={version('vizdoom')}"]
WARM_UP_S = 15  # in which engines start


def peer_python(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES], check=True, capture_output=True)
    return python


def fence():
    prefix = ["unshare", "--net", "--map-root-user", "sh", "-c", f'{IP} link set lo up && exec "$@"', "sh"]
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if works else []


def peer_speed(python, script, seconds):
    done = subprocess.run([*fence(), python, script, "--seconds", str(seconds)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.rpartition("agent_steps_per_s")[2].split()[0])


def own_speed(preset, seconds, settings):
    """As the command reports it, which counts all time after the first update."""
    with tempfile.TemporaryDirectory() as run:
        minutes = (seconds + WARM_UP_S) / 60
        return sparring("train", preset, "--minutes", minutes, "--run", run, *set_flags(settings))["steps_per_s"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="for each of the four")
    parser.add_argument("--peer", type=Path, default=ROOT.parent / "shared" / "peers" / "doom_sample_factory.py")
    parser.add_argument("--peer-venv", type=Path, default=ROOT / ".peer-venv" / "doom")
    arguments = parser.parse_args()
    if not arguments.peer.is_file():
        parser.error(f"{arguments.peer} is missing; give the peer's script with --peer")
    python = peer_python(arguments.peer_venv.absolute())
    peer_map = next(arguments.peer_venv.absolute().glob("lib/*/site-packages/sf_examples/**/ssl2.wad"))
    peer = peer_speed(python, arguments.peer, arguments.seconds)
    print(f"Sample Factory         {peer:6,.0f} steps/s", flush=True)
    for label, preset, settings in (
        ("doom-bench, its map", "doom-bench", {"game.wad": peer_map, "game.map": "map01"}),
        ("doom-bench", "doom-bench", {}),
        ("doom", "doom", {}),
    ):
        speed = own_speed(preset, arguments.seconds, settings)
        print(f"{label:22} {speed:6,.0f} steps/s, {speed / peer:.2f} times", flush=True)


if __name__ == "__main__":
    main()
