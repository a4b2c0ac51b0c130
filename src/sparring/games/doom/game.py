"""Doom deathmatch behind the `Game` interface.

`start` and `send` set engines going in other processes, and `poll` gathers those that are done.
Shapes: M matches, S seats, P players (the seats, then those beside them).
"""

import math
import os
import secrets
import sys
import time
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict
from pathlib import Path

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step, Taken
from sparring.core.scene import Picture, Sketch, Stage
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Image, Mode, Vector, View
from sparring.games.common.paths import require_writable_folder
from sparring.games.common.phases import BackedGame
from sparring.games.doom.actions import head_tables
from sparring.games.doom.children import require_process_groups
from sparring.games.doom.choosing import choose_rules
from sparring.games.doom.controls import Controls
from sparring.games.doom.exchange import MAP_ENDED, RUNNING, TIME_UP, Exchange, Kind, Lineup
from sparring.games.doom.hall import FAILED, Hall
from sparring.games.doom.observation import SEEN, observe
from sparring.games.doom.rewards import DEFAULT_WEIGHTS, TERM, ranks_of, reward_terms, wins_of
from sparring.games.doom.rules import TICS_PER_S
from sparring.games.doom.settings import GameSettings

__all__ = ["GameSettings", "make"]

_STATUS = {RUNNING: Status.RUNNING, TIME_UP: Status.TRUNCATED, MAP_ENDED: Status.TERMINATED, FAILED: Status.ABORTED}
_STATS = {"frags": "frag", "deaths": "death", "hits": "hit", "damage": "damage", "ammo_spent": "ammo_spent"}
_COLOURS = ("#3b82f6", "#f97316", "#22c55e", "#ef4444", "#a855f7", "#eab308", "#14b8a6", "#ec4899")


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return Doom(settings, slots)


def _mode_name(seats: int) -> str:
    return {1: "solo", 2: "duel"}.get(seats, f"ffa{seats}")


