"""Draws shapes as the browser's viewer does. Pillow does not smooth edges, so it draws large and then shrinks."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import Literal, TypeAlias

from PIL import Image, ImageDraw, ImageFont

from sparring.replays.records import Record

Point = tuple[float, float]
_FURTHEST = 3  # image sizes from the corner; Pillow takes as long over what lies outside as inside


class Field:
    def __init__(self, header: Record, size: tuple[int, int], dot: float) -> None:
        """`dot` is how many of the image's pixels a thin line is wide."""
        left, bottom, right, top = header["bounds"]
        self.size = size
        self._zoom = 3 if size[0] < 1000 else 2
        width, height = (side * self._zoom for side in size)
        self._dot, self._reach = dot * self._zoom, _FURTHEST * max(width, height)
        self._span = max(right - left, top - bottom)
        self._scale = min(width / (right - left), height / (top - bottom))
        self._origin = (width / 2 - (left + right) / 2 * self._scale, height / 2 + (bottom + top) / 2 * self._scale)
        self._colours = [team["colour"] for team in header["teams"]]
        self._backdrop = Image.new("RGB", (width, height), header["background"][:7])
        self._draw(self._backdrop, header["backdrop"])

    def paint(self, shapes: list[Record]) -> Image.Image:
        image = self._backdrop.copy()
        self._draw(image, shapes)
        return image.reduce(self._zoom)

    def _draw(self, image: Image.Image, shapes: list[Record]) -> None:
        pen = ImageDraw.Draw(image, "RGBA")
        for shape in shapes:
            colour = self._colours[shape["colour"]] if isinstance(shape["colour"], int) else shape["colour"]
            (self._line if shape["kind"] == "line" else self._solid)(pen, shape, colour)
        for shape in shapes:
            if "bar" in shape or "label" in shape:
                self._annotate(pen, shape)

    def _place(self, x: float, y: float) -> Point:
        across, down = self._origin[0] + x * self._scale, self._origin[1] - y * self._scale
        return min(max(across, -self._reach), self._reach), min(max(down, -self._reach), self._reach)

    def _halves(self, shape: Record) -> Point:
        """Half the length and half the width, in pixels. What is high above the field looks larger."""
        scale = self._scale * (1 + min(max(4 * shape.get("z", 0) / self._span, 0), 1))
        if shape["kind"] == "disc":
            radius = min(max(shape["radius"] * scale, 2 * self._dot), self._reach)
            return radius, radius
        return min(shape["length"] * scale / 2, self._reach), min(shape["width"] * scale / 2, self._reach)

    def _line(self, pen: ImageDraw.ImageDraw, shape: Record, colour: str) -> None:
        points = [self._place(x, y) for x, y in shape["points"]]
        width = min(max(1.25 * self._dot, shape.get("width", 0) * self._scale), self._reach)
        if shape.get("filled"):
            pen.polygon(points, colour)
        elif width < 3 * self._dot:
            pen.line(points, colour, round(width))
        else:  # through a stencil, or a translucent line would be darker where its pieces overlap
            stencil = Image.new("1", pen.im.size)
            cutter = ImageDraw.Draw(stencil)
            cutter.line(points, 1, round(width))
            for x, y in points:
                cutter.ellipse((x - width / 2, y - width / 2, x + width / 2, y + width / 2), 1)
            pen.bitmap((0, 0), stencil, colour)

    def _solid(self, pen: ImageDraw.ImageDraw, shape: Record, colour: str) -> None:
        x, y = self._place(shape["x"], shape["y"])
        lift = min(shape.get("z", 0) * self._scale / 4, self._reach)
        if lift > self._dot:
            self._trace(pen, shape | {"z": 0, "filled": True}, (x + lift, y + lift), "#00000055")
        self._trace(pen, shape, (x, y), colour)
        if ("angle" if shape["kind"] == "disc" else "seat") in shape:  # its front
            along, across = self._halves(shape)
            dx, dy = math.cos(shape.get("angle", 0)) * along, -math.sin(shape.get("angle", 0)) * along
            width = round(min(max(across / 3, 1.25 * self._dot), 3 * self._dot))
            pen.line([(x + dx * 0.45, y + dy * 0.45), (x + dx * 0.95, y + dy * 0.95)], "#ffffff", width)

    def _trace(self, pen: ImageDraw.ImageDraw, shape: Record, centre: Point, colour: str) -> None:
        (x, y), (along, across) = centre, self._halves(shape)
        filled, thin = shape.get("filled", True), round(1.25 * self._dot)
        if shape["kind"] == "disc":
            box = (x - along, y - along, x + along, y + along)
            pen.ellipse(box, colour if filled else None, None if filled else colour, thin)
            return
        cos, sin = math.cos(shape.get("angle", 0)), math.sin(shape.get("angle", 0))
        offsets = ((along, across), (-along, across), (-along, -across), (along, -across))
        corners = [(x + a * cos - b * sin, y - a * sin - b * cos) for a, b in offsets]
        if filled:
            pen.polygon(corners, colour)
        else:
            pen.line([*corners, corners[0]], colour, thin)

    def _annotate(self, pen: ImageDraw.ImageDraw, shape: Record) -> None:
        (x, y), halves, dot = self._place(shape["x"], shape["y"]), self._halves(shape), self._dot
        reach = max(halves)
        if "bar" in shape:
            half, top = min(max(reach, 7 * dot), 22 * dot), y - reach - 7 * dot
            pen.rectangle((x - half - dot, top - dot, x + half + dot, top + 4 * dot), "#000000a0")
            if shape["bar"]:
                pen.rectangle((x - half, top, x - half + 2 * half * shape["bar"], top + 3 * dot), "#8fe39a")
        if "label" in shape:
            face = font("bold", round(11 * dot))
            label = shortened(shape["label"], face, pen.im.size[0])
            fits = face.getlength(label) < 2 * halves[0] - 2 * dot and halves[1] >= 7 * dot
            spot = (x, y if fits else y + reach + 9 * dot)
            pen.text(spot, label, "#ffffff", face, "mm", stroke_width=round(dot), stroke_fill="#00000090")


Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FILES = {
    "plain": ("segoeui.ttf", "Arial.ttf", "LiberationSans-Regular.ttf", "DejaVuSans.ttf"),
    "bold": ("segoeuib.ttf", "Arial Bold.ttf", "LiberationSans-Bold.ttf", "DejaVuSans-Bold.ttf"),
    "fixed": ("consola.ttf", "Menlo.ttc", "DejaVuSansMono.ttf", "LiberationMono-Regular.ttf"),
}


@lru_cache(maxsize=64)
def font(style: Literal["plain", "bold", "fixed"], pixels: int) -> Font:
    for name in _FILES[style]:
        with suppress(OSError):
            return ImageFont.truetype(name, pixels)
    return ImageFont.load_default(pixels)


def shortened(text: str, face: Font, room: float) -> str:
    """One line that fits in `room` pixels. The end stays, since that is where paths differ."""
    text = " ".join(text.split())
    if face.getlength(text) <= room:
        return text
    while text and face.getlength("..." + text) > room:
        text = text[1 + len(text) // 20 :]
    return "..." + text if text else ""
