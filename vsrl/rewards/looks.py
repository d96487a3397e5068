"""Whether the policy looked at the evidence, and not much else."""

from collections.abc import Iterator
from typing import NamedTuple

from vsrl.records import Box, Episode, Evidence, Task
from vsrl.records.boxes import area

CLEAR_PIXELS = 32  # a thing shown smaller than this counts as seen in part, so that a needed zoom pays
_WHOLE: Box = (0, 0, 1, 1)
_SAME_FRAME_SECONDS = 0.05


class _Look(NamedTuple):
    start: float
    end: float
    region: Box = _WHOLE
    size: float = float("inf")  # pixels along the longer side


def evidence(task: Task, episode: Episode) -> float | None:
    """Evidence seen, over all the evidence plus the looks that missed. None if the task has none to look for.

    Like an IoU, it falls with every look elsewhere, and a second look at the same thing adds nothing.
    """
    if not task.evidence or task.needs_tools is False:
        return None
    seen = [[_clarity(look, item) for item in task.evidence] for look in set(_looks(episode))]
    found = sum(map(max, zip(*seen, strict=True)))
    return found / (len(task.evidence) + sum(not any(row) for row in seen))


def _looks(episode: Episode) -> Iterator[_Look]:
    """The frames that tools showed or, from a tool that shows none, the times that it read."""
    for step in episode.steps:
        if step.result is None or step.observation is None:
            continue
        if frames := step.observation.frames:
            yield from (_Look(x.time, x.time, x.region or _WHOLE, x.size) for x in frames if x.time is not None)
        elif times := step.result["times"]:
            yield from (_Look(time, time) for time in times)
        else:
            yield from (_Look(each["start"], each["end"]) for each in step.result.get("segments", ()))


def _clarity(look: _Look, item: Evidence) -> float:
    """From 0 to 1. Evidence lasts until just before its end."""
    end = max(item.end, item.start + _SAME_FRAME_SECONDS)
    if look.start == look.end:
        in_time = float(item.start <= look.start < end)
    else:  # a span that is longer than the evidence counts for less
        shared = max(min(look.end, end) - max(look.start, item.start), 0)
        in_time = shared / (look.end - look.start)
    if item.box is None or not in_time:
        return in_time
    (x0, y0, x1, y1), (left, top, right, bottom) = item.box, look.region
    in_view = area((max(x0, left), max(y0, top), min(x1, right), min(y1, bottom))) / area(item.box)
    pixels = look.size * max(x1 - x0, y1 - y0) / max(right - left, bottom - top)
    return in_time * in_view * min(pixels / CLEAR_PIXELS, 1)
