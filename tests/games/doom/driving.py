"""Ways to play Doom's matches, and to find its engines."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

from sparring.core.game import NO_BOT, Setups, Status
from sparring.core.spec import DEFAULT


@dataclass
class Played:
    terms: list[str]
    rewards: list = field(default_factory=list)  # each [S, R]
    screens: list = field(default_factory=list)
    variables: list = field(default_factory=list)
    acting: list = field(default_factory=list)
    status: int = Status.RUNNING
    ranks: list = field(default_factory=list)
    stats: dict = field(default_factory=dict)

    def total(self, term):
        return np.sum(self.rewards, 0)[:, self.terms.index(term)].tolist()


def start(game, slots=(0,), *, bots=(), seed=0, rated=False, mode=0):
    seats = np.full((len(slots), game.spec.seats), NO_BOT)
    seats[:, list(bots)] = 0
    same = np.ones(len(slots), int)
    game.start(np.array(slots), Setups(same * mode, same * seed, seats, same * rated > 0))


def finish(game, slots=(0,), choose=lambda slot, step: {}, timeout_s=200):
    """Plays these matches out. `choose` gives some heads' choices, for all seats or for each."""
    played = {slot: Played(list(game.spec.rewards)) for slot in slots}
    deadline = time.monotonic() + timeout_s
    while any(match.status == Status.RUNNING for match in played.values()):
        assert time.monotonic() < deadline
        step = game.poll(0.05)
        for row, slot in enumerate(step.matches.tolist()):
            match, seen = played[slot], step.observations[DEFAULT]
            match.rewards.append(step.rewards[row])
            match.screens.append(seen["screen"][row])
            match.variables.append(seen["variables"][row])
            match.acting.append(step.acting[row].tolist())
            match.status, match.ranks = step.status[row], step.ranks[row].tolist()
            match.stats = {name: values[row] for name, values in step.stats.items()}
            if match.status == Status.RUNNING:
                chosen, blank = choose(slot, len(match.rewards) - 1), np.zeros((1, game.spec.seats), np.int32)
                heads = game.spec.views[DEFAULT].actions
                game.send(np.array([slot]), {DEFAULT: {head: blank + chosen.get(head, 0) for head in heads}})
    return list(played.values())


def play(game, choose=lambda slot, step: {}, **setup):
    start(game, **setup)
    return finish(game, choose=choose)[0]


def processes_in(scratch):
    """The clean-up process, the engines and their parent processes."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(scratch)):
                found.append(process)
    return found


def engines_in(scratch):
    """The engines of each child process, host first."""
    groups = {}
    for process in processes_in(scratch):
        with suppress(psutil.Error):
            if "+viz_instance_id" in (words := process.cmdline()):
                groups.setdefault(process.ppid(), []).insert(0 if "-host" in words else 99, process)
    return [groups[parent] for parent in sorted(groups)]


def shared_memory():
    return set(Path("/dev/shm").glob("ViZDoom*"))


def leftovers(scratch, shared_before):
    return [*processes_in(scratch), *scratch.glob("sparring-doom-*"), *(shared_memory() - shared_before)]
