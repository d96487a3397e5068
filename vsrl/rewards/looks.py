"""Whether the policy looked at the evidence, and not much else."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from vsrl.records import Box, Episode, Evidence, Step, Task
from vsrl.records.boxes import area
from vsrl.rewards.grading.extent import overlap_of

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
    if (share := evidence_seen(task, episode)) is None:
        return None
    misses = sum(not any(row) for row in _clarities(task, episode))
    return share * len(task.evidence) / (len(task.evidence) + misses)


def evidence_seen(task: Task, episode: Episode) -> float | None:
    """The share of the evidence that the calls showed. A miss costs nothing, so a scan pays as well as a lucky seek."""
    if not task.evidence or task.needs_tools is False:
        return None
    return sum(map(max, zip(*_clarities(task, episode), strict=True))) / len(task.evidence)


def look_overlap(task: Task, episode: Episode) -> float | None:
    """The IoU in time of the last stretch that a call showed with the evidence that it fits best."""
    if not task.evidence:
        return None
    last = next((looks for call in reversed(episode.calls) if (looks := list(_looks(call)))), None)
    if last is None:
        return 0.0
    stretch = (min(look.start for look in last), max(look.end for look in last))
    return max(overlap_of([stretch], [(item.start, item.end)]) for item in task.evidence)


def decisions(episode: Episode) -> Iterator[tuple[bool, bool]]:
    """After each look at frames with calls to spare: whether it showed evidence, and whether the policy went on."""
    frames_left = episode.environment.get("max_frames", 0)
    for step, following in itertools.pairwise(episode.steps[: episode.max_steps] if episode.task.evidence else ()):
        frames = step.observation.frames if step.observation else ()
        frames_left -= len(frames)
        if frames and frames_left > 0:
            is_hit = any(_clarity(look, item) for look in _looks(step) for item in episode.task.evidence)
            yield is_hit, following.tool is not None


def _clarities(task: Task, episode: Episode) -> list[list[float]]:
    """Of each piece of evidence, in each distinct look."""
    looks = {look for call in episode.calls for look in _looks(call)}
    return [[_clarity(look, item) for item in task.evidence] for look in looks]


def _looks(step: Step) -> Iterator[_Look]:
    """The frames that a tool showed or, if it shows none, the times that it read."""
    if step.result is None or step.observation is None:
        return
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
