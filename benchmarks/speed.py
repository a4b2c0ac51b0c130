"""Every game's speed, beside its peer's and its ceiling. It rewrites their rows of the table in docs/performance.md.

    python -m benchmarks.speed [PRESET...] [--redis]

It needs an idle machine, for about 12 minutes. The peers' scripts are not in this repository: each prints
`agent_steps_per_s N` last, and their packages go into `.peer-venv`. A CPU with bfloat16 gets further rows.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.measuring import ROOT, command, rlgym_learn_python, set_flags, watch

PRESETS = ("rocket-bench", "rocket", "doom-bench", "doom", "dota", "starcraft", "moba")
PEERS = {
    "rocket-bench": ("rlgym-learn", "rocket_rlgym_learn.py"),
    "doom-bench": ("Sample Factory", "doom_sample_factory.py"),
}
BEGIN, END = "<!-- speed table: written by benchmarks.speed -->", "<!-- end of speed table -->"
COLUMNS = ("Preset", "Steps/s", "Peer", "Times the peer", "Engine, µs", "Matrix, µs", "Ceiling", "Of the ceiling", "MB")
DOOM_START_S = 15
BUSY = 0.05  # of the machine, taken by other processes


def peer_speed(preset, script, seconds):
    if preset == "doom-bench":
        from benchmarks import doom_speed

        return doom_speed.peer_speed(script, seconds)
    output = watch([rlgym_learn_python(), script, "--seconds", seconds]).output
    return float(output.rpartition("agent_steps_per_s")[2].split()[0])


def own_speed(preset, seconds, *flags):
    """Steps/s as the command reports them, and the most memory of its processes together."""
    with tempfile.TemporaryDirectory() as run:
        usage = watch(command("train", preset, "--minutes", seconds / 60, "--run", run, "--json", *flags))
    if usage.others_share > BUSY and "--redis" not in flags:
        print(f"warning: the machine was not idle for {preset}; {usage}", file=sys.stderr)
    status = json.loads(usage.output)
    if status["updates"] < 3:
        sys.exit(f"{preset} made {status['updates']} updates in {seconds:g} s, too few for a speed; raise --seconds")
    return status["steps_per_s"], usage.most_mb


def speed_through_redis(preset, seconds):
    from tests.servers import RedisServer

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(RedisServer(folder)).url()
        worker = stack.enter_context(
            subprocess.Popen(command("worker", url, "--cache", folder), stderr=subprocess.DEVNULL)
        )
        stack.callback(worker.terminate)
        return own_speed(preset, seconds, "--redis", url, "--set=actors=0", *set_flags(variants(preset)[""]))[0]


def ceiling_of(preset, settings):
    output = watch([sys.executable, "-m", "benchmarks.ceiling", preset, *set_flags(settings)]).output
    return json.loads(output.splitlines()[-1])


def variants(preset):
    """The settings of each row, by what its label adds to the preset's name."""
    import torch

    from sparring.models.precision import has_bfloat16

    rows = {"": {"device": "cpu", "precision": "float32"}}
    if preset in PEERS and has_bfloat16(torch.device("cpu")):
        rows[", bfloat16"] = {"device": "cpu", "precision": "bfloat16"}
    return rows


def row_of(label, speed, megabytes=None, peer=None, ceiling=None):
    cells = [label, f"{speed:,.0f}"]
    cells += [f"{peer[0]} {peer[1]:,.0f}", f"{speed / peer[1]:.2f}"] if peer else ["", ""]
    if ceiling:
        times = ceiling["engine_us"], ceiling["acting_us"] + ceiling["learning_us"]
        cells += [*(f"{time:,.1f}" for time in times), f"{ceiling['steps_per_s']:,.0f}"]
        cells.append(f"{speed / ceiling['steps_per_s']:.0%}")
    cells += [""] * (len(COLUMNS) - 1 - len(cells))
    return line_of([*cells, f"{megabytes:,.0f}" if megabytes else ""])


def line_of(cells):
    return f"| {' | '.join(cells)} |"


def measure(preset, arguments):
    """Yields the table's rows. The peers have only float32."""
    seconds, peer = arguments.seconds * (2 if preset in PEERS else 1), None
    if preset in PEERS and not arguments.no_peers:
        name, script = PEERS[preset]
        peer = name, peer_speed(preset, arguments.peers / script, 0.75 * seconds)
    seconds += DOOM_START_S * preset.startswith("doom")
    for suffix, settings in variants(preset).items():
        ceiling = ceiling_of(preset, settings)  # first: it compiles the game
        speed, megabytes = own_speed(preset, seconds, *set_flags(settings))
        yield row_of(f"`{preset}`{suffix}", speed, megabytes, peer, ceiling)
    if arguments.redis and preset == "rocket-bench":
        yield row_of(f"`{preset}`, through Redis", speed_through_redis(preset, seconds))


def with_row(page, row):
    """The page with `row` in its table, in place of the one with the same label."""
    before, _, rest = page.partition(BEGIN)
    table, _, after = rest.partition(END)
    rows = {line.split("|")[1].strip(): line for line in [*table.strip().splitlines()[2:], row]}
    labels = sorted(rows, key=lambda label: (PRESETS.index(label.split("`")[1]), label))
    lines = [BEGIN, "", line_of(COLUMNS), "|---" * len(COLUMNS) + "|", *map(rows.get, labels), "", END]
    return before + "\n".join(lines) + after


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"by default {', '.join(PRESETS)}")
    parser.add_argument("--seconds", type=float, default=30, help="of training; twice that where there is a peer")
    parser.add_argument("--peers", type=Path, default=ROOT.parent / "shared" / "peers", help="their scripts' folder")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--redis", action="store_true", help="also rocket-bench with all actors in a worker")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "performance.md")
    parser.add_argument("--print-only", action="store_true", help="leave the page as it is")
    arguments = parser.parse_args()
    arguments.peers, presets, page = arguments.peers.absolute(), arguments.presets or PRESETS, arguments.page
    for preset in presets:
        if preset not in PRESETS:
            parser.error(f"{preset} is not one of {', '.join(PRESETS)}")
        if preset in PEERS and not arguments.no_peers and not (script := arguments.peers / PEERS[preset][1]).is_file():
            parser.error(f"{script} is missing; give its folder with --peers, or use --no-peers")
    if not arguments.print_only and not (page.is_file() and END in page.read_text("utf-8").partition(BEGIN)[2]):
        parser.error(f"{page} needs the lines {BEGIN} and {END}")
    print(line_of(COLUMNS), flush=True)
    for preset in presets:
        for row in measure(preset, arguments):
            print(row, flush=True)
            if not arguments.print_only:
                page.write_text(with_row(page.read_text("utf-8"), row), "utf-8")


if __name__ == "__main__":
    main()
