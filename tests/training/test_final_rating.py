"""Little time is left after training, so validation must not be left to chance."""

from contextlib import closing

from sparring.league.league import League
from sparring.league.matchmaking import WinRates
from sparring.league.plan import EvaluationPairing
from sparring.league.store import Kind, LeagueStore
from sparring.storage.folder import RunFolder
from tests.driving import DOORS, configure, new_actor, new_agent, plan_of, play


def test_the_league_asks_for_validation_first(own_run):
    folder, (config, spec) = RunFolder(own_run), configure(DOORS, {"league.validation": ["scripted"]})
    with closing(LeagueStore.following(lambda: folder.database)) as store:
        league = League(folder, store, config, spec, WinRates({}))
        newest = league.enrol(new_agent(config, spec), Kind.SNAPSHOT, 10**6)
        validation, *rating = league.closing_pairings()
    assert (validation.first, validation.second) == (newest, "scripted")
    assert rating


def test_an_actor_plays_the_first_pairing_first_however_small_its_weight():
    config, spec = configure(DOORS)
    agent, (mode,) = new_agent(config, spec), spec.modes
    wanted = [
        EvaluationPairing(mode=mode, first="v1", second="scripted", weight=1e-9),
        EvaluationPairing(mode=mode, first="v1", second="random"),
    ]
    actor = new_actor(config, spec, agent, slots=4, plan=plan_of(spec, pools={}, contests=wanted), league={"v1": agent})
    assert play(actor, 20).results[0].second == "scripted"
