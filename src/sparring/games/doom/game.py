"""Doom deathmatch behind the `Game` interface.

`start` and `send` give work to engines in other processes, and `poll` collects the results.
Shapes: P players (the seats, then the extra bots and the person).
"""

import math
import os
import secrets
import sys
import time
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step, Taken
from sparring.core.scene import Picture, Sketch, Stage
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Image, Mode, Vector, View
from sparring.games.common.options import require_writable_folder
from sparring.games.common.slots import BackendGame
from sparring.games.doom.actions import Controls, head_tables
from sparring.games.doom.configure import make_engine_config
from sparring.games.doom.engine_pool import FAILED, EnginePool
from sparring.games.doom.observation import OBSERVED, observe
from sparring.games.doom.protocol import MAP_ENDED, RUNNING, TICS_PER_S, TIME_UP, MatchSetup, PlayerKind, SharedArrays
from sparring.games.doom.rewards import DEFAULT_WEIGHTS, TERM, ranks_of, reward_terms, wins_of
from sparring.games.doom.settings import GameSettings
from sparring.games.doom.spawner import require_process_groups

_STATUS = {RUNNING: Status.RUNNING, TIME_UP: Status.TRUNCATED, MAP_ENDED: Status.TERMINATED, FAILED: Status.ABORTED}
_STATS = {"frags": "frag", "deaths": "death", "hits": "hit", "damage": "damage", "ammo_spent": "ammo_spent"}
_COLOURS = ("#3b82f6", "#f97316", "#22c55e", "#ef4444", "#a855f7", "#eab308", "#14b8a6", "#ec4899")


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return Doom(settings, slots)


def _mode_name(seats: int) -> str:
    return {1: "solo", 2: "duel"}.get(seats, f"ffa{seats}")


