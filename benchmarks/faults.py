"""One run through a long, seeded series of faults: kills, freezes, closed terminals and a mirror that stalls.

python -m benchmarks.faults [--faults 100] [--seed 0]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import sparring
from tests.faults import FAULTS, Ordeal


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, began = np.random.default_rng(arguments.seed), time.monotonic()
    faults = rng.choice(FAULTS, arguments.faults).tolist()
    with tempfile.TemporaryDirectory() as folder, Ordeal(Path(folder)) as ordeal:
        ordeal.begin()
        for number, fault in enumerate(faults, 1):
            ordeal.lower_priorities()
            ordeal.inflict(fault, rng)
            print(f"{number}: {fault}, at {time.monotonic() - began:.0f} s", flush=True)
        result = ordeal.end()
        print(f"survived {dict(Counter(faults))}")
        steps = sparring.status(ordeal.run).steps
        print(f"{steps:,} steps, {len(ordeal.members)} snapshots, {ordeal.results:,} results")
        print(f"Redis held at most {ordeal.most_redis_bytes / 1e6:.1f} MB; score against random {result.score:.3f}")


if __name__ == "__main__":
    main()
