"""decord, for those who must match a published pipeline. It picks the frames, so its faults show through."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image

from vsrl.support import InputError, VideoError
from vsrl.video.probe import Layout
from vsrl.video.pyav_decoder import ROUNDING_SECONDS


class DecordDecoder:
    def __init__(self, path: Path, layout: Layout) -> None:
        try:
            import decord
        except ModuleNotFoundError as error:
            raise InputError("the decord back end needs the `decord` package, which is not installed") from error
        self._path = path
        self._errors = (decord.DECORDError, RuntimeError)
        self._size = (layout.height, layout.width) if layout.transpose else (layout.width, layout.height)
        try:
            self._reader = decord.VideoReader(str(layout.file))
        except self._errors as error:
            raise VideoError(f"{path}: decord cannot open it; use the pyav back end") from error
        starts = self._reader.get_frame_timestamp(range(len(self._reader)))[:, 0]
        self._starts = starts - starts[0]

    def frame_at(self, seconds: float) -> npt.NDArray[np.uint8]:
        index = int(np.searchsorted(self._starts, seconds + ROUNDING_SECONDS, side="right")) - 1
        try:
            pixels = self._reader[index].asnumpy()
        except self._errors as error:
            raise VideoError(f"{self._path}: decord cannot decode the frame at {seconds:g} s") from error
        return np.array(Image.fromarray(pixels).resize(self._size))
