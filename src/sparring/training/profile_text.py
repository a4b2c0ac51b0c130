"""A run's profile as text, with what to change."""

from collections import Counter

from sparring.core.stopwatch import Laps, Part

ACTORS, TRAINER = "actors", "trainer"
_SHOWN_FUNCTIONS = 12
_ADVICE = {
    Part.GAME: "The game takes most. Add cores or workers, or make its step cheaper.",
    Part.POLICY: "Choosing actions takes most. Raise acting.matches, shrink the network, or set acting.gpu=true.",
    Part.ACTING: "The cost of each round of play takes most. Raise acting.matches, so that a round holds more steps.",
    Part.REPORTS: "Moving experience and weights takes most. Raise ppo.batch_steps.",
    Part.LEARNING: "Learning takes most. Lower ppo.epochs, shrink the network, or use a GPU.",
    Part.BOOKKEEPING: "Bookkeeping takes most. Raise league.snapshot_every and checkpoint_every_s.",
}


def profile_text(parts: dict[str, Laps], functions: dict[str, Counter[str]], steps: int) -> str:
    """`parts` and `functions` have the seconds of the actors and of the trainer, in which `steps` were learned from."""
    if not steps:
        return "The run ended before its second update, so there is no profile; give it longer."
    lines = [f"Where the time went, over the {steps:,} steps after the first update"]
    for process in (ACTORS, TRAINER):
        lines += _part_lines(process, parts[process], steps)
    for process in (ACTORS, TRAINER):
        lines += _function_lines(process, functions[process], _clock_s(parts[process]))
    return "\n".join([*lines, "", _advice(parts[ACTORS], parts[TRAINER])])


def _advice(actors: Laps, trainer: Laps) -> str:
    if not actors and _waiting_share(trainer) > 0.5:
        return "The trainer mostly waits for experience. Add actors or workers."
    # The side that waits less holds the other up.
    slower = min((laps for laps in (actors, trainer) if laps), key=_waiting_share)
    working = {Part(part): clock_s for part, (clock_s, _) in slower.items() if part != Part.WAITING}
    return _ADVICE[max(working, key=working.__getitem__)]


def _clock_s(laps: Laps) -> float:
    return sum(clock_s for clock_s, _ in laps.values())


def _waiting_share(laps: Laps) -> float:
    return laps.get(Part.WAITING, (0, 0))[0] / _clock_s(laps)


def _part_lines(process: str, laps: Laps, steps: int) -> list[str]:
    rows = [
        f"  {part:12} {clock_s / _clock_s(laps):13.0%} {cpu_s / steps * 1e6:14,.1f}"
        for part, (clock_s, cpu_s) in sorted(laps.items(), key=lambda item: -item[1][0])
    ]
    return ["", f"{process.capitalize():14} {'share of time':>13} {'CPU us a step':>14}", *rows] if rows else []


def _function_lines(process: str, seconds: Counter[str], total_s: float) -> list[str]:
    rows = [f"  {own_s / total_s:4.0%}  {name}" for name, own_s in seconds.most_common(_SHOWN_FUNCTIONS)]
    return ["", f"Functions that took most of the time of the {process}", *rows] if rows else []
