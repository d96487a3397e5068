"""The footage that a model has been trained on, so that it is not tested on the same."""

from collections import defaultdict
from collections.abc import Sequence

from vsrl.agent.card import Footage, SeenVideo, footage_of
from vsrl.records import Task
from vsrl.video.copies import Shelf, alike, outlines_of
from vsrl.video.likeness import Outline, likeness_of
from vsrl.video.sharing import Window, joined, overlaps, through_trims


def footage_after(model: str, tasks: Sequence[Task]) -> Footage:
    """What the model will have seen once it is trained on these tasks."""
    footage = footage_of(model)
    windows = defaultdict(list)
    for task in tasks:
        windows[task.video].append((task.start, task.end))
    for outline, spans in zip(outlines_of(list(windows)), windows.values(), strict=True):
        if outline:
            earlier = footage[outline.digest].windows if outline.digest in footage else []
            seen = SeenVideo(seconds=outline.seconds, colours=outline.colours, windows=joined([*earlier, *spans]))
            footage[outline.digest] = seen
    return footage


def seen_by(model: str, tasks: Sequence[Task]) -> list[Task]:
    """The tasks whose footage the model, or one that it was trained from, was trained on.

    Where a training video is no longer at hand to compare, a video with its length and its outline counts as seen.
    """
    if not (footage := footage_of(model)):
        return []
    videos = list(dict.fromkeys(task.video for task in tasks))
    outlines = {video: outline for video, outline in zip(videos, outlines_of(videos), strict=True) if outline}
    windows = _windows_seen(list(dict.fromkeys(outlines.values())), footage)
    return [task for task in tasks if task.video in outlines and overlaps(task, windows[outlines[task.video].digest])]


def _windows_seen(outlines: list[Outline], footage: Footage) -> dict[str, list[Window]]:
    trained = [Outline(digest, seen.seconds, seen.colours) for digest, seen in footage.items()]
    shelf, gone = Shelf(), []
    copies = defaultdict(list)  # the training videos, by the one that stands for them on the shelf
    for outline in alike(trained, outlines):
        if likeness := likeness_of(outline):
            if not (original := shelf.find(likeness)):
                shelf.add(original := outline, likeness)
            copies[original.digest].append(outline.digest)
        else:
            gone.append(outline)

    same = {each.digest: [each.digest] if each.digest in footage else [] for each in outlines}
    for outline in alike(outlines, trained) if copies else []:
        if (likeness := likeness_of(outline)) and (original := shelf.find(likeness)):
            same[outline.digest] += copies[original.digest]
    for outline in alike(outlines, gone):
        same[outline.digest] += [each.digest for each in gone if outline.is_like(each)]
    windows = {digest: [x for each in seen for x in footage[each].windows] for digest, seen in same.items()}
    for outline, window in through_trims(outlines, {each: footage[each.digest].windows for each in trained}):
        windows[outline.digest].append(window)
    return {digest: joined(each) for digest, each in windows.items()}
