"""Frames by time."""

from vsrl.video.frames import Clip, render, render_all
from vsrl.video.reader import Pixels, Video

__all__ = ["Clip", "Pixels", "Video", "render", "render_all"]
