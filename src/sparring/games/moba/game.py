"""The MOBA behind the `Game` interface. Each hero is a seat. Shapes: M matches, H heroes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step, Taken
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Mode, Vector, View
from sparring.games.common.options import require_writable_file
from sparring.games.common.slots import BackendGame
from sparring.games.moba import actions, drawing
from sparring.games.moba.bots import scripted
from sparring.games.moba.constants import FIRST_HERO_ID
from sparring.games.moba.inference import FRAMES_NEEDED, PersonTracker
from sparring.games.moba.observation import observe, size_of, state_of, state_size_of
from sparring.games.moba.orders import to_orders
from sparring.games.moba.rules import LIVES, MatchRules, weights_of
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.snapshot import Battles, PollResult, Snapshot
from sparring.games.moba.view import AgentView


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return Moba(settings, slots)


def spec_of(settings: GameSettings) -> GameSpec:
    layout, line_up = settings.layout, settings.line_up
    view = View({"state": Vector(size_of(layout))}, {"action": Categorical(actions.choices(layout))})
    mode = Mode(tuple(layout.teams.tolist()), roles=tuple(f"hero{FIRST_HERO_ID + seat}" for seat in layout.seats))
    return GameSpec(
        {DEFAULT: view},
        {layout.name: mode},
        weights_of(layout),
        bots=("scripted",),
        symmetric=line_up[: layout.team_size] == line_up[layout.team_size :],
        state=None if layout.is_lane else Vector(state_size_of(layout), normalise=False),
    )


class Moba(BackendGame[Battles]):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        if settings.simulator and (settings.person or settings.log):
            raise SparringError("game.person and game.log are for battles that call; set game.simulator=false")
        super().__init__(slots)
        self.spec = spec_of(settings)
        self._settings, self._layout = settings, settings.layout
        delay = max(settings.reward_delay, FRAMES_NEEDED if settings.person else 0)
        self._rules = MatchRules(self._layout, slots, settings.time_limit_s, delay)
        self._person = PersonTracker(self._layout, slots, settings.person) if settings.person else None
        self._bots = np.zeros((slots, self._layout.heroes), bool)
        self._snapshots = Snapshot.empty(self._layout, slots)  # of matches that are not in the last poll
        nobody = np.zeros(0, int)
        self._empty_result = PollResult(nobody, self._snapshots[nobody], nobody)
        self._outcomes = self._rules.step(nobody, self._empty_result.snapshot).blank(slots)
        self._latest: tuple[np.ndarray, AgentView, np.ndarray] | None = None  # the last poll's matches, view and mask
        self._empty_step = self._step_of(self._empty_result)

    def check_files(self) -> None:
        require_writable_file("game.log", self._settings.log)

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        if setups.mode.any() or setups.bots.max(initial=NO_BOT) > 0:
            raise GameError("the MOBA has one mode at a time, and one bot")
        self._bots[matches] = setups.bots != NO_BOT
        self.phases.start(matches)
        self._rules.reset(matches)
        self.backend.start(matches, setups.seed)

    def poll(self, timeout: float) -> Step:
        result = self.opened.poll(timeout) if self.opened else self._empty_result
        step = self._step_of(result) if len(result.matches) else self._empty_step
        if (ended := step.status != Status.RUNNING).any():
            self._store(np.flatnonzero(ended))
            self.abort(step.matches[ended])
        step = _with_aborted(step, result.lost) if len(result.lost) else step
        return replace(step, requests=result.requests, samples=result.samples or {})

    def send(self, matches: np.ndarray, chosen: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        view, mask, rows = self._view_of(matches)
        layout, deciding = self._layout, view.outcome.deciding
        bots, choices = np.zeros_like(deciding), np.full(deciding.shape, actions.hold(layout))
        bots[rows], choices[rows] = self._bots[matches], chosen[DEFAULT]["action"]
        person = self._person.seats(view) if self._person else np.zeros_like(bots)
        choices = np.where(deciding & ~bots & ~person, choices, actions.hold(layout))
        if choices.min() < 0 or choices.max() >= actions.choices(layout):
            raise GameError(f"an action is none of a hero's choices; it must be below {actions.choices(layout)}")
        if bots.any():
            choices = np.where(bots, scripted(view, mask), choices)
        orders = to_orders(view, choices)
        for name in ("kind", "upgrade", "buy"):
            orders[name][person] = 0
        self.phases.send(matches)
        self.backend.send(matches, view.me.take(rows, 0), orders.take(rows, 0))

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        view, mask, rows = self._view_of(matches)
        return {DEFAULT: {"action": scripted(view, mask)[rows].astype(np.int32)}}

    def stage(self, match: int) -> Stage:
        return drawing.stage_of(self._layout)

    def scene(self, match: int) -> Sketch:
        return drawing.sketch_of(self._stored_view(np.array([match])))

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return drawing.name_choices(self._stored_view(np.array([match])), seat, choices)

    def _open(self) -> Battles:
        if self._settings.simulator:
            from sparring.games.moba.simulator.world import DirectBattles

            return DirectBattles(self._settings, len(self.phases))
        from sparring.games.moba.http_battles import HttpBattles

        view = AgentView(self._layout, self._empty_result.snapshot, self._outcomes[self._empty_result.matches])
        to_orders(view, scripted(view, actions.legal(view)))  # so that no battle waits for the compiler
        return HttpBattles(self._settings, len(self.phases))

    def _step_of(self, result: PollResult) -> Step:
        matches, layout = result.matches, self._layout
        if self._latest and (waiting := np.flatnonzero(self.phases.are_waiting(self._latest[0]))).size:
            self._store(waiting)
        outcome = self._rules.step(matches, result.snapshot)
        view = AgentView(layout, result.snapshot, outcome)
        mask, players = actions.legal(view), ~self._bots[matches]
        self._latest = matches, view, mask
        self.phases.wait(matches)
        stats = {"seconds": result.snapshot.tick / 1000, "deaths": outcome.deaths.sum(1).astype(float)}
        stats["drawn"] = (outcome.ranks[:, 0] == outcome.ranks[:, 1]).astype(float)
        if layout.is_lane:
            stats["tower_fell"] = ((outcome.status == Status.TERMINATED) & (outcome.deaths.max(1) < LIVES)) * 1.0
        step = Step(
            matches=matches,
            observations={DEFAULT: {"state": observe(view)}},
            masks={DEFAULT: {"action": mask}},
            acting=outcome.deciding & players,
            rewards=outcome.rewards,
            status=outcome.status,
            ranks=outcome.ranks,
            stats=stats,
            left=None if layout.is_lane else outcome.deaths > 0,
            state=None if layout.is_lane else state_of(view),
            reward_ages=outcome.ages,
        )
        return self._person.delay(step, view, players) if self._person else step

    def _store(self, rows: np.ndarray) -> None:
        """Copies these rows of the last poll, so that they outlast the next poll."""
        assert self._latest
        matches, view, _ = self._latest
        self._snapshots[matches[rows]], self._outcomes[matches[rows]] = view.snapshot[rows], view.outcome[rows]

    def _stored_view(self, matches: np.ndarray) -> AgentView:
        """The view of exactly these matches, whichever polls they came in."""
        assert self._latest
        self._store(np.flatnonzero(np.isin(self._latest[0], matches)))
        return AgentView(self._layout, self._snapshots[matches], self._outcomes[matches])

    def _view_of(self, matches: np.ndarray) -> tuple[AgentView, np.ndarray, np.ndarray]:
        """Returns a view that holds these matches, its mask, and their rows in it. Usually it is the last poll's."""
        self.phases.require_waiting(matches)
        assert self._latest
        latest, view, mask = self._latest
        rows = np.full(len(self.phases), -1)
        rows[latest] = np.arange(len(latest))
        if (rows[matches] >= 0).all():
            return view, mask, rows[matches]
        view = self._stored_view(matches)
        return view, actions.legal(view), np.arange(len(matches))


def _with_aborted(step: Step, lost: np.ndarray) -> Step:
    """Appends an empty, aborted row to `step` for each lost match."""

    def longer(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.zeros((len(lost), *array.shape[1:]), array.dtype)])

    def by_view(views: dict[str, Arrays]) -> dict[str, Arrays]:
        return {DEFAULT: {name: longer(array) for name, array in views[DEFAULT].items()}}

    return Step(
        matches=np.concatenate([step.matches, lost]),
        observations=by_view(step.observations),
        masks=by_view(step.masks),
        acting=longer(step.acting),
        rewards=longer(step.rewards),
        status=np.concatenate([step.status, np.full(len(lost), Status.ABORTED)]),
        ranks=longer(step.ranks),
        stats={name: longer(column) for name, column in step.stats.items()},
        left=None if step.left is None else longer(step.left),
        state=None if step.state is None else longer(step.state),
        reward_ages=None if step.reward_ages is None else longer(step.reward_ages),
        taken=step.taken and Taken(longer(step.taken.seats), by_view(step.taken.actions)),
    )