class Doom(BackedGame[Hall]):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        require_process_groups()
        super().__init__(slots)
        self._settings = settings
        self._rules, added = choose_rules(settings)
        self._added = [self._rules.variables.index(name) for name in added if name not in SEEN]
        self._heads = head_tables(self._rules.buttons, settings.turns)
        self._controls = Controls(self._rules.buttons, self._heads)
        width, height = settings.resolution
        view = View(
            {"screen": Image(height, width, 3), "variables": Vector(len(SEEN) + 1 + len(self._added))},
            {name: Categorical(len(table), masked=False) for name, table in self._heads.items()},
        )
        modes = {_mode_name(seats): Mode(tuple(range(seats))) for seats in settings.players}
        self.spec = GameSpec({DEFAULT: view}, modes, dict(DEFAULT_WEIGHTS), bots=("scripted",))
        self._seats = seats = self.spec.seats
        self._exchange = Exchange(self._rules, slots, seats, height, width)
        self._is_closed = False
        self._started = 0

        self._agents = np.zeros((slots, seats), bool)  # seats whose actions come from `send`
        self._bots: np.ndarray = np.zeros(self._exchange.frags.shape, bool)  # [slots, P]
        self._lineups: dict[int, Lineup] = {}  # of each slot's latest match
        self._variables, self._frags = self._exchange.variables.copy(), self._exchange.frags.copy()  # as last polled
        self._sums = np.zeros((slots, len(TERM)))  # of the agents' terms in this match

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        hall = self.backend
        self.abort(matches)
        for row, slot in enumerate(matches.tolist()):
            lineup = self._lineups[slot] = self._lineup(slot, setups, row)
            kinds = np.array([*lineup.kinds, *[""] * (self._bots.shape[1] - len(lineup.kinds))])
            self._agents[slot], self._bots[slot] = kinds[: self._seats] == Kind.AGENT, kinds == Kind.BOT
            hall.begin(lineup)
        self.phases.start(matches)
        self._sums[matches] = 0

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        self.phases.require_waiting(matches)
        buttons = np.zeros((len(matches), *self._exchange.buttons.shape[1:]))
        for name, table in self._heads.items():
            chosen = np.where(self._agents[matches], actions[DEFAULT][name], 0)
            if chosen.min() < 0 or chosen.max() >= len(table):
                raise GameError(f"an action is outside its head; {name} must be from 0 to {len(table) - 1}")
            buttons += table[chosen]
        self._exchange.buttons[matches] = buttons
        self.phases.send(matches)
        for slot in matches.tolist():
            self.backend.step(slot)

    def poll(self, timeout: float) -> Step:
        answers = self.opened.answers(timeout) if self.opened else {}
        matches = np.array(list(answers), np.intp)
        status = np.array([_STATUS[answer] for answer in answers.values()], np.int8)
        exchange, seats = self._exchange, self._seats
        variables, frags = exchange.variables[matches], exchange.frags[matches]
        new_frags = (frags - self._frags[matches])[:, :seats]
        rewards = reward_terms(self._variables[matches], variables, new_frags, self._rules.frame_skip)
        rewards[~self.phases.were_sent(matches) | (status == Status.ABORTED)] = 0
        self._variables[matches], self._frags[matches] = variables, frags
        self.phases.wait(matches)
        self._sums[matches] += (rewards * self._agents[matches, :, None]).sum(1)
        seen = {"screen": exchange.pixels[matches], "variables": observe(variables, frags, self._added)}
        step = Step(
            matches=matches,
            observations={DEFAULT: seen},
            masks={DEFAULT: {}},
            acting=self._agents[matches] & (status == Status.RUNNING)[:, None],
            rewards=rewards,
            status=status,
            ranks=ranks_of(frags)[:, :seats],
            # A person takes a bot's seat, whose rating must not get the result.
            taken=Taken(~self._agents[matches], {}) if self._settings.person else None,
        )
        if (ended := status != Status.RUNNING).any():
            whole = ended & (status != Status.ABORTED)
            rewards[whole, :, TERM["win"]] = wins_of(frags[whole])[:, :seats]
            step.stats.update(self._stats(matches, frags))
            self.abort(matches[ended])
        return step

    def close(self) -> None:
        super().close()
        if not self._is_closed:
            os.close(self._exchange.file)
        self._is_closed = True

    def film(self, match: int, wanted: bool) -> None:
        self._exchange.filmed[match] = wanted

    def stage(self, match: int) -> Stage:
        seats = range(self._lineups[match].seats)
        return Stage(teams={f"Player {seat + 1}": _COLOURS[seat] for seat in seats})

    def scene(self, match: int) -> Sketch:
        """A bot has no engine, and so no picture. Where only bots play, a spectator looks through the eyes of one."""
        lineup, screens, tics = self._lineups[match], self._exchange.screens[match], int(self._exchange.tics[match])
        pictures = [Picture(screens[seat], seat) for seat in np.flatnonzero(self._agents[match]).tolist()]
        if set(lineup.kinds) == {Kind.BOT}:
            pictures = [Picture(screens[0])]
        return Sketch(pictures=pictures, seconds=tics / TICS_PER_S, caption=_caption(lineup, self._frags[match], tics))

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return [self._controls.name(head, choice) for choice in choices]

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return self._controls.legend()

    def action_for_keys(self, match: int, seat: int, held: Set[str]) -> Mapping[str, int]:
        return self._controls.choose(held)

    def check_files(self) -> None:
        require_writable_folder("game.record", self._settings.record)

    def _open(self) -> Hall:
        settings = self._settings
        if settings.person and sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            raise SparringError("game.person needs a window, but DISPLAY is not set; run it on a desktop")
        settings.prepare_to_play()
        if settings.record:
            _require_writable(Path(settings.record))
        job = {
            "rules": asdict(self._rules),
            "exchange": self._exchange.arguments,
            "fence": settings.fence,
            "source": {"wad": settings.wad, "map": self._rules.map, "config": settings.config},
        }
        return Hall(job, self._exchange.file, len(self.phases), settings.usable_cores(), settings.timeout_s)

    def _lineup(self, slot: int, setups: Setups, row: int) -> Lineup:
        settings, mode, seed = self._settings, int(setups.mode[row]), int(setups.seed[row])
        if not 0 <= mode < len(settings.players):
            raise GameError(f"there is no mode {mode}; give an index into {', '.join(self.spec.modes)}")
        seats = settings.players[mode]
        kinds = [Kind.AGENT if bot == NO_BOT else Kind.BOT for bot in setups.bots[row, :seats]]
        if settings.person and Kind.BOT in kinds:
            kinds[kinds.index(Kind.BOT)] = Kind.PERSON
        elif settings.person:
            kinds.append(Kind.PERSON)
        record = ""
        if settings.record and self._started % settings.record_every == 0:
            # Not the process's id, which is the same in each of several containers that share the folder.
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{self._started}-{secrets.token_hex(4)}"
            record = os.path.join(settings.record, name)
        self._started += 1
        tics = round((settings.match_s if setups.rated[row] else settings.time_limit_s) * TICS_PER_S)
        return Lineup(slot, seed, tics, seats, kinds + [Kind.BOT] * settings.bots, record)

    def _stats(self, matches: np.ndarray, frags: np.ndarray) -> Arrays:
        agents, bots = self._agents[matches].sum(1), self._bots[matches]
        with np.errstate(invalid="ignore"):  # NaN where there is no such player
            stats = {name: self._sums[matches, TERM[term]] / agents for name, term in _STATS.items()}
            stats["bot_frags"] = np.where(bots, frags, 0).sum(1) / bots.sum(1)
        return stats | {"seconds": self._exchange.tics[matches] / TICS_PER_S}


def _caption(lineup: Lineup, frags: np.ndarray, tics: int) -> str:
    counts = [str(int(count)) for count in frags[: len(lineup.kinds)]]
    beside = f" (others {', '.join(counts[lineup.seats :])})" if len(counts) > lineup.seats else ""
    minutes, seconds = divmod(math.ceil((lineup.tics - tics) / TICS_PER_S), 60)
    return f"Frags {' : '.join(counts[: lineup.seats])}{beside} · {minutes}:{seconds:02} left"


def _require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SparringError(f"game.record is {folder}, which cannot be made a folder: {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise SparringError(f"game.record is {folder}, which cannot be written to; choose another folder")
