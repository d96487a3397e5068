"""Drawing a scene's instances over a background, into a video file."""

import functools
import math
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from vsrl.data_gen.planted.backgrounds import Background
from vsrl.data_gen.planted.scene import COLOURS, FPS, Point, Scene
from vsrl.support import replacing

OVERSAMPLING = 4  # Pillow draws shapes without smoothing their edges
ENCODING = {"preset": "ultrafast", "crf": "21", "g": str(4 * FPS), "threads": "1"}  # threads change the bytes


def write_video(path: Path, scene: Scene, background: Background) -> None:
    with replacing(path) as staged, av.open(str(staged), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options=ENCODING)
        stream.width, stream.height = (max(2, side - side % 2) for side in background(0).size)
        for index in range(scene.duration * FPS):
            picture = _draw(scene, background(index / FPS), index / FPS)
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode(None))


def _draw(scene: Scene, picture: Image.Image, time: float) -> Image.Image:
    for instance in scene.instances:
        if instance.is_visible(time):
            left, top, _, _ = instance.box(time, scene.aspect)
            sprite = _sprite(instance.shape, instance.look, max(1, round(instance.size * min(picture.size))))
            picture.paste(sprite, (round(left * picture.width), round(top * picture.height)), sprite)
    return picture


@functools.lru_cache(256)
def _sprite(shape: str, look: str, side: int) -> Image.Image:
    large = side * OVERSAMPLING
    sprite = Image.new("RGBA", (large, large))
    draw = ImageDraw.Draw(sprite)
    box = (0, 0, large - 1, large - 1)
    edge = max(1, large // 20)
    if shape == "ball":
        draw.ellipse(box, COLOURS[look], "black", edge)
    elif shape != "sign":
        corners = [((1 + x) * (large - 1) / 2, (1 + y) * (large - 1) / 2) for x, y in _outline(shape)]
        draw.polygon(corners, COLOURS[look], "black", edge // 2 or 1)
    else:
        draw.rectangle(box, "white", "black", edge)
        font = ImageFont.load_default(large * (0.85 if len(look) == 1 else 0.62))
        draw.text((large / 2, large / 2), look, "black", font, "mm", stroke_width=large // 60)
    return sprite.resize((side, side), Image.Resampling.LANCZOS)


def _outline(shape: str) -> list[Point]:
    """From -1 to 1, with y downwards."""
    if shape == "star":
        rays = [(1 if tip % 2 == 0 else 0.4, tip * math.pi / 5) for tip in range(10)]
        return [(length * math.sin(angle), -length * math.cos(angle)) for length, angle in rays]
    if shape == "heart":
        angles = [step * math.pi / 24 for step in range(48)]
        heights = [13 * math.cos(a) - 5 * math.cos(2 * a) - 2 * math.cos(3 * a) - math.cos(4 * a) for a in angles]
        return [(math.sin(angle) ** 3, -(height + 2.5) / 15) for angle, height in zip(angles, heights, strict=True)]
    if shape == "cross":
        arm = [complex(-0.3, -0.3), complex(-0.3, -1), complex(0.3, -1)]
        return [(corner.real, corner.imag) for turn in range(4) for corner in (each * 1j**turn for each in arm)]
    if shape == "square":
        return [(-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)]
    return [(0, -0.9), (1, 0.9), (-1, 0.9)]
