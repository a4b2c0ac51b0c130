"""The MOBA behind the `Game` interface. Each hero is a seat. Shapes: M matches, H heroes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step, Taken
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Mode, Vector, View
from sparring.games.common.paths import require_writable_file
from sparring.games.common.phases import BackedGame
from sparring.games.moba import actions, autopilot, drawing
from sparring.games.moba.battles import Battles, News
from sparring.games.moba.bots import scripted
from sparring.games.moba.facts import FIRST_HERO_ID
from sparring.games.moba.inference import FRAMES_NEEDED
from sparring.games.moba.moment import Moment
from sparring.games.moba.observation import observe, size_of, state_of, state_size_of
from sparring.games.moba.person import Follower
from sparring.games.moba.referee import LIVES, Referee, weights_of
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.sight import Sight

__all__ = ["GameSettings", "make"]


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


def referee_for(settings: GameSettings, slots: int) -> Referee:
    delay = max(settings.reward_delay, FRAMES_NEEDED if settings.person else 0)
    return Referee(settings.layout, slots, settings.time_limit_s, delay)


class Moba(BackedGame[Battles]):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        if settings.simulator and (settings.person or settings.log):
            raise SparringError("game.person and game.log are for battles that call; set game.simulator=false")
        super().__init__(slots)
        self.spec = spec_of(settings)
        self._settings, self._layout = settings, settings.layout
        self._referee = referee_for(settings, slots)
        self._follower = Follower(self._layout, slots, settings.person) if settings.person else None
        self._bots = np.zeros((slots, self._layout.heroes), bool)
        self._moments = Moment.empty(self._layout, slots)  # of matches that are not in the last poll
        nobody = np.zeros(0, int)
        self._no_news = News(nobody, self._moments[nobody], nobody)
        self._verdicts = self._referee.judge(nobody, self._no_news.moment).blank(slots)
        self._latest: tuple[np.ndarray, Sight, np.ndarray] | None = None  # the last poll's matches, sight and mask
        self._quiet = self._step_of(self._no_news)

    def check_files(self) -> None:
        require_writable_file("game.log", self._settings.log)

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        if setups.mode.any() or setups.bots.max(initial=NO_BOT) > 0:
            raise GameError("the MOBA has one mode at a time, and one bot")
        self._bots[matches] = setups.bots != NO_BOT
        self.phases.start(matches)
        self._referee.begin(matches)
        self.backend.start(matches, setups.seed)

    def poll(self, timeout: float) -> Step:
        news = self.opened.poll(timeout) if self.opened else self._no_news
        step = self._step_of(news) if len(news.matches) else self._quiet
        if (ended := step.status != Status.RUNNING).any():
            self._keep(np.flatnonzero(ended))
            self.abort(step.matches[ended])
        return replace(_with_aborted(step, news.lost) if len(news.lost) else step, requests=news.requests)

    def send(self, matches: np.ndarray, chosen: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        sight, mask, rows = self._sight_of(matches)
        layout, deciding = self._layout, sight.verdict.deciding
        bots, choices = np.zeros_like(deciding), np.full(deciding.shape, actions.hold(layout))
        bots[rows], choices[rows] = self._bots[matches], chosen[DEFAULT]["action"]
        person = self._follower.seats(sight) if self._follower else np.zeros_like(bots)
        choices = np.where(deciding & ~bots & ~person, choices, actions.hold(layout))
        if choices.min() < 0 or choices.max() >= actions.choices(layout):
            raise GameError(f"an action is none of a hero's choices; it must be below {actions.choices(layout)}")
        if bots.any():
            choices = np.where(bots, scripted(sight, mask), choices)
        orders = actions.to_orders(sight, choices)
        autopilot.complete(sight, orders)
        for name in ("kind", "upgrade", "buy"):
            orders[name][person] = 0
        self.phases.send(matches)
        self.backend.send(matches, sight.me.take(rows, 0), orders.take(rows, 0))

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        sight, mask, rows = self._sight_of(matches)
        return {DEFAULT: {"action": scripted(sight, mask)[rows].astype(np.int32)}}

    def stage(self, match: int) -> Stage:
        return drawing.stage_of(self._layout)

    def scene(self, match: int) -> Sketch:
        return drawing.sketch_of(self._recall(np.array([match])))

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return drawing.name_choices(self._recall(np.array([match])), seat, choices)

    def _open(self) -> Battles:
        if self._settings.simulator:
            from sparring.games.moba.simulator.direct import DirectBattles

            return DirectBattles(self._settings, len(self.phases))
        from sparring.games.moba.callers import Callers

        return Callers(self._settings, len(self.phases))

    def _step_of(self, news: News) -> Step:
        matches, layout = news.matches, self._layout
        if self._latest and (waiting := np.flatnonzero(self.phases.are_waiting(self._latest[0]))).size:
            self._keep(waiting)
        verdict = self._referee.judge(matches, news.moment)
        sight = Sight(layout, news.moment, verdict)
        mask, players = actions.legal(sight), ~self._bots[matches]
        self._latest = matches, sight, mask
        self.phases.wait(matches)
        stats = {"seconds": news.moment.tick / 1000, "deaths": verdict.deaths.sum(1).astype(float)}
        stats["drawn"] = (verdict.ranks[:, 0] == verdict.ranks[:, 1]).astype(float)
        if layout.is_lane:
            stats["tower_fell"] = ((verdict.status == Status.TERMINATED) & (verdict.deaths.max(1) < LIVES)) * 1.0
        step = Step(
            matches=matches,
            observations={DEFAULT: {"state": observe(sight)}},
            masks={DEFAULT: {"action": mask}},
            acting=verdict.deciding & players,
            rewards=verdict.rewards,
            status=verdict.status,
            ranks=verdict.ranks,
            stats=stats,
            left=None if layout.is_lane else verdict.deaths > 0,
            state=None if layout.is_lane else state_of(sight),
            reward_ages=verdict.ages,
        )
        return self._follower.delay(step, sight, players) if self._follower else step

    def _keep(self, rows: np.ndarray) -> None:
        """Remember these rows of the last poll beyond the next."""
        assert self._latest
        matches, sight, _ = self._latest
        self._moments[matches[rows]], self._verdicts[matches[rows]] = sight.moment[rows], sight.verdict[rows]

    def _recall(self, matches: np.ndarray) -> Sight:
        """Of just these matches, whichever polls they came in."""
        assert self._latest
        self._keep(np.flatnonzero(np.isin(self._latest[0], matches)))
        return Sight(self._layout, self._moments[matches], self._verdicts[matches])

    def _sight_of(self, matches: np.ndarray) -> tuple[Sight, np.ndarray, np.ndarray]:
        """A sight that holds these matches, its mask, and their rows in it. As a rule it is the last poll's."""
        self.phases.require_waiting(matches)
        assert self._latest
        latest, sight, mask = self._latest
        rows = np.full(len(self.phases), -1)
        rows[latest] = np.arange(len(latest))
        if (rows[matches] >= 0).all():
            return sight, mask, rows[matches]
        sight = self._recall(matches)
        return sight, actions.legal(sight), np.arange(len(matches))


def _with_aborted(step: Step, lost: np.ndarray) -> Step:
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
