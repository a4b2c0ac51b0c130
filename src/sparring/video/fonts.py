"""The system's usual fonts, or else Pillow's own, which has fewer letters."""

from contextlib import suppress
from functools import lru_cache
from typing import Literal, TypeAlias

from PIL import ImageFont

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
