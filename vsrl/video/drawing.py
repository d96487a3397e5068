"""Boxes, points and arrows on a frame."""

import math

from PIL import Image, ImageDraw, ImageFont

from vsrl.records import Drawing
from vsrl.records.boxes import centre

INK = (255, 0, 0)


def draw(image: Image.Image, drawing: Drawing) -> None:
    pen = ImageDraw.Draw(image)
    unit = max(1, round(max(image.size) / 200))
    x0, y0, x1, y1 = (each * side for each, side in zip(drawing.box, image.size * 2, strict=True))
    x, y = centre((x0, y0, x1, y1))
    if drawing.shape == "box":
        pen.rectangle(
            (x0 - unit, y0 - unit, x1 + unit, y1 + unit), outline=INK, width=unit if drawing.text else unit + 1
        )
    elif drawing.shape == "point":
        pen.circle((x, y), 3 * unit + 1, INK, "white", unit)
    else:  # from the side that has more room
        angle = math.atan2(1 if y < image.height / 2 else -1, 1 if x < image.width / 2 else -1)

        def back(length: float, turn: float = 0) -> tuple[float, float]:
            return x + length * unit * math.cos(angle + turn), y + length * unit * math.sin(angle + turn)

        pen.line([back(8), back(32)], INK, 3 * unit)
        pen.polygon([(x, y), back(13, 0.5), back(13, -0.5)], INK)
    if drawing.text:
        font = ImageFont.load_default(8 * unit + 4)
        pen.text(
            (x, max(y0 - unit, 8 * unit + 4)), drawing.text, "white", font, "mb", stroke_width=unit, stroke_fill=INK
        )