class Doom(BackendGame[EnginePool]):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        require_process_groups()
        super().__init__(slots)
        self._settings = settings
        self._config, added = make_engine_config(settings)
        self._added = [self._config.variables.index(name) for name in added if name not in OBSERVED]
        self._heads = head_tables(self._config.buttons, settings.turns)
        self._controls = Controls(self._config.buttons, self._heads)
        width, height = settings.resolution
        view = View(
            {"screen": Image(height, width, 3), "variables": Vector(len(OBSERVED) + 1 + len(self._added))},
            {name: Categorical(len(table), masked=False) for name, table in self._heads.items()},
        )
        modes = {_mode_name(seats): Mode(tuple(range(seats))) for seats in settings.players}
        self.spec = GameSpec({DEFAULT: view}, modes, dict(DEFAULT_WEIGHTS), bots=("scripted",))
        self._seats = seats = self.spec.seats
        self._shared = SharedArrays(self._config, slots, seats, height, width)
        self._is_closed = False
        self._matches_started = 0

        self._agents = np.zeros((slots, seats), bool)  # seats whose actions come from `send`
        self._bots: np.ndarray = np.zeros(self._shared.frags.shape, bool)  # [slots, P]
        self._setups: dict[int, MatchSetup] = {}  # each slot's latest match
        self._variables, self._frags = self._shared.variables.copy(), self._shared.frags.copy()  # as last polled
        self._term_sums = np.zeros((slots, len(TERM)))  # the agents' reward terms, summed over this match

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        pool = self.backend
        self.abort(matches)
        for row, slot in enumerate(matches.tolist()):
            setup = self._setups[slot] = self._make_setup(slot, setups, row)
            kinds = np.array([*setup.kinds, *[""] * (self._bots.shape[1] - len(setup.kinds))])
            self._agents[slot], self._bots[slot] = kinds[: self._seats] == PlayerKind.AGENT, kinds == PlayerKind.BOT
            pool.begin(setup)
        self.phases.start(matches)
        self._term_sums[matches] = 0

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        self.phases.require_waiting(matches)
        buttons = np.zeros((len(matches), *self._shared.buttons.shape[1:]))
        for name, table in self._heads.items():
            chosen = np.where(self._agents[matches], actions[DEFAULT][name], 0)
            if chosen.min() < 0 or chosen.max() >= len(table):
                raise GameError(f"an action is out of range; {name} must be from 0 to {len(table) - 1}")
            buttons += table[chosen]
        self._shared.buttons[matches] = buttons
        self.phases.send(matches)
        for slot in matches.tolist():
            self.backend.step(slot)

    def poll(self, timeout: float) -> Step:
        replies = self.opened.replies(timeout) if self.opened else {}
        matches = np.array(list(replies), np.intp)
        status = np.array([_STATUS[reply] for reply in replies.values()], np.int8)
        shared, seats = self._shared, self._seats
        variables, frags = shared.variables[matches], shared.frags[matches]
        new_frags = (frags - self._frags[matches])[:, :seats]
        rewards = reward_terms(self._variables[matches], variables, new_frags, self._config.frame_skip)
        rewards[~self.phases.were_sent(matches) | (status == Status.ABORTED)] = 0
        self._variables[matches], self._frags[matches] = variables, frags
        self.phases.wait(matches)
        self._term_sums[matches] += (rewards * self._agents[matches, :, None]).sum(1)
        observations = {"screen": shared.pixels[matches], "variables": observe(variables, frags, self._added)}
        step = Step(
            matches=matches,
            observations={DEFAULT: observations},
            masks={DEFAULT: {}},
            acting=self._agents[matches] & (status == Status.RUNNING)[:, None],
            rewards=rewards,
            status=status,
            ranks=ranks_of(frags)[:, :seats],
            # A person plays in a bot's seat, and the result must not count towards that bot's rating.
            taken=Taken(~self._agents[matches], {}) if self._settings.person else None,
        )
        if (ended := status != Status.RUNNING).any():
            finished = ended & (status != Status.ABORTED)
            rewards[finished, :, TERM["win"]] = wins_of(frags[finished])[:, :seats]
            step.stats.update(self._stats(matches, frags))
            self.abort(matches[ended])
        return step

    def close(self) -> None:
        super().close()
        if not self._is_closed:
            os.close(self._shared.file)
        self._is_closed = True

    def film(self, match: int, wanted: bool) -> None:
        self._shared.captured[match] = wanted

    def stage(self, match: int) -> Stage:
        seats = range(self._setups[match].seats)
        return Stage(teams={f"Player {seat + 1}": _COLOURS[seat] for seat in seats})

    def scene(self, match: int) -> Sketch:
        """A bot has no engine and so no screen. If only bots play, a spectator shows the view of one."""
        setup, screens, tics = self._setups[match], self._shared.screens[match], int(self._shared.tics[match])
        pictures = [Picture(screens[seat], seat) for seat in np.flatnonzero(self._agents[match]).tolist()]
        if set(setup.kinds) == {PlayerKind.BOT}:
            pictures = [Picture(screens[0])]
        frags = self._frags[match, : len(setup.kinds)]
        counts = " to ".join(f"{count:.0f}" for count in sorted(frags.tolist(), reverse=True))
        reason = f"{counts} frags when {'time ran out' if tics >= setup.tics else 'the map ended'}"
        return Sketch(pictures=pictures, seconds=tics / TICS_PER_S, caption=_caption(setup, frags, tics), reason=reason)

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return [self._controls.name(head, choice) for choice in choices]

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return self._controls.legend()

    def action_for_keys(self, match: int, seat: int, held: Set[str]) -> Mapping[str, int]:
        return self._controls.choose(held)

    def check_files(self) -> None:
        require_writable_folder("game.record", self._settings.record)

    def _open(self) -> EnginePool:
        settings = self._settings
        if settings.person and sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            raise SparringError("game.person needs a window, but DISPLAY is not set; run it on a desktop")
        settings.prepare_to_play()
        if settings.record:
            _make_record_folder(settings.record)
            self.check_files()
        job = {
            "config": asdict(self._config),
            "shared": self._shared.arguments,
            "isolate": settings.fence,
            "source": {"wad": settings.wad, "map": self._config.map, "config": settings.config},
        }
        return EnginePool(job, self._shared.file, len(self.phases), settings.usable_cores(), settings.timeout_s)

    def _make_setup(self, slot: int, setups: Setups, row: int) -> MatchSetup:
        settings, mode, seed = self._settings, int(setups.mode[row]), int(setups.seed[row])
        if not 0 <= mode < len(settings.players):
            raise GameError(f"there is no mode {mode}; give an index into {', '.join(self.spec.modes)}")
        seats = settings.players[mode]
        kinds = [PlayerKind.AGENT if bot == NO_BOT else PlayerKind.BOT for bot in setups.bots[row, :seats]]
        if settings.person and PlayerKind.BOT in kinds:
            kinds[kinds.index(PlayerKind.BOT)] = PlayerKind.PERSON
        elif settings.person:
            kinds.append(PlayerKind.PERSON)
        record = ""
        if settings.record and self._matches_started % settings.record_every == 0:
            # The process id would not be unique among containers that share the folder.
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{self._matches_started}-{secrets.token_hex(4)}"
            record = os.path.join(settings.record, name)
        self._matches_started += 1
        tics = round((settings.match_s if setups.rated[row] else settings.time_limit_s) * TICS_PER_S)
        return MatchSetup(
            slot, seed, tics, seats, kinds + [PlayerKind.BOT] * settings.bots, record, settings.repeatable
        )

    def _stats(self, matches: np.ndarray, frags: np.ndarray) -> Arrays:
        agents, bots = self._agents[matches].sum(1), self._bots[matches]
        with np.errstate(invalid="ignore"):  # NaN where there is no such player
            stats = {name: self._term_sums[matches, TERM[term]] / agents for name, term in _STATS.items()}
            stats["bot_frags"] = np.where(bots, frags, 0).sum(1) / bots.sum(1)
        return stats | {"seconds": self._shared.tics[matches] / TICS_PER_S}


def _make_record_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise SparringError(f"game.record is {folder}, which cannot be made a folder: {error.strerror}") from None


def _caption(setup: MatchSetup, frags: np.ndarray, tics: int) -> str:
    counts = [str(int(count)) for count in frags]
    others = f" (others {', '.join(counts[setup.seats :])})" if len(counts) > setup.seats else ""
    minutes, seconds = divmod(math.ceil((setup.tics - tics) / TICS_PER_S), 60)
    return f"Frags {' : '.join(counts[: setup.seats])}{others} · {minutes}:{seconds:02} left"
