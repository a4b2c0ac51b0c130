"""Trains with no setting but `algorithm = "alphazero"`, then plays opponents that it never trained on.

python -m benchmarks.alphazero [NAME...] [--speed STEPS_PER_S] [--seed S] [--keep DIR]

Minutes and `--speed` are as in `benchmarks.learning`. A run that is already in `--keep` is not trained again.
`connect-four` needs the solver: `pip install bitbully`. `speed` installs its peer into a virtual environment.
"""

import argparse
import json
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pyspiel
import torch

from benchmarks.learning import REFERENCE_SPEED
from benchmarks.measuring import ROOT, peer_python, score_text, sparring
from sparring import load, match
from sparring.algorithms.search.tree import Forest
from sparring.players.loading import load_player

MATCHES, SEARCH = 200, 200
PEER = "open_spiel==2.0.2 jax flax optax chex orbax-checkpoint"


def against_mcts(run):
    for flags in (("--search", SEARCH), ()):
        result = sparring("match", run, "mcts:1000", "--matches", MATCHES, *flags)
        print(f"  {'with search' if flags else 'bare'}, against mcts:1000: {score_text(result)}", flush=True)


def tic_tac_toe(train):
    """Each match opens with up to four random moves that leave it not lost. The opponent takes any best move."""
    game, rng = pyspiel.load_game("tic_tac_toe"), np.random.default_rng(0)
    player = load(train("tic_tac_toe", 1), search=SEARCH, seed=0)

    @cache
    def value(moves):  # for seat 0
        state = played(game, moves)
        if state.is_terminal():
            return state.returns()[0]
        return (min if len(moves) % 2 else max)(value((*moves, move)) for move in state.legal_actions())

    results = []
    while len(results) < MATCHES:
        seat, state = len(results) % 2, played(game, rng.permutation(9)[: rng.integers(5)].tolist())
        if (1 - 2 * seat) * value(tuple(state.history())) < 0:
            continue
        while not state.is_terminal():
            moves = tuple(state.history())
            if state.current_player() == seat:
                state.apply_action(player.act(state, seat))
            else:
                state.apply_action(rng.choice([m for m in state.legal_actions() if value((*moves, m)) == value(moves)]))
        results.append(state.returns()[seat])
    print(f"  against perfect play: {results.count(1)} won, {results.count(0)} drawn, {results.count(-1)} lost")


def connect_four(train):
    """The solver judges positions from the bare network's matches against MCTS, where some move would do worse."""
    import bitbully

    against_mcts(run := train("connect_four", 10))
    game, solver = pyspiel.load_game("connect_four"), bitbully.BitBully()
    players = {"bare": load(run, seed=0), "with search": load(run, search=SEARCH, seed=0)}
    opponent, kept = load("mcts:1000", game="openspiel:connect_four", seed=0), {name: [] for name in players}
    for number in range(40):
        state = game.new_initial_state()
        while not state.is_terminal():
            if (seat := state.current_player()) != number % 2:
                state.apply_action(opponent.act(state, seat))
                continue
            scores = solver.score_all_moves(bitbully.Board(state.history()))
            results = {move: np.sign(score) for move, score in scores.items()}
            moves = {name: player.act(state, seat) for name, player in players.items()}
            for name, move in moves.items() if len({*results.values()}) > 1 else ():
                kept[name].append(results[move] == max(results.values()))
            state.apply_action(moves["bare"])
    for name, own in kept.items():
        print(f"  {name}, it keeps the solver's result in {np.mean(own):.1%} of {len(own)} positions", flush=True)


def second_game(train):
    against_mcts(train("breakthrough(rows=6,columns=6)", 10))


def speed(train):
    """One core each, in Connect Four, with residual networks of the same width and depth."""
    run = train("connect_four", 10)
    network = load_player(str(run)).agent.settings
    peer = peer_python(ROOT / ".peer-venv" / "alphazero", PEER), ROOT / "benchmarks" / "alphazero_peer.py"
    sizes = map(str, (network.residual_channels, network.residual_blocks, SEARCH))
    theirs = json.loads(subprocess.run([*peer, *sizes], check=True, capture_output=True, text=True).stdout)
    torch.set_num_threads(1)
    match(run, "random", matches=2, search=2)  # loads the kernels
    simulations, select = [], Forest.select
    Forest.select = lambda forest, visits: simulations.append(len(visits)) or select(forest, visits)
    began = time.perf_counter()
    match(run, run, matches=256, search=SEARCH)
    ours = sum(simulations) / (time.perf_counter() - began)
    print(f"  {ours:,.0f} simulations/s, and OpenSpiel's AlphaZero {theirs:,.0f}: {ours / theirs:.1f} times")


def played(game, moves):
    state = game.new_initial_state()
    for move in moves:
        state.apply_action(move)
    return state


TASKS = {task.__name__.replace("_", "-"): task for task in (tic_tac_toe, connect_four, second_game, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--speed", type=float, default=REFERENCE_SPEED)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:

        def train(game, minutes):
            run = (arguments.keep or Path(scratch)).absolute() / game.partition("(")[0]
            if not run.exists():
                flags = f"--minutes={minutes * REFERENCE_SPEED / arguments.speed}", f"--seed={arguments.seed}"
                sparring("train", f"openspiel:{game}", "--set=algorithm=alphazero", *flags, "--run", run)
            print(f"{game}, {sparring('status', run)['steps']:,} steps", flush=True)
            return run

        for name in arguments.names or TASKS:
            TASKS[name](train)


if __name__ == "__main__":
    main()
