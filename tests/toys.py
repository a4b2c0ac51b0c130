"""Tiny games whose best play is known."""

import os

import numpy as np

from sparring import (
    Categorical,
    Continuous,
    Entities,
    GameSpec,
    Image,
    Mode,
    Status,
    Step,
    Turn,
    Vector,
    View,
    simple_spec,
)


class Doors:
    """Each player is shown a door, as a number near 100, and scores by opening it. The bot is right half the time."""

    def __init__(self, doors=4, fault="", sure_bot=False):
        self.doors, self.fault, self.sure_bot = doors, fault, sure_bot
        self.spec = simple_spec(observation=Vector(doors), action=Categorical(doors), bots=("scripted",))

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        self.right = self.rng.integers(self.doors, size=2)
        shown = 100 + np.eye(self.doors)[self.right]
        if self.fault == "crash":
            raise RuntimeError("the doors are stuck")
        if self.fault == "exit":
            os._exit(9)
        if self.fault == "blind":
            shown[1, 0] = np.nan
        masks = {0: np.ones(self.doors, bool), 1: np.full(self.doors, self.fault != "mask")}
        return Turn(dict(enumerate(shown)), masks=masks)

    def step(self, actions):
        if self.fault == "chatty":
            print("creak")
        return Turn(rewards=[float(actions[seat] == self.right[seat]) for seat in (0, 1)], terminated=True)

    def bot(self, name, seat):
        return int(self.right[seat] + (0 if self.sure_bot else self.rng.integers(2))) % self.doors


class Recall:
    """The door is shown once, and must be opened three steps later."""

    spec = simple_spec(observation=Vector(3, normalise=False), action=Categorical(2))

    def reset(self, seed):
        self.right, self.time = np.random.default_rng(seed).integers(2, size=2), 0
        return Turn(dict(enumerate(np.eye(3)[self.right])))

    def step(self, actions):
        self.time += 1
        if self.time < 4:
            return Turn({seat: np.array([0, 0, self.time / 3]) for seat in (0, 1)})
        return Turn(rewards=[float(actions[seat] == self.right[seat]) for seat in (0, 1)], terminated=True)


