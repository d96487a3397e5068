"""Arithmetic on boxes, and words for where they are."""

from vsrl.records.units import Box

EDGE = 0.03


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def widened(box: Box, margin: float) -> Box:
    """On each side, as far as the picture goes."""
    return max(box[0] - margin, 0), max(box[1] - margin, 0), min(box[2] + margin, 1), min(box[3] + margin, 1)


def iou(a: Box, b: Box) -> float:
    shared = area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared / (area(a) + area(b) - shared)


def edge(box: Box) -> str | None:
    """The side of the picture that it touches."""
    gaps = {"left": box[0], "top": box[1], "right": 1 - box[2], "bottom": 1 - box[3]}
    side = min(gaps, key=gaps.__getitem__)
    return side if gaps[side] < EDGE else None


def place(box: Box) -> str:
    """Its ninth of the picture, in words that `zoom` takes too."""
    column, row = (min(int(3 * each), 2) for each in centre(box))
    return f"{('upper', 'middle', 'lower')[row]} {('left', 'centre', 'right')[column]}".replace(
        "middle centre", "centre"
    )
