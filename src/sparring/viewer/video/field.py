"""Draws shapes as the browser's viewer does. Pillow does not smooth edges, so it draws large and then shrinks."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import Literal, TypeAlias

from PIL import Image, ImageDraw, ImageFont

from sparring.replays.records import Record

Point = tuple[float, float]
_CLIP = 3  # points are clipped to this many image sizes, because Pillow spends time on what lies outside too


class FieldRenderer:
    def __init__(self, header: Record, size: tuple[int, int], dot: float) -> None:
        """`dot` is the width of a thin line, in pixels of the image."""
        left, bottom, right, top = header["bounds"]
        self.size = size
        self._zoom = 3 if size[0] < 1000 else 2
        width, height = (side * self._zoom for side in size)
        self._dot, self._clip = dot * self._zoom, _CLIP * max(width, height)
        self._span = max(right - left, top - bottom)
        self._scale = min(width / (right - left), height / (top - bottom))
        self._origin = (width / 2 - (left + right) / 2 * self._scale, height / 2 + (bottom + top) / 2 * self._scale)
        self._colours = [team["colour"] for team in header["teams"]]
        self._backdrop = Image.new("RGB", (width, height), header["background"][:7])
        self._draw_shapes(self._backdrop, header["backdrop"])

    def render(self, shapes: list[Record]) -> Image.Image:
        image = self._backdrop.copy()
        self._draw_shapes(image, shapes)
        return image.reduce(self._zoom)

    def _draw_shapes(self, image: Image.Image, shapes: list[Record]) -> None:
        draw = ImageDraw.Draw(image, "RGBA")
        for shape in shapes:
            colour = self._colours[shape["colour"]] if isinstance(shape["colour"], int) else shape["colour"]
            {"line": self._line, "text": self._text}.get(shape["kind"], self._solid)(draw, shape, colour)
        for shape in shapes:
            if "bar" in shape or "label" in shape:
                self._annotate(draw, shape)

    def _to_pixels(self, x: float, y: float) -> Point:
        across, down = self._origin[0] + x * self._scale, self._origin[1] - y * self._scale
        return min(max(across, -self._clip), self._clip), min(max(down, -self._clip), self._clip)

    def _half_sizes(self, shape: Record) -> Point:
        """Half the length and half the width, in pixels. What is high above the field looks larger."""
        scale = self._scale * (1 + min(max(4 * shape.get("z", 0) / self._span, 0), 1))
        if shape["kind"] == "disc":
            radius = min(max(shape["radius"] * scale, 2 * self._dot), self._clip)
            return radius, radius
        return min(shape["length"] * scale / 2, self._clip), min(shape["width"] * scale / 2, self._clip)

    def _line(self, draw: ImageDraw.ImageDraw, shape: Record, colour: str) -> None:
        points = [self._to_pixels(x, y) for x, y in shape["points"]]
        width = min(max(1.25 * self._dot, shape.get("width", 0) * self._scale), self._clip)
        if shape.get("filled"):
            draw.polygon(points, colour)
        elif width < 3 * self._dot:
            draw.line(points, colour, round(width))
        else:  # draw through a mask, or a translucent line would be darker where its pieces overlap
            mask = Image.new("1", draw.im.size)
            mask_draw = ImageDraw.Draw(mask)
            mask_draw.line(points, 1, round(width))
            for x, y in points:
                mask_draw.ellipse((x - width / 2, y - width / 2, x + width / 2, y + width / 2), 1)
            draw.bitmap((0, 0), mask, colour)

    def _text(self, draw: ImageDraw.ImageDraw, shape: Record, colour: str) -> None:
        face = font("bold", round(min(max(shape["size"] * self._scale, 1), draw.im.size[1] / 4)))
        words = shortened(shape["text"], face, draw.im.size[0])
        draw.text(self._to_pixels(shape["x"], shape["y"]), words, colour, face, "mm")

    def _solid(self, draw: ImageDraw.ImageDraw, shape: Record, colour: str) -> None:
        x, y = self._to_pixels(shape["x"], shape["y"])
        lift = min(shape.get("z", 0) * self._scale / 4, self._clip)
        if lift > self._dot:
            self._draw_body(draw, shape | {"z": 0, "filled": True}, (x + lift, y + lift), "#00000055")
        self._draw_body(draw, shape, (x, y), colour)
        if ("angle" if shape["kind"] == "disc" else "seat") in shape:  # mark its front
            along, across = self._half_sizes(shape)
            dx, dy = math.cos(shape.get("angle", 0)) * along, -math.sin(shape.get("angle", 0)) * along
            width = round(min(max(across / 3, 1.25 * self._dot), 3 * self._dot))
            draw.line([(x + dx * 0.45, y + dy * 0.45), (x + dx * 0.95, y + dy * 0.95)], "#ffffff", width)

    def _draw_body(self, draw: ImageDraw.ImageDraw, shape: Record, centre: Point, colour: str) -> None:
        (x, y), (along, across) = centre, self._half_sizes(shape)
        filled, thin = shape.get("filled", True), round(1.25 * self._dot)
        if shape["kind"] == "disc":
            box = (x - along, y - along, x + along, y + along)
            draw.ellipse(box, colour if filled else None, None if filled else colour, thin)
            return
        cos, sin = math.cos(shape.get("angle", 0)), math.sin(shape.get("angle", 0))
        offsets = ((along, across), (-along, across), (-along, -across), (along, -across))
        corners = [(x + a * cos - b * sin, y - a * sin - b * cos) for a, b in offsets]
        if filled:
            draw.polygon(corners, colour)
        else:
            draw.line([*corners, corners[0]], colour, thin)

    def _annotate(self, draw: ImageDraw.ImageDraw, shape: Record) -> None:
        (x, y), halves, dot = self._to_pixels(shape["x"], shape["y"]), self._half_sizes(shape), self._dot
        reach = max(halves)
        if "bar" in shape:
            half, top = min(max(reach, 7 * dot), 22 * dot), y - reach - 7 * dot
            draw.rectangle((x - half - dot, top - dot, x + half + dot, top + 4 * dot), "#000000a0")
            if shape["bar"]:
                draw.rectangle((x - half, top, x - half + 2 * half * shape["bar"], top + 3 * dot), "#8fe39a")
        if "label" in shape:
            face = font("bold", round(11 * dot))
            label = shortened(shape["label"], face, draw.im.size[0])
            fits = face.getlength(label) < 2 * halves[0] - 2 * dot and halves[1] >= 7 * dot
            spot = (x, y if fits else y + reach + 9 * dot)
            draw.text(spot, label, "#ffffff", face, "mm", stroke_width=round(dot), stroke_fill="#00000090")


Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FONT_FILES = {
    "plain": ("segoeui.ttf", "Arial.ttf", "LiberationSans-Regular.ttf", "DejaVuSans.ttf"),
    "bold": ("segoeuib.ttf", "Arial Bold.ttf", "LiberationSans-Bold.ttf", "DejaVuSans-Bold.ttf"),
    "fixed": ("consola.ttf", "Menlo.ttc", "DejaVuSansMono.ttf", "LiberationMono-Regular.ttf"),
}


@lru_cache(maxsize=64)
def font(style: Literal["plain", "bold", "fixed"], pixels: int) -> Font:
    for name in _FONT_FILES[style]:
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
