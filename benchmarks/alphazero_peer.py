"""Prints the simulations a second of OpenSpiel's Python AlphaZero in self-play. `benchmarks.alphazero` runs it.

python alphazero_peer.py WIDTH DEPTH SIMULATIONS
"""

import os
import sys
import tempfile
import time

import pyspiel
from open_spiel.python.algorithms import mcts
from open_spiel.python.algorithms.alpha_zero.evaluator import AlphaZeroEvaluator
from open_spiel.python.algorithms.alpha_zero.model_linen import Model

SECONDS = 15


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX has not started its threads yet
    width, depth, simulations = map(int, sys.argv[1:])
    game = pyspiel.load_game("connect_four")
    with tempfile.TemporaryDirectory() as folder:
        shape, choices = game.observation_tensor_shape(), game.num_distinct_actions()
        evaluator = AlphaZeroEvaluator(
            game, Model.build_model("resnet", shape, choices, width, depth, 0, 0.001, folder)
        )
    search = {"solve": False, "dirichlet_noise": (0.25, 1), "child_selection_fn": mcts.SearchNode.puct_value}
    bot, state = mcts.MCTSBot(game, 2, simulations, evaluator, **search), game.new_initial_state()
    bot.step(state)  # compiles the network
    began, moves = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        state.apply_action(bot.step(state))
        state, moves = game.new_initial_state() if state.is_terminal() else state, moves + 1
    print(moves * simulations / (time.perf_counter() - began))


if __name__ == "__main__":
    main()
