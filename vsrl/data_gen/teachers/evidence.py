"""A script for a task that has only evidence. It narrows a scan down, since a policy cannot know the time."""

import re

from vsrl.data_gen.question import Script, answer, call, look_at, tidy
from vsrl.envs import EnvSetup
from vsrl.records import Task, format_span
from vsrl.records.boxes import area, place
from vsrl.records.units import read_seconds

SCAN_FRAMES = 4
SMALL_AREA = 0.05
MOMENT_SECONDS = 0.5  # evidence is taken to last at least so long
_TIME = re.compile(r"(?<![\w.:])(?:(?:\d{1,4}:)?\d{1,4}:[0-5]\d(?:\.\d+)?|\d+(?:\.\d+)? ?(?:s|secs?|seconds?))\b")


def visit_evidence(task: Task, duration: float, setup: EnvSetup) -> Script:
    tools, steps = setup.tools, setup.settings.max_steps
    evidence = () if task.needs_tools is False else task.evidence
    if evidence and (setup.settings.text_only or "seek" not in tools):
        return
    known = [float(read_seconds(time)) for time in _TIME.findall(task.question)]
    known += [task.mark.time] if task.mark else []
    known += setup.overview_times(duration)
    for item in evidence:
        start, end = item.start, min(max(item.end, item.start + MOMENT_SECONDS), duration + 0.01)
        while not (times := [time for time in known if start <= time < end]):
            low = max((time for time in known if time < start), default=0)
            high = min((time for time in known if end <= time <= duration), default=duration)
            if "scan" not in tools or steps < 2 or high - low < 0.1:
                return
            step = (high - low) / (SCAN_FRAMES + 1)
            span = {"start": tidy(round(low + step, 2)), "end": tidy(round(high - step, 2))}
            shown = yield call(f"Look closer at {format_span(low, high)}.", "scan", **span, frames=SCAN_FRAMES)
            known += shown["times"]
            steps -= 1
        yield look_at(times[0])
        steps -= 1
        if item.box and area(item.box) < SMALL_AREA and "zoom" in tools and steps > 0:
            yield call(f"It is at the {place(item.box)}.", "zoom", region=place(item.box))
            steps -= 1
    yield answer("" if evidence else "I can answer at once.", task.answer)
