"""Maps HDR pictures, as phones record them, to the ordinary colours that models were trained on."""

import functools

import numpy as np
import numpy.typing as npt

PQ, HLG = 16, 18  # the numbers of these transfer functions in ITU-T H.273
WHITE_NITS = 203  # of paper white, by ITU-R BT.2408
HLG_PEAK_NITS, HLG_GAMMA = 1000, 1.2
KNEE = 0.6  # of white, above which light is compressed and not cut off
LEVELS = 4096

_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32)
_TO_BYTES = (255 * np.linspace(0, 1, 16 * LEVELS) ** (1 / 2.4)).round().astype(np.uint8)


def tone_mapped(signal: npt.NDArray[np.uint16], transfer: int) -> npt.NDArray[np.uint8]:
    """From 16-bit RGB with the primaries of BT.2020."""
    light = _to_light(transfer)[signal >> 4]
    light = np.maximum(light @ _TO_BT709.T, 0)
    # All three channels are scaled alike, which keeps the hue.
    brightest = np.maximum(functools.reduce(np.maximum, np.moveaxis(light, -1, 0)), KNEE)
    over = brightest - KNEE
    light *= ((KNEE + (1 - KNEE) * over / (over + 1 - KNEE)) / brightest)[..., None]
    return _TO_BYTES[(light * (len(_TO_BYTES) - 1)).astype(np.uint16)]


@functools.cache
def _to_light(transfer: int) -> npt.NDArray[np.float32]:
    """The curves of ITU-R BT.2100, as tables."""
    signal = np.linspace(0, 1, LEVELS)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    else:  # HLG records the scene's light. The display's gamma is applied to each channel, as ffmpeg does
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = HLG_PEAK_NITS * scene**HLG_GAMMA
    return (nits / WHITE_NITS).astype(np.float32)
