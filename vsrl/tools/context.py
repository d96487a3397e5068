"""What a tool is given, and what it gives back."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from vsrl.records import Box, Frame, format_seconds
from vsrl.support import InputError, ToolError, replacing
from vsrl.support.machine import cache_folder
from vsrl.tools.workspace import Workspace
from vsrl.video import Clip, Pixels


@dataclass(frozen=True)
class ToolResult:
    """The policy is shown `frames` and `text`. `data`, in JSON types, goes to `info["result"]`."""

    text: str = ""
    frames: Sequence[Frame] = ()
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class ToolContext:
    """A tool's first parameter. It holds neither answer nor evidence, so tools cannot see labels."""

    video: Clip
    cursor: float  # in seconds; a tool may move it
    options: Mapping[str, Any]  # this tool's, from the YAML
    steps_left: int
    frames_left: int
    workspace: Workspace  # for the built-in tools, and not part of the public interface

    def check_span(self, start: float, end: float) -> None:
        if not 0 <= start <= end <= self.video.duration:
            raise ToolError(f"start must not be after end, both from 0s to {format_seconds(self.video.duration)}.")

    def frame(self, time: float, region: Box | None = None) -> Frame:
        """A frame to show, at this tool's size. A time outside the video is the policy's mistake."""
        if not 0 <= time <= self.video.duration:
            raise ToolError(f"time must be from 0s to {format_seconds(self.video.duration)}.")
        return self.video.frame(time, self.options["size"], region)

    def picture(self, pixels: Pixels) -> Frame:
        """An RGB image of the tool's own making, to show like a frame."""
        if not (isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.ndim in (2, 3)):
            raise InputError("context.picture: takes a NumPy array of uint8, height x width x 3")
        name = hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        path = cache_folder() / "pictures" / f"{name}.png"
        Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
        if not (path.exists() and path.read_bytes() == png.getvalue()):
            with replacing(path) as staged:
                staged.write_bytes(png.getvalue())
        return Frame(str(path), None, self.options["size"])
