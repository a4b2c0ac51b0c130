"""A toy game that shows itself, and records made by hand."""

import numpy as np

from sparring import Box, Categorical, Disc, GameSpec, Line, Mode, Picture, Sketch, Stage, Status, Step, Vector, View

RACE = "tests.capturing:Race"
NAMES = ("wait", "walk", "run")


class Race:
    """In the batched form. Two runners go 0, 1 or 2 a step, but may not run on odd steps. Each step takes 0.5 s."""

    spec = GameSpec(
        {"default": View({"x": Vector(3, normalise=False)}, {"pace": Categorical(3)})},
        {"duel": Mode((0, 1))},
        rewards={"ground": 0.5, "effort": -0.25},
        bots=("walker",),
    )

    def __init__(self, slots, length=4, fault=""):
        self.length, self.fault, self.captured = length, fault, set()
        self.places, self.paces, self.bots = (np.zeros((slots, 2), int) for _ in range(3))
        self.time, self.due = np.zeros(slots, int), np.zeros(slots, bool)

    def start(self, matches, setups):
        self.places[matches] = self.paces[matches] = self.time[matches] = 0
        self.bots[matches], self.due[matches] = setups.bots, True

    def send(self, matches, actions):
        self.paces[matches] = np.where(self.bots[matches] == 0, 1, actions["default"]["pace"])
        self.places[matches] += self.paces[matches]
        self.time[matches] += 1
        self.due[matches] = True

    def poll(self, timeout):
        matches = np.flatnonzero(self.due)
        self.due[:] = False
        places, paces, time = self.places[matches], self.paces[matches], self.time[matches, None].repeat(2, 1)
        over = time[:, 0] == self.length
        return Step(
            matches=matches,
            observations={"default": {"x": np.stack([places, places[:, ::-1], time], 2).astype(np.float32) / 8}},
            masks={"default": {"pace": np.stack([time >= 0, time >= 0, time % 2 == 0], 2)}},
            acting=~over[:, None] & (self.bots[matches] < 0),
            rewards=np.stack([paces, paces == 2], 2).astype(np.float32),
            status=over * (Status.ABORTED if self.fault == "abort" else Status.TERMINATED),
            ranks=-places,
            stats={"lead": places[:, 0] - places[:, 1], "unknown": np.full(len(matches), np.nan)},
        )

    def abort(self, matches):
        self.due[matches] = False

    def close(self):
        pass

    def film(self, match, wanted):
        (self.captured.add if wanted else self.captured.remove)(match)

    def stage(self, match):
        return Stage((-1, -1, 9, 2), backdrop=[Line([(0, -1), (0, 2)])], teams={"Hares": "#ff0000"})

    def scene(self, match):
        assert match in self.captured
        if self.fault == "crash":
            raise RuntimeError("out of ink")
        first, second = self.places[match]
        shapes = [
            Disc(np.nan if self.fault == "nan" else first, 0, 0.4, colour=0, id=0, seat=0),
            Box(second, 1, 0.8, 0.4, colour=np.int64(1), id=1, seat=1, bar=np.float32(0.5), label="B"),
        ]
        return Sketch(shapes, seconds=self.time[match] / 2, caption=f"{first} - {second}")

    def scene_for(self, match, seat):
        return Sketch(text=f"you are at {self.places[match, seat]}", pictures=[Picture(halves(), seat)])

    def name_choices(self, match, seat, head, choices):
        return [NAMES[choice] for choice in choices]


def halves(height=32, width=48):
    """Red on the left, and blue on the right."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[:, : width // 2, 0] = pixels[:, width // 2 :, 2] = 255
    return pixels


def header_of(**more):
    return {
        "format": 1,
        "game": "race",
        "mode": "duel",
        "seed": 7,
        "created": 1_700_000_000,
        "steps": 100,
        "rated": True,
        "bounds": [0, 0, 100, 50],
        "background": "#004000",
        "backdrop": [{"kind": "line", "points": [[50, 0], [50, 50]], "colour": "#ffffff"}],
        "teams": [{"name": "Red", "colour": "#ff0000"}, {"name": "Blue", "colour": "#0000ff"}],
        "seats": [{"team": 0, "player": "first"}, {"team": 1, "player": "second"}],
        "rewards": ["goal"],
    } | more


def frames_of(count=3):
    """A red disc goes 10 to the right each second, in the upper half, and then its team has won."""
    disc = {"kind": "disc", "y": 40, "radius": 4, "colour": 0, "id": 1}
    frames = [{"seconds": time, "shapes": [disc | {"x": 10 + 10 * time}]} for time in range(count)]
    frames[0]["agents"] = [{"seat": 0, "value": 0.5, "actions": [{"head": "a", "taken": "b", "likeliest": [["b", 1]]}]}]
    frames[-1]["outcome"] = {"status": "terminated", "ranks": [0, 1], "stats": {"goals": 1}}
    return frames
