"""How often tasks made from PETS without its labels agree with those labels. docs/footage.md has the method."""

import argparse
import math
import tempfile
from collections import defaultdict
from pathlib import Path

from perception import FPS, ROOT, Labels, read_labels

from vsrl import Video
from vsrl.data_gen import GenerateOptions
from vsrl.data_gen.footage.maker import Footage
from vsrl.data_gen.sources import SourceVideo
from vsrl.envs import EnvSetup, load_settings
from vsrl.memory.build import try_indexing
from vsrl.records import Box, Task
from vsrl.records.boxes import area, centre, iou
from vsrl.support.config import read_yaml
from vsrl.support.progress import as_table
from vsrl.video import Clip

SECONDS = 40
SAME_IOU = 0.3
BESIDE = 0.75  # a gap, in the person's size


def by_the_labels(task: Task, labels: Labels, aspect: float) -> str | None:
    """Worked out here, with none of the generator's code. None if no labelled person is where the task points."""
    about = task.about
    frame = round((task.start + about["time"]) * FPS) + 1
    now, later = labels[frame], labels[frame + about.get("seconds", 0) * FPS]
    row = sorted(now, key=lambda person: centre(now[person]))

    def seconds_of(person: int) -> list[float]:
        return sorted((each - 1) / FPS - task.start for each in labels if person in labels[each])

    if task.family == "how_many":
        return str(len(now))
    if task.family == "came_first":
        left, right = seconds_of(row[0])[0], seconds_of(row[-1])[0]
        return None if left == right else "left" if left < right else "right"
    person = row[about["rank"]] if task.family == "hops" else max(now, key=lambda each: iou(now[each], about["box"]))
    if task.family != "hops" and iou(now[person], about["box"]) < SAME_IOU:
        return None
    match task.family:
        case "kind":
            return "person"
        case "enters":
            return str(math.ceil(seconds_of(person)[0]))
        case "leaves":
            return str(math.floor(seconds_of(person)[-1]))
        case "stays":
            return "yes" if person in later else "no"
        case "left_or_right" | "up_or_down" if person in later:
            axis = int(task.family == "up_or_down")
            return task.family.split("_or_")[centre(later[person])[axis] > centre(now[person])[axis]]
        case "beside" | "hops" if person in later:
            gaps = [gap(later[person], box, aspect) for other, box in later.items() if other != person]
            return "person" if min(gaps, default=math.inf) < BESIDE else "none"
    return None


def gap(own: Box, other: Box, aspect: float) -> float:
    across, down = (max(other[axis] - own[axis + 2], own[axis] - other[axis + 2], 0) for axis in (0, 1))
    return math.hypot(across * aspect, down) / math.sqrt(area(own) * aspect)


def agrees(task: Task, truth: str | None) -> bool:
    if truth is not None and task.tolerance:
        return abs(int(truth) - int(task.answer)) <= task.tolerance
    return truth == task.answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", type=Path, default=ROOT.parent / "shared" / "footage")
    footage = parser.parse_args().footage
    video = (footage / "videos" / "pets09_s2l1.avi").resolve()
    height, width, _ = Video(video).frame_at(0).shape
    labels = read_labels(footage / "labels" / "pets09_s2l1_gt.txt", width, height)
    recipe = read_yaml(ROOT / "data_gen" / "footage.yaml")
    setup = EnvSetup(load_settings(ROOT / recipe["env"]))
    try_indexing(setup.indexes, [video], is_cached=True)
    with tempfile.TemporaryDirectory() as folder:
        maker = Footage(GenerateOptions(**recipe | {"videos": video, "output": folder}), setup)
        tasks = [
            exercise.task
            for exercise in maker.exercises({"train": [SourceVideo(video.name, Clip(str(video), 0, SECONDS))]})
        ]
    checked = [task for task in tasks if task.about["kind"] == "person"]
    results = defaultdict(list)
    for task in checked:
        is_right = agrees(task, truth := by_the_labels(task, labels, width / height))
        results[task.family].append(is_right)
        if not is_right:
            print(f"From {task.start:g}s: {task.question} {task.answer}; the labels say {truth}")
    results = {**dict(sorted(results.items())), "all": [each for family in results.values() for each in family]}
    rows = [[name, str(len(each)), str(sum(each)), f"{sum(each) / len(each):.1%}"] for name, each in results.items()]
    print(as_table([["family", "tasks", "agree", ""], *rows]))
    print(f"{len(tasks) - len(checked)} more tasks are about things other than people, which the labels leave out.")
