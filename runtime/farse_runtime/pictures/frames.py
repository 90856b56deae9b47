"""Draws one frame: some events, and the network's newest answer."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from farse_runtime.events.rules import Events
from farse_runtime.network.network import Network
from farse_runtime.output import Output

_NIGHT, _OFF, _ON, _PANEL, _TRACK, _TEXT, _FIRST_CLASS = range(7)
_CLASS_COLOURS = 0xFFB000, 0x35D07F, 0xFF6B9D, 0xB48CFF, 0x3DD6E0, 0xFF7A45
PALETTE = 0x10141C, 0x3B76D6, 0xE8ECF4, 0x1D2430, 0x384354, 0xF4F6FA, *_CLASS_COLOURS

_LEAST_WIDTH, _LINE, _MARGIN, _MOST_CLASSES, _LONGEST_NAME = 380, 24, 8, 3, 18


class Painter:
    """Frames are indices into PALETTE, which a GIF keeps without loss."""

    def __init__(self, network: Network) -> None:
        self._network, self._font = network, ImageFont.load_default(15)
        sensor = network.sensor
        self._scale = max(1, min(-(-_LEAST_WIDTH // sensor.width), 2 * _LEAST_WIDTH // sensor.height))
        self._top = sensor.height * self._scale  # of the panel
        lines = 1 + (0 if network.box_grid else min(_MOST_CLASSES, len(network.classes)))
        sides = max(_LEAST_WIDTH, sensor.width * self._scale), self._top + lines * _LINE + _MARGIN
        self.width, self.height = (side + side % 2 for side in sides)  # H.264 halves both for its colours

    def draw(self, events: Events, answer: Output, seconds: float) -> NDArray[np.uint8]:
        """`answer` has one output, or none yet."""
        width, height = self._network.sensor
        inside = events[
            (events["x"] >= 0) & (events["x"] < width) & (events["y"] >= 0) & (events["y"] < height)
        ]
        pixels = np.full((height, width), _NIGHT, np.uint8)
        pixels[inside["y"], inside["x"]] = np.where(inside["p"] > 0, _ON, _OFF)
        image = Image.new("L", (self.width, self.height), _PANEL)
        image.paste(Image.fromarray(pixels.repeat(self._scale, 0).repeat(self._scale, 1)))
        pen = ImageDraw.Draw(image)
        pen.fontmode = "1"  # Shades between two indices would be other colours.
        caption = f"{seconds:.3f} s"
        if not len(answer):
            caption += "     no answer yet"
        elif self._network.box_grid:
            self._draw_boxes(pen, answer)
        else:
            self._draw_bars(pen, answer)
            caption += "" if answer.stability is None else f"     stability {answer.stability[0]:.2f}"
        pen.text((_MARGIN, self._top + _MARGIN // 2 + 2), caption, _TEXT, self._font)
        return np.asarray(image)

    def _draw_boxes(self, pen: ImageDraw.ImageDraw, answer: Output) -> None:
        limits = np.array(self._network.sensor) * self._scale - 1
        for box in answer.boxes():
            centre, half = np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]]) / 2
            (left, top), (right, bottom) = np.clip(
                np.array([centre - half, centre + half]) * self._scale, 0, limits
            )
            name, colour = self._class(box["class_id"])
            label = f"{name} {box['score']:.0%}"
            length = pen.textlength(label, self._font) + _MARGIN
            x, y = max(0, min(left, self.width - length)), max(0, top - 19)
            pen.rectangle((left, top, right, bottom), outline=colour, width=2)
            pen.rectangle((x, y, x + length, y + 19), colour)
            pen.text((x + _MARGIN // 2, y), label, _NIGHT, self._font)

    def _draw_bars(self, pen: ImageDraw.ImageDraw, answer: Output) -> None:
        """The likeliest classes, in the model's own order so that they do not swap places."""
        probabilities, start, end = answer.probabilities[0], 165, self.width - 55
        for line, kind in enumerate(np.sort(np.argsort(-probabilities)[:_MOST_CLASSES]), 1):
            (name, colour), y = self._class(kind), self._top + line * _LINE + _MARGIN // 2
            pen.text((_MARGIN, y), name, _TEXT, self._font)
            pen.rectangle((start, y + 3, end, y + 16), _TRACK)
            pen.rectangle((start, y + 3, start + (end - start) * probabilities[kind], y + 16), colour)
            pen.text((end + _MARGIN, y), f"{probabilities[kind]:.0%}", _TEXT, self._font)

    def _class(self, kind: int) -> tuple[str, int]:
        return self._network.classes[kind][:_LONGEST_NAME], _FIRST_CLASS + int(kind) % len(_CLASS_COLOURS)
