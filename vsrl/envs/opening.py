"""The first observation of an episode."""

import dataclasses

from vsrl.envs.environment import Environment
from vsrl.errors import VideoError
from vsrl.records import Frame, Observation, Task, format_seconds
from vsrl.records.boxes import place
from vsrl.records.task import LETTERS
from vsrl.tools.tool import DEFAULT_SIZE
from vsrl.tools.workspace import Workspace


def first_observation(environment: Environment, task: Task, workspace: Workspace) -> Observation:
    settings, video = environment.settings, workspace.video
    frames = [video.frame(time, settings.overview.size) for time in environment.overview_times(video.duration)]
    lines = [f"The video lasts {format_seconds(video.duration)}."]
    if settings.overview.map:
        lines.append(workspace.memory.map())
    size = max(settings.overview.size, DEFAULT_SIZE)
    if mark := task.mark:
        if mark.time > video.duration:
            raise VideoError(f"{task.video}: task {task.id} has its mark at {mark.time:g} s, which is past the end")
        frames.append(dataclasses.replace(video.frame(mark.time, size), drawings=(mark.drawing,)))
        where = place(mark.region) if settings.text_only else f"by a red {mark.drawing.shape}"
        lines.append(f"Something is marked at {format_seconds(mark.time)}, {where}.")
    if task.image:
        if settings.text_only:
            raise VideoError(f"{task.image}: a text-only environment cannot show the picture of task {task.id}")
        frames.append(Frame(task.image, None, size))
    lines += [task.question, *(f"{letter}. {choice}" for letter, choice in zip(LETTERS, task.choices, strict=False))]
    return Observation(text="\n".join(lines), frames=() if settings.text_only else tuple(frames))
