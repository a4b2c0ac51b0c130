"""The most steps/s that a preset could make on this machine: cores / (bare engine time + bare matrix time).

    python -m benchmarks.ceiling PRESET [--set KEY=VALUE]...

It prints JSON, with the times in microseconds of one core for a step.
"""

import argparse
import json
import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks.ceiling_engines import engine_seconds
from benchmarks.ceiling_matrix import matrix_seconds
from sparring.config.loading import apply_overrides, game_source, parse_assignments, resolve_config
from sparring.workers.actor_count import usable_cores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seconds", type=float, default=5, help="for the engine")
    arguments = parser.parse_args()
    settings = parse_assignments(arguments.set)
    config, _ = resolve_config(apply_overrides(game_source(arguments.preset), settings))
    acting, learning = matrix_seconds(arguments.preset, config, settings)
    engine = engine_seconds(config, arguments.seconds)
    times = {"engine_us": 1e6 * engine, "acting_us": 1e6 * acting, "learning_us": 1e6 * learning}
    print(json.dumps(times | {"steps_per_s": usable_cores() / (engine + acting + learning)}))


if __name__ == "__main__":
    main()
