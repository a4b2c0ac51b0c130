"""Plays Rocket League players up Nexto's ladder. A rung is the least handicap at which one scores over 0.5.

python -m benchmarks.rocket_ladder nexto-model.pt PLAYER... [--handicaps 0.4 0.3 0.2 0.1 0] [--matches 400]
"""

import argparse
import tempfile
from pathlib import Path

import tomli_w

from benchmarks.measuring import score_text
from sparring.evaluation.matches import MatchResult
from sparring.evaluation.seating import choose_game, load_players, open_runner
from sparring.players.loading import load_player
from sparring.rollout.series import play_series

KICKOFF_DECISIONS = 135  # 9 s, by which a goal that follows from the kickoff has been scored


def play(player, opponent, matches):
    """As `sparring.match`. It also gives the scores of the matches that the kickoff did not decide."""
    players = load_players([player, opponent], "rocket", None)
    table = choose_game(players, "rocket", None)
    with open_runner(players, table, matches, 0, None, False) as (runner, seated, mode):
        series = play_series(runner, *seated, mode, matches, on_restart=lambda: None)
    return MatchResult.of(series, "simulator"), series.scores[series.lengths > KICKOFF_DECISIONS]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nexto", help="your own copy of nexto-model.pt")
    parser.add_argument("players", nargs="+", metavar="PLAYER")
    parser.add_argument("--handicaps", type=float, nargs="+", default=[0.4, 0.3, 0.2, 0.1, 0])
    parser.add_argument("--matches", type=int, default=400)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, opponent = Path(folder, "nexto.safetensors"), Path(folder, "nexto.toml")
        model.write_bytes(load_player(arguments.nexto).model.to_bytes())  # converting it is slow, so do it once
        for player in arguments.players:
            rung = "none"
            for handicap in sorted(arguments.handicaps, reverse=True):
                opponent.write_text(tomli_w.dumps({"player": model.name, "handicap": handicap}))
                result, long = play(player, opponent, arguments.matches)
                scores = f"{score_text(vars(result))}; {long.mean():.2f} in the {len(long)} that lasted over 9 s"
                print(f"{player} against Nexto at {handicap:g}: {scores}", flush=True)
                rung = handicap if result.score > 0.5 else rung
            print(f"{player} is on rung {rung}")


if __name__ == "__main__":
    main()
