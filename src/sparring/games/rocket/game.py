"""Rocket League behind the `Game` interface.

`start` and `send` only record their arguments. `poll` then plays every waiting match, in one batch for each mode.
Shapes: M matches, S seats, C cars of one mode.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, OWN_VIEW, Arrays, Game, Setups, Status, Step, TeacherInputs, extra_view_name
from sparring.core.spec import DEFAULT, GameSpec, Mode, View
from sparring.games.common.extras import require_extra
from sparring.games.common.loading import warn_once
from sparring.games.common.options import require_writable_folder
from sparring.games.common.slots import Phases
from sparring.games.rocket.actions import LOOKUP_TABLE, nearest_rows
from sparring.games.rocket.bindings import ActionTable
from sparring.games.rocket.bots import scripted
from sparring.games.rocket.drawing import SceneBuilder
from sparring.games.rocket.engine import Arenas
from sparring.games.rocket.extra_views import ExtraViews, PartialSteps
from sparring.games.rocket.mirroring import is_mirrored
from sparring.games.rocket.recording import Recordings
from sparring.games.rocket.rewards import Rewards, sharing_matrix
from sparring.games.rocket.rules import Rules
from sparring.games.rocket.settings import BOT_VIEW, CARS, GameSettings
from sparring.games.rocket.starts.basic import vary_kickoff
from sparring.games.rocket.starts.mix import StartMix
from sparring.games.rocket.state import TICKS_PER_S, Scene, Transition, attack_signs
from sparring.games.rocket.stats import STATS, TEAM_STATS, MatchCounters, PooledStats
from sparring.games.rocket.translation import Translator, decisions_later, joined
from sparring.games.rocket.views import HEAD, PlayerInterface

if TYPE_CHECKING:
    from sparring.games.rocket.rlbot.real_game import RealArena


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return RocketLeague(settings, slots)


class RocketLeague(SceneBuilder, Recordings):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(settings)
        self._settings = settings
        self._cars = [CARS[name] for name in settings.modes]
        self._interface = PlayerInterface(settings, self._cars)
        modes = {str(name): Mode(tuple(int(sign < 0) for sign in attack_signs(CARS[name]))) for name in settings.modes}
        views = {DEFAULT: self._interface.view}
        self._rewards, self._starts = Rewards(settings.terms, slots), StartMix(settings)
        self.spec = GameSpec(views, modes, self._rewards.default_weights, bots=("scripted",), symmetric=True)
        self._seats = self.spec.seats
        action_table = self._action_table = ActionTable()
        self._first_control = action_table.add(np.concatenate(self._interface.controls))
        self._first_bot_control = action_table.add(LOOKUP_TABLE)
        self._extra_views = ExtraViews(settings, action_table, slots, self._seats)
        self._translators: dict[tuple[int, int], Translator] = {}  # by extra view and mode
        self._arenas = _arenas(settings, slots, action_table)
        self._partial_steps = [PartialSteps(slots, cars, settings.tick_skip) for cars in self._cars]
        self._counters = [MatchCounters(slots, cars) for cars in self._cars]
        self._pooled_stats = PooledStats(settings.tick_skip / TICKS_PER_S, settings.stats, slots)
        self._rules = Rules(settings, slots)

        self._phases = Phases(slots)
        self._mode = np.zeros(slots, np.intp)
        self._rated = np.zeros(slots, bool)
        self._varied = np.zeros(slots, bool)  # its next rated match gets a varied kickoff
        self._bots = np.zeros((slots, self._seats), bool)
        self._players = np.zeros((slots, self._seats), bool)  # seats whose actions come from `send`
        self._tracked = np.zeros((slots, self._seats), bool)  # those with the game's view, in training matches
        self._acting = np.zeros((slots, self._seats), bool)  # as of each match's latest step
        self._actions = np.zeros((slots, self._seats), np.intp)  # each seat's latest row of the action table
        self._mirrored = np.zeros(slots, bool)  # for those that have `mirror_view`, as of its latest step
        self._seeds = np.zeros(slots, np.int64)

    def add_view(self, table: Mapping[str, Any]) -> tuple[int, View]:
        return self._extra_views.add(table) or (OWN_VIEW, self._interface.view)

    def check_files(self) -> None:
        self._starts.check_files()
        require_writable_folder("game.record.folder", self._settings.record.folder)

    def read_weights(self, weights: np.ndarray) -> None:
        self._rewards.needed = np.flatnonzero(weights).tolist()

    def vary_openings(self, matches: np.ndarray, moves: int) -> None:
        self._varied[matches] = True

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        rated = setups.rated.astype(bool)
        for mode in sorted(set(setups.mode.tolist())):
            if not 0 <= mode < len(self._cars):
                raise GameError(f"there is no mode {mode}; give an index into {', '.join(self.spec.modes)}")
            rows = np.flatnonzero(setups.mode == mode)
            slots, seeds = matches[rows], setups.seed[rows]
            scene = self._starts.draw(seeds, rated[rows], self._cars[mode])
            if len(own := np.flatnonzero(self._varied[slots] & rated[rows])):
                scene[own], self._varied[slots[own]] = vary_kickoff(scene[own], seeds[own]), False
            self._arenas[mode].start(slots, scene, seeds)
            self._counters[mode].start(slots)
            for recorder in self._recorders:
                recorder.start(slots, seeds, rated[rows], self._arenas[mode].scene[slots])
        seated = np.arange(self._seats) < np.take(self._cars, setups.mode)[:, None]
        self._bots[matches] = seated & (setups.bots != NO_BOT)
        self._players[matches] = seated & (setups.bots == NO_BOT)
        views = None if setups.views is None else np.where(self._players[matches], setups.views, OWN_VIEW)
        self._extra_views.seat(matches, views, self._bots[matches])
        has_extra_view = self._extra_views.views[matches] != OWN_VIEW
        self._tracked[matches] = self._players[matches] & ~has_extra_view & ~rated[:, None]
        self._rules.start(matches, rated)
        self._rewards.start(matches)
        self._pooled_stats.start(matches)
        self._mode[matches], self._rated[matches], self._seeds[matches] = setups.mode, rated, setups.seed
        self._phases.start(matches)

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        advice = np.zeros(seats.shape, np.int32)
        for mode, (arenas, cars) in enumerate(zip(self._arenas, self._cars, strict=True)):
            rows = np.flatnonzero((self._mode[matches] == mode) & seats.any(axis=1))
            slots = matches[rows]
            scene = arenas.scene[slots]
            choices = scripted(scene)
            if (rated := self._rated[slots]).any():  # as in `record`: the match counts as the bot's own
                self._check_bots_view(LOOKUP_TABLE[choices[rated]])
                holding = rated & (arenas.ticks[slots] % BOT_VIEW["tick_skip"] >= self._settings.tick_skip)
                held = self._action_table.rows[self._actions[slots[holding], :cars]]
                choices[holding] = nearest_rows(LOOKUP_TABLE, held)
            advice[rows, :cars] = self._interface.allowed(self._interface.from_rlgym(choices, scene), scene)
        return {DEFAULT: {HEAD: advice}}

    def labels_previous_step(self, view: int) -> bool:
        return decisions_later(self._settings, self._extra_views.added[view].interface.settings) > 0

    def translate(self, view: int, matches: np.ndarray, seats: np.ndarray) -> TeacherInputs:
        modes, parts = self._mode[matches], []
        for mode in np.unique(modes).tolist():
            arenas, (slots, rows) = self._arenas[mode], np.unique(matches[modes == mode], return_inverse=True)
            if (view, mode) not in self._translators:
                teacher = self._extra_views.added[view].interface
                self._translators[view, mode] = Translator(self._interface, teacher, len(self._mode), self._cars[mode])
            cars = rows, seats[modes == mode]
            parts.append(self._translators[view, mode].translate(slots, arenas.scene[slots], arenas.ticks[slots], cars))
        return joined(parts, modes)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        self._phases.require_waiting(matches)
        acting, chosen, mirrored = self._acting[matches], self._actions[matches], self._mirrored[matches]
        if self._extra_views.any_in(matches):
            views = self._extra_views.views[matches]
            for number, extra in enumerate(self._extra_views.added):
                sent, first = actions.get(extra_view_name(number)), extra.first_control
                _choose(chosen, acting & (views == number), sent, extra.interface, first, mirrored)
            acting &= views == OWN_VIEW
        _choose(chosen, acting, actions.get(DEFAULT), self._interface, self._first_control, mirrored)
        self._actions[matches] = chosen
        self._phases.send(matches)

    def poll(self, timeout: float) -> Step:
        matches = self._phases.due()
        count = len(matches)
        observations, masks = self._interface.blank(count, self._seats), self._interface.blank_masks(count, self._seats)
        step = Step(
            matches=matches,
            observations={DEFAULT: observations},
            masks={DEFAULT: masks},
            acting=self._players[matches],
            rewards=np.zeros((count, self._seats, len(self.spec.rewards)), np.float32),
            status=np.zeros(count, np.int8),
            ranks=np.zeros((count, self.spec.teams), np.int32),
            stats=dict(zip(STATS, np.full((len(STATS), count), np.nan), strict=True)),
            team_stats=dict(zip(TEAM_STATS, np.zeros((len(TEAM_STATS), count, self.spec.teams)), strict=True)),
        )
        modes, sent = self._mode[matches], self._phases.were_sent(matches)
        self._phases.wait(matches)
        for mode, (arenas, cars) in enumerate(zip(self._arenas, self._cars, strict=True)):
            playing = modes == mode
            moving, rows = np.flatnonzero(playing & sent), np.flatnonzero(playing)
            if len(moving):
                self._play(mode, moving, step)
            if len(rows):
                slots = matches[rows]
                scene = arenas.scene[slots]
                if self._extra_views.any_in(slots):
                    self._extra_views.observe(step, rows, scene, arenas.ticks[slots])
                for name, array in self._interface.observe(scene).items():
                    observations[name][rows, :cars] = array
                for name, array in self._interface.masks(scene).items():
                    masks[name][rows, :cars] = array
                self._mirrored[slots] = is_mirrored(scene)
        self._acting[matches] = step.acting
        if step.status.any() and (self._pooled_stats.is_due or self._phases.are_all_idle()):
            self._pooled_stats.report(step, int(step.status.argmax()))
        return step

    def state_of(self, match: int) -> tuple[Scene, float]:
        mode, slots = self._mode[match], np.array([match])
        return self._arenas[mode].scene[slots], int(self._ticks(mode, slots)[0]) / TICKS_PER_S

    def scoreboard(self, match: int) -> str:
        return self._rules.caption(match) if self._rules.is_full_game[match] else ""

    def interface_of(self, match: int, seat: int) -> PlayerInterface:
        view = self._extra_views.views[match, seat]
        return self._interface if view < 0 else self._extra_views.added[view].interface

    def abort(self, matches: np.ndarray) -> None:
        self._phases.stop(matches)
        for arenas in self._arenas:
            arenas.drop(matches.tolist())
        for recorder in self._recorders:
            recorder.drop(matches)

    def close(self) -> None:
        self._phases.stop(slice(None))
        for arenas in self._arenas:
            arenas.close()

    def _check_bots_view(self, controls: np.ndarray) -> None:
        own, tables = self._settings, self._interface.controls
        if not (controls[:, :, None, None] == tables).all(axis=4).any(axis=3).all():
            raise GameError("scripted cannot be recorded with this game's actions; add --set game.actions=rlgym")
        if BOT_VIEW["tick_skip"] % own.tick_skip or own.action_delay != BOT_VIEW["action_delay"]:
            warn_once("scripted is recorded at this game's pace, so its score may not be that of its own")

    def _play(self, mode: int, rows: np.ndarray, step: Step) -> None:
        """Advance these rows of `step`, which share a mode, and fill in their rewards and endings."""
        arenas, cars, slots = self._arenas[mode], self._cars[mode], step.matches[rows]
        before = arenas.scene[slots]
        actions, bots = self._actions[slots, :cars], self._bots[slots, :cars]
        if self._extra_views.any_in(slots):
            ticks, parts = arenas.ticks[slots], self._partial_steps[mode]
            if (deciding := bots & self._extra_views.deciding(slots, ticks)[:, :cars]).any():
                actions = np.where(deciding, scripted(before) + self._first_bot_control, actions)
                self._actions[slots, :cars] = actions
            spans, due, delays = self._extra_views.timing(slots, ticks, cars)
            parts.begin(slots, ticks, before)
            after, events = arenas.step(slots, np.where(due, actions, arenas.held[slots]), delays, spans)
            whole, before, events = parts.end(slots, ticks + spans, events)
            if not len(whole):
                return
            rows, slots, after = rows[whole], slots[whole], after[whole]
        else:
            if bots.any():
                actions = np.where(bots, scripted(before) + self._first_bot_control, actions)
            after, events = arenas.step(slots, actions)
        ticks = arenas.ticks[slots]
        transition = Transition(before, after, events, self._settings.tick_skip / TICKS_PER_S, ticks / TICKS_PER_S)
        tracked = self._tracked[slots, :cars]
        step.rewards[rows, :cars] = self._share(self._rewards.compute(transition, slots), tracked)
        if tracked.any():
            self._pooled_stats.add_step(transition, slots, tracked)
        for recorder in self._recorders:
            recorder.add(slots, self._ticks(mode, slots), after, events)
        self._counters[mode].add(slots, events)
        step.status[rows], kickoff = self._rules.judge(slots, transition, ticks)
        ended = np.flatnonzero(step.status[rows])
        if len(stopped := np.concatenate([slots[ended], slots[kickoff]])):
            self._counters[mode].add_shots(stopped, arenas.shots[stopped], arenas.saves[stopped])
        if len(ended):
            self._finish(mode, rows[ended], after[ended], step)
        if kickoff.any():
            self._kick_off(mode, slots[kickoff])

    def _ticks(self, mode: int, slots: np.ndarray) -> np.ndarray:  # [M] since each match began
        return self._rules.earlier_ticks[slots] + self._arenas[mode].ticks[slots]

    def _kick_off(self, mode: int, slots: np.ndarray) -> None:
        seeds = (self._seeds[slots] + self._rules.earlier_ticks[slots]) % 2**31
        self._arenas[mode].start(slots, self._starts.draw(seeds, self._rated[slots], self._cars[mode]), seeds)
        self._rewards.start(slots)

    def _share(self, rewards: np.ndarray, tracked: np.ndarray) -> np.ndarray:  # [M, C, R], [M, C]
        spirit, zero_sum = self._settings.team_spirit, self._settings.zero_sum
        if zero_sum:  # shared terms average to 0 in self-play, so the unshared ones are logged too
            names, needed = list(self.spec.rewards), self._rewards.needed
            self._pooled_stats.add_terms([names[column] for column in needed], rewards[tracked][:, needed])
        return sharing_matrix(tracked.shape[1], spirit, zero_sum) @ rewards if spirit or zero_sum else rewards

    def _finish(self, mode: int, rows: np.ndarray, last: Scene, step: Step) -> None:
        counters, slots, teams = self._counters[mode], step.matches[rows], self.spec.teams
        goals = self._rules.goals[slots]
        step.ranks[rows], step.acting[rows] = (goals < goals[:, ::-1])[:, :teams], False
        for name, values in counters.report(slots, last, self._ticks(mode, slots) / TICKS_PER_S, goals).items():
            step.stats[name][rows] = values
        for name, values in counters.report_teams(slots, goals).items():
            step.team_stats[name][rows] = values[:, :teams]
        truncated, tracked = step.status[rows] == Status.TRUNCATED, self._tracked[slots, : self._cars[mode]]
        self._pooled_stats.add_endings(last, truncated, tracked, counters.shots[slots], counters.saves[slots])
        for recorder in self._recorders:
            recorder.finish(slots, np.sign(goals[:, 0] - goals[:, 1]))
        self.abort(slots)


def _arenas(settings: GameSettings, slots: int, action_table: ActionTable) -> "list[Arenas | RealArena]":
    """One for each mode."""
    counts = [CARS[mode] for mode in settings.modes]
    if not settings.servers:
        pace = {"tick_skip": settings.tick_skip, "action_delay": settings.action_delay}
        return [Arenas(slots, cars, action_table, **pace) for cars in counts]
    require_extra("rlbot", "game.servers")
    from sparring.games.rocket.rlbot.real_game import RealArena, RealMatch

    if slots > 1:
        raise GameError("the real game holds one match, so it has one slot")
    match = RealMatch(settings)
    return [RealArena(match, cars, action_table, settings) for cars in counts]


def _choose(
    chosen: np.ndarray,
    seats: np.ndarray,
    sent: Arrays | None,
    interface: PlayerInterface,
    first: int,
    mirrored: np.ndarray,
) -> None:
    """Write into `chosen` [M, S] the action table's rows for what these `seats` [M, S] have sent. `mirrored` is [M]."""
    if not seats.any():
        return
    if sent is None:
        raise GameError("a seat had to act, but no actions came for its view")
    picks = sent[HEAD][seats]
    if picks.min() < 0 or picks.max() >= len(interface.table):
        raise GameError(f"an action is outside the table; controls must be from 0 to {len(interface.table) - 1}")
    chosen[seats] = first + len(interface.table) * mirrored[seats.nonzero()[0]] + picks