class Skill:
    """One move that needs one kind of network: aim at a number, find a bright corner, or point at a marked unit."""

    def __init__(self, kind):
        self.kind = kind
        observation, action = {
            "aim": (Vector(1), Continuous(1)),
            "look": (Image(24, 24, 3), Categorical(4)),
            "point": ({"units": Entities(6, 2)}, Categorical(6, points_at="units")),
        }[kind]
        self.spec = simple_spec(observation=observation, action=action)

    def reset(self, seed):
        rng = np.random.default_rng(seed)
        self.right, shown = zip(self.puzzle(rng), self.puzzle(rng), strict=True)
        return Turn(dict(enumerate(shown)))

    def puzzle(self, rng):
        if self.kind == "aim":
            target = rng.uniform(-0.8, 0.8, 1)
            return target, target
        if self.kind == "look":
            corner, picture = rng.integers(4), np.zeros((24, 24, 3), np.uint8)
            picture[corner // 2 * 12 :, corner % 2 * 12 :][:12, :12] = 255
            return corner, picture
        units = np.ones((6, 2)) * (rng.random((6, 1)) < 0.7)
        marked = rng.integers(6)
        units[marked] = (1, -1)
        return marked, units

    def step(self, actions):
        hits = [float(np.abs(actions[seat] - self.right[seat]).max() < 0.25) for seat in (0, 1)]
        return Turn(rewards=hits, terminated=True)


class Everything:
    """Every kind of input and head, in turn-based matches of any length, some of them truncated."""

    spec = simple_spec(
        observation={"numbers": Vector(3), "units": Entities(4, 2), "picture": Image(10, 10, 1)},
        action={
            "kind": Categorical(3),
            "target": Categorical(4, when=("kind", (1,)), points_at="units"),
            "spell": Categorical(2, masked=False, when=("kind", (2,))),
            "power": Continuous(2, when=("spell", (1,))),
        },
    )

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        return self.turn([0])

    def step(self, actions):
        rewards, luck = self.rng.normal(size=2), self.rng.random()
        if luck < 0.05:
            return Turn(rewards=rewards, terminated=True)
        if luck < 0.1:
            return self.turn([0, 1], rewards=rewards, truncated=True)
        return self.turn([int(self.rng.integers(2))], rewards=rewards)

    def turn(self, seats, **more):
        rng = self.rng
        present = rng.random(4) < 0.4
        seen = {
            "numbers": rng.normal(100, 1, 3),
            "units": rng.normal(size=(4, 2)) * present[:, None],
            "picture": rng.integers(256, size=(10, 10, 1), dtype=np.uint8),
        }
        legal = {"kind": np.array([True, present.any(), rng.random() < 0.7]), "target": present}
        return Turn(dict.fromkeys(seats, seen), masks=dict.fromkeys(seats, legal), **more)


class Marching:
    """All seats step together. Each sees (time, seat, cars in the match), and earns its seat's number plus 1."""

    def __init__(self, lengths=(10,), sizes=(1,), uneven=False):
        self.lengths, self.uneven = {f"{n}v{n}": length for n, length in zip(sizes, lengths, strict=True)}, uneven
        modes = {f"{n}v{n}": Mode((0,) * n + (1,) * n) for n in sizes}
        self.spec = GameSpec({"default": View({"state": Vector(3)}, {"move": Categorical(8)})}, modes)

    def reset(self, seed, mode=None):
        mode = mode or next(iter(self.lengths))
        self.seats, self.time = self.spec.modes[mode].seats, 0
        self.length = 1 + seed % self.lengths[mode] if self.uneven else self.lengths[mode]
        self.moves = np.zeros(2)
        return self.turn()

    def step(self, actions):
        self.time += 1
        self.moves += actions[0], actions[self.seats - 1]
        rewards = [seat + 1.0 for seat in range(self.seats)]
        if self.time < self.length:
            return self.turn(rewards=rewards)
        return Turn(rewards=rewards, terminated=True, ranks=[int(-moves) for moves in self.moves])

    def turn(self, **more):
        return Turn({seat: np.array([self.time, seat, self.seats]) for seat in range(self.seats)}, **more)


class Unequal:
    """Doors, where one side has 3 and the other 5."""

    spec = GameSpec(
        views={name: View({"door": Vector(n)}, {"open": Categorical(n)}) for name, n in (("few", 3), ("many", 5))},
        modes={"duel": Mode((0, 1), views=("few", "many"))},
    )

    def reset(self, seed):
        self.right = np.random.default_rng(seed).integers((3, 5))
        return Turn({0: np.eye(3)[self.right[0]], 1: np.eye(5)[self.right[1]]})

    def step(self, actions):
        return Turn(rewards=[float(actions[seat] == self.right[seat]) for seat in (0, 1)], terminated=True)


class Opposites:
    """Both sides see the same, and each must press its own button, so one policy cannot serve both."""

    spec = simple_spec(observation=Vector(1), action=Categorical(2))

    def reset(self, seed):
        return Turn({0: np.ones(1), 1: np.ones(1)})

    def step(self, actions):
        return Turn(rewards=[float(actions[seat] == seat) for seat in (0, 1)], terminated=True)


class Twins(Opposites):
    """The same, where both sides have the same role."""

    spec = GameSpec(Opposites.spec.views, {"duel": Mode((0, 1), roles=("hero", "hero"))})


class Relay:
    """Doors for teams of two, where a right answer pays the team-mate alone: the best play is unselfish."""

    spec = simple_spec(observation=Vector(3), action=Categorical(3), players=4, teams=(0, 0, 1, 1))

    def reset(self, seed):
        self.rng, self.time = np.random.default_rng(seed), 0
        return self.turn()

    def step(self, actions):
        self.time += 1
        rewards = [float(actions[seat ^ 1] == self.right[seat ^ 1]) for seat in range(4)]
        return self.turn(rewards=rewards) if self.time < 3 else Turn(rewards=rewards, terminated=True)

    def turn(self, **more):
        self.right = self.rng.integers(3, size=4)
        return Turn(dict(enumerate(np.eye(3)[self.right])), **more)


class Lottery:
    """In the batched form. The reward is a draw that only the state shows, and each match paints a picture."""

    spec = GameSpec(
        {"default": View({"x": Vector(1)}, {"a": Categorical(2, False)})}, {"duel": Mode((0, 1))}, state=Vector(1)
    )

    def __init__(self, slots):
        self.draws, self.phase = np.zeros((slots, 2, 1), np.float32), np.zeros(slots, int)

    def start(self, matches, setups):
        self.draws[matches], self.phase[matches] = (setups.seed[:, None, None] >> np.array([[0], [4]])) % 16, 1

    def send(self, matches, actions):
        self.phase[matches] = 2

    def poll(self, timeout):
        matches = np.flatnonzero(self.phase)
        over, draws = self.phase[matches] == 2, self.draws[matches]
        self.phase[matches] = 0
        return Step(
            matches=matches,
            observations={"default": {"x": np.ones_like(draws)}},
            masks={"default": {}},
            acting=np.stack([~over, ~over], 1),
            rewards=draws * over[:, None, None],
            status=over * Status.TERMINATED,
            ranks=-draws[..., 0],
            state=draws,
            stats={"draw": draws[:, 0, 0]},
            stat_weights={"draw": draws[:, 0, 0] == 7},
            pictures={"flag": np.full((2, 3, 3), (255, 0, 9), np.uint8)} if over.any() else {},
        )

    def abort(self, matches):
        self.phase[matches] = 0

    def close(self):
        pass


class Shop:
    """Passing pays 0.5. Buying pays 1 for the item shown and -1 for the others, so it is best only if done well."""

    spec = simple_spec(
        observation=Vector(4), action={"buy": Categorical(2), "item": Categorical(4, when=("buy", (1,)))}
    )

    def reset(self, seed):
        self.right = np.random.default_rng(seed).integers(4, size=2)
        return Turn(dict(enumerate(np.eye(4)[self.right])))

    def step(self, actions):
        bought = [1.0 if actions[seat]["item"] == self.right[seat] else -1.0 for seat in (0, 1)]
        return Turn(rewards=[bought[seat] if actions[seat]["buy"] else 0.5 for seat in (0, 1)], terminated=True)


class Mishap:
    """Pick the number that is shown. At one step of the run, the reward or the observation is absurd."""

    steps = 0

    def __init__(self, what, size, at, normalise):
        self.what, self.size, self.at = what, size, at
        self.spec = simple_spec(players=1, observation=Vector(3, normalise), action=Categorical(3))

    def reset(self, seed):
        Mishap.steps += 1
        self.shown, self.is_hit = seed % 3, Mishap.steps == self.at
        return Turn({0: np.eye(3)[self.shown] + self.size * (self.is_hit and self.what == "observation")})

    def step(self, actions):
        reward = self.size if self.is_hit and self.what == "reward" else actions[0] == self.shown
        return Turn(rewards=[float(reward)], terminated=True)


class Raffle:
    """One of the players wins by lot."""

    def __init__(self, players):
        self.players, self.spec = players, simple_spec(players=players, observation=Vector(1), action=Categorical(2))

    def reset(self, seed):
        self.winner = seed % self.players
        return Turn(dict.fromkeys(range(self.players), np.ones(1)))

    def step(self, actions):
        return Turn(rewards=[float(seat == self.winner) for seat in range(self.players)], terminated=True)


class Sudden:
    """By lot, the bot loses at once or wins after 40 steps."""

    spec = simple_spec(observation=Vector(1), action=Categorical(2), bots=("scripted",))

    def reset(self, seed):
        self.time, self.quick, self.bot_seat = 0, seed % 2, 0
        return Turn({0: np.ones(1), 1: np.ones(1)})

    def bot(self, name, seat):
        self.bot_seat = seat
        return 0

    def step(self, actions):
        self.time += 1
        if not self.quick and self.time < 40:
            return Turn({0: np.ones(1), 1: np.ones(1)})
        return Turn(rewards={self.bot_seat: -1 if self.quick else 1}, terminated=True)
