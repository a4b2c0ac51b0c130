import numpy as np

from sparring.core.scene import Box
from sparring.games.registry import make_game
from tests.games.drawing import lines_in, of_seat, seats_in
from tests.games.http.driving import setups
from tests.games.moba.driving import HOLD, MINION, RIVAL, TOWER, always, at, damage, frame, lane, moba_trainer, unit


def test_a_battle_that_calls_is_shown_to_its_end():
    with moba_trainer(slots=2) as trainer:
        game = trainer.game
        trainer.call("GET", "/", frame(528, lane(u40=unit(911, -500, 2000, hp=90))))
        assert game.name_choices(0, 0, "action", [0, 2, TOWER, RIVAL, MINION, RIVAL + 10, 38, HOLD]) == [
            *("move forwards", "move left", "attack the tower", "attack the hero", "attack minion at 90"),
            *("skill 1 on the hero", "ultimate", "hold"),
        ]
        cast = {"attackinfos": [{"atker": 28, "skill": 10210, "tgtpos": at(1500, 300)}]}
        trainer.call("GET", "/", frame(1056, {"28": {"hp": 250}, "dmginfos": [damage(27, 28, 750)], **cast}))
        sketch = game.scene(0)
        first, second = of_seat(sketch, 0), of_seat(sketch, 1)
        assert (first.x, first.colour, second.x, second.colour, second.bar) == (2000, 1, -2000, 0, 0.25)
        assert (lines_in(sketch), sketch.seconds) == ([[(2000, 0), (-2000, 0)]], 1.056)
        assert [(s.x, s.y) for s in sketch.shapes if getattr(s, "radius", 0) == 3000] == [(1500, 300)]  # the skill
        trainer.call("GET", "/", frame(1584, {"15": {"hp": 0}, "28": {"hp": 0}}))
        trainer.call("GET", "/", frame(528, lane(), battle=8))  # another battle's poll comes in between
        last = game.scene(0)
    assert seats_in(last) == [0] and [shape.x for shape in last.shapes if isinstance(shape, Box)] == [17110]
    assert last.caption == "Blue: 1 of 2 lives · Red: 2 of 2 lives"


def test_the_team_fight_has_its_circle_and_heroes_on_their_way_wait_at_the_edge():
    game = make_game({"name": "moba", "mode": "teamfight"}, 1)
    game.start(np.array([0]), setups(game, [0]))
    step = game.poll(0)
    left, _, right, _ = game.stage(0).bounds
    assert all(left < shape.x < right and not shape.filled for shape in game.scene(0).shapes[2:])
    while not step.acting.any():
        game.send(step.matches, {"default": always(32)(step)})
        step = game.poll(0)
    circle, _, *heroes = game.scene(0).shapes
    assert (circle.x, circle.y, circle.radius) == (0, -31_000, 10_000)
    assert game.name_choices(0, 0, "action", [9]) in [[f"attack Blue {number}"] for number in range(1, 6)]
    assert len(heroes) == 10 and all(hero.filled for hero in heroes)
