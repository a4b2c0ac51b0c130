"""Has dotaservice's own stubs play whole matches against `sparring sim dota`.

They need an old protobuf, so they are installed from PyPI into an environment of their own.

python -m benchmarks.dota_stubs [--python PATH]
"""

import argparse
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks.measuring import ROOT, command

PACKAGES = ("dotaservice==0.3.9", "protobuf==3.20.3", "grpclib==0.4.9")


def install(folder):
    venv.create(folder, with_pip=True)
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", type=Path, help="of an environment that has the stubs already")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        python = arguments.python or install(Path(scratch))
        with subprocess.Popen(command("sim", "dota", "--port", 0), stderr=subprocess.PIPE, text=True) as simulator:
            try:
                port = next(found[1] for line in simulator.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
                sys.exit(subprocess.run([python, "-I", ROOT / "benchmarks" / "dota_stubs_player.py", port]).returncode)
            finally:
                simulator.terminate()


if __name__ == "__main__":
    main()
