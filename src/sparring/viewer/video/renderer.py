"""Renders a frame as an image: players, caption and clock on top, and the field, pictures and text below."""

import base64
import io
import math

from PIL import Image, ImageDraw

from sparring.core.errors import SparringError
from sparring.replays.records import Record
from sparring.viewer.video.field import FieldRenderer, font, shortened

Size = tuple[int, int]
PAGE, INK, FAINT = "#11161d", "#f1f4f8", "#9aa7b6"
_MAX_HEIGHT = 0.8  # the height below the top bar, as a share of the width
_TEXT_ASPECT = 2.0
_CELL = (0.602, 1.25)  # the width and height of a fixed-width letter, in font sizes
_MAX_ROWS, _MAX_COLUMNS = 80, 200


class FrameRenderer:
    def __init__(self, header: Record, first: Record, width: int, height: int | None) -> None:
        """With no `height`, it chooses one that suits the `first` frame."""
        self._header = header
        self._dot = width / 720
        self._top = round(58 * self._dot)
        aspect = max(sum(self._aspects(first).values()), 1 / _MAX_HEIGHT)
        self._size = (width, height or 2 * math.ceil((self._top + max(width / aspect, width / 8)) / 2))
        self._field: FieldRenderer | None = None
        self._blank = Image.new("RGB", self._size, PAGE)
        self._draw_teams(ImageDraw.Draw(self._blank))

    def render(self, frame: Record) -> Image.Image:
        image, aspects, left = self._blank.copy(), self._aspects(frame), 0
        panels = {"field": self._shapes, "pictures": self._pictures, "text": self._text}
        for name, aspect in aspects.items():
            size = (max(1, round(image.width * aspect / sum(aspects.values()))), image.height - self._top)
            image.paste(panels[name](frame, size), (left, self._top))
            left += size[0]
        draw, dot = ImageDraw.Draw(image, "RGBA"), self._dot
        self._draw_score(draw, frame)
        if "outcome" in frame:
            words = ": ".join(filter(None, (self._result_text(frame["outcome"]), frame["outcome"].get("reason"))))
            self._draw_label(draw, words, (image.width / 2, image.height - 30 * dot), 18)
        return image

    def _aspects(self, frame: Record) -> dict[str, float]:
        """The panels that lie side by side, each with its width over its height."""
        aspects = {}
        if bounds := self._header["bounds"]:
            aspects["field"] = min(max((bounds[2] - bounds[0]) / (bounds[3] - bounds[1]), 0.25), 8)
        if pictures := frame.get("pictures"):
            columns, rows = _grid(len(pictures))
            aspects["pictures"] = columns * pictures[0]["width"] / (rows * pictures[0]["height"])
        if "text" in frame or not aspects:
            aspects["text"] = sum(aspects.values()) / 2 if aspects else _TEXT_ASPECT
        return aspects

    def _players(self, team: int) -> str:
        return " + ".join(dict.fromkeys(seat["player"] for seat in self._header["seats"] if seat["team"] == team))

    def _draw_teams(self, draw: ImageDraw.ImageDraw) -> None:
        """Half of the teams go on the left, and the others on the right."""
        teams, dot, width = self._header["teams"][:8], self._dot, self._size[0]
        each_side = math.ceil(len(teams) / 2)
        room = width * 0.3 / each_side
        for number, team in enumerate(teams):
            on_left = number < each_side
            inward, anchor = (1, "lm") if on_left else (-1, "rm")
            edge = 10 * dot + number * room if on_left else width - 10 * dot - (len(teams) - 1 - number) * room
            draw.line([(edge, 12 * dot), (edge, 46 * dot)], team["colour"][:7], round(4 * dot))
            big, small = font("bold", round((16 if each_side == 1 else 12) * dot)), font("plain", round(12 * dot))
            for text, y, colour, face in ((self._players(number), 21, INK, big), (team["name"], 40, FAINT, small)):
                draw.text(
                    (edge + inward * 10 * dot, y * dot), shortened(text, face, room - 18 * dot), colour, face, anchor
                )

    def _draw_score(self, draw: ImageDraw.ImageDraw, frame: Record) -> None:
        """The caption is large and above the clock if it fits, and otherwise small and below it."""
        dot, width, caption = self._dot, self._size[0], frame.get("caption", "")
        seconds = int(frame.get("seconds", 0) + self._header.get("clock_start", 0))
        clock = "-" * (seconds < 0) + "{}:{:02d}".format(*divmod(abs(seconds), 60)) if "seconds" in frame else ""
        big, small = font("bold", round(20 * dot)), font("plain", round(13 * dot))
        fits = big.getlength(" ".join(caption.split())) <= 0.38 * width
        upper, lower = (caption, clock) if caption and fits else (clock, caption)
        draw.text((width / 2, (21 if lower else 29) * dot), shortened(upper, big, width), INK, big, "mm")
        room = width * (0.76 if len(self._header["teams"]) <= 2 else 0.38)
        draw.text((width / 2, 43 * dot), shortened(lower, small, room), FAINT, small, "mm")

    def _result_text(self, outcome: Record) -> str:
        ranks, teams = outcome["ranks"], self._header["teams"]
        if len(ranks) < 2:
            return "Aborted" if outcome["status"] == "aborted" else "The end"
        if ranks.count(min(ranks)) > 1:
            return "Draw"
        winner = ranks.index(min(ranks))
        is_ambiguous = [self._players(team) for team in range(len(teams))].count(self._players(winner)) > 1
        return f"{teams[winner]['name'] if is_ambiguous else self._players(winner)} wins"

    def _draw_label(self, draw: ImageDraw.ImageDraw, text: str, centre: tuple[float, float], size: int) -> None:
        face, (x, y), pad = font("bold", round(size * self._dot)), centre, size * self._dot * 0.85
        text = shortened(text, face, 1.6 * min(x, draw.im.size[0] - x))
        half = face.getlength(text) / 2 + pad * 0.8
        draw.rounded_rectangle((x - half, y - pad, x + half, y + pad), pad / 3, PAGE + "d8")
        draw.text(centre, text, INK, face, "mm")

    def _shapes(self, frame: Record, size: Size) -> Image.Image:
        if self._field is None or self._field.size != size:
            self._field = FieldRenderer(self._header, size, self._dot)
        return self._field.render(frame.get("shapes", []))

    def _pictures(self, frame: Record, size: Size) -> Image.Image:
        panel, (columns, rows) = Image.new("RGB", size, PAGE), _grid(len(frame["pictures"]))
        width, height, seam = size[0] / columns, size[1] / rows, self._dot * (columns > 1)
        for number, picture in enumerate(frame["pictures"]):
            scale = min((width - 2 * seam) / picture["width"], height / picture["height"])
            shown = (max(1, round(picture["width"] * scale)), max(1, round(picture["height"] * scale)))
            x, y = (number % columns + 0.5) * width, (number // columns + 0.5) * height
            corner = (round(x - shown[0] / 2), round(y - shown[1] / 2))
            panel.paste(_decoded(picture).resize(shown, Image.Resampling.BICUBIC), corner)
            if "seat" in picture:
                seat, draw = self._header["seats"][picture["seat"]], ImageDraw.Draw(panel, "RGBA")
                stripe = (*corner, corner[0] + shown[0] - 1, corner[1] + 2 * self._dot)
                draw.rectangle(stripe, self._header["teams"][seat["team"]]["colour"])
                self._draw_label(draw, seat["player"][-24:], (x, corner[1] + 16 * self._dot), 11)
        return panel

    def _text(self, frame: Record, size: Size) -> Image.Image:
        """Draws letter by letter, so that columns line up in any font. With no scene at all, it lists the actions."""
        text = frame.get("text") or "\n".join(self._moves(agent) for agent in frame.get("agents", ()))
        lines = [line[:_MAX_COLUMNS] for line in text.expandtabs().rstrip().splitlines()[:_MAX_ROWS]] or [""]
        columns, panel = max(map(len, lines)), Image.new("RGB", size, self._header["background"][:7])
        fitting = min(size[0] / (_CELL[0] * (columns + 4)), size[1] / (_CELL[1] * (len(lines) + 1)))
        pixels = max(1, int(min(fitting, 30 * self._dot)))
        draw, face, (across, down) = ImageDraw.Draw(panel), font("fixed", pixels), (side * pixels for side in _CELL)
        left, top = (size[0] - across * (columns - 1)) / 2, (size[1] - down * (len(lines) - 1)) / 2
        for row, line in enumerate(lines):
            for column, letter in enumerate(line):
                if letter.isprintable() and letter != " ":
                    draw.text((left + column * across, top + row * down), letter, INK, face, "mm")
        return panel

    def _moves(self, agent: Record) -> str:
        taken = ", ".join(action["taken"] for action in agent.get("actions", ()))
        return f"{self._header['seats'][agent['seat']]['player'][-24:]}: {taken}" if taken else ""


def _grid(pictures: int) -> Size:
    columns = math.ceil(math.sqrt(pictures))
    return columns, math.ceil(pictures / columns)


def _decoded(picture: Record) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(base64.b64decode(picture["src"].partition(",")[2])), formats=("JPEG", "PNG"))
        if image.size != (picture["width"], picture["height"]):  # only the stated size was checked
            raise ValueError("it is not of the size that its frame states")
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SparringError(f"a picture in the replay is damaged ({error})") from None
