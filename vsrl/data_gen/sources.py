"""The user's videos, and which split gets which."""

import bisect
import itertools
import logging
import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from vsrl.support import InputError, VideoError
from vsrl.video import Clip
from vsrl.video.copies import originals
from vsrl.video.folder import find_videos
from vsrl.video.likeness import digest_of

HELD_OUT_SECONDS = 12  # at least, of a video that the splits must share

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceVideo:
    """A stretch of one of the user's videos."""

    name: str
    clip: Clip

    def between(self, start: float, end: float) -> "SourceVideo":
        return SourceVideo(self.name, Clip(self.clip.path, start, end))


def find_sources(folder: Path, left_out: list[str], fps: float | None, made: Path | None = None) -> list[SourceVideo]:
    """Those that open, other than in the folder `made`. Only one of several copies, lest they land in two splits."""
    if made and folder.resolve().is_relative_to(made.resolve()):
        raise InputError(f"{folder}: is where the new videos go; choose another --output")
    sources: dict[str, SourceVideo] = {}
    paths = [path for path in find_videos(folder, fps) if not (made and path.resolve().is_relative_to(made.resolve()))]
    original = originals(map(str, paths))
    for path in paths:
        try:
            name = path.relative_to(folder).as_posix() if folder in path.parents else path.name
            source = SourceVideo(name, Clip(str(path.resolve())))
        except VideoError as error:
            leave_out(str(error), left_out)
            continue
        if (first := sources.setdefault(original[str(path)], source)) is not source:
            leave_out(f"{path}: a copy of {first.name}", left_out)
    if not sources:
        raise InputError(f"{folder}: holds no readable video")
    return list(sources.values())


def leave_out(why: str, left_out: list[str]) -> None:
    log.warning(f"Left out {why}")
    left_out.append(why)


def split_groups(groups: Iterable[str], wanted: Mapping[str, int]) -> dict[str, str]:
    """Each group goes where the hash of its name says, so neither other groups nor a seed move it.

    A split that gets none borrows the nearest. With too few groups, validation goes without, and then test.
    """
    places = {name: random.Random(name).random() for name in groups}
    served = sorted(wanted, key=["train", "test", "validation"].index)[: len(places)]
    # With training in the middle, a change to one held-out share does not touch the other.
    splits = sorted(served, key=["test", "train", "validation"].index)
    total = sum(wanted[split] for split in splits)
    edges = [edge / total for edge in itertools.accumulate(wanted[split] for split in splits)]
    names = sorted(places, key=places.__getitem__)
    assigned: dict[str, str] = {}
    for number, (split, edge) in enumerate(zip(splits, edges, strict=True), start=1):
        own = bisect.bisect_left(names, edge, key=places.__getitem__)
        end = min(max(own, len(assigned) + 1), len(names) - (len(splits) - number))
        assigned |= dict.fromkeys(names[len(assigned) : end], split)
    return assigned


def split_sources(sources: list[SourceVideo], wanted: Mapping[str, int]) -> dict[str, list[SourceVideo]]:
    """Give each split its own videos or, if there are too few, its own stretch of each."""
    if len(sources) >= len(wanted):
        names = {source: digest_of(source.clip.path) or source.name for source in sources}
        assigned = split_groups(names.values(), wanted)
        return {split: [source for source in sources if assigned[names[source]] == split] for split in wanted}
    log.warning("There are fewer videos than splits, so each split gets its own stretch of time")
    parts: dict[str, list[SourceVideo]] = {split: [] for split in wanted}
    for source in sources:
        start, whole = source.clip.start, source.clip.duration
        least = min(HELD_OUT_SECONDS, whole / len(wanted))
        spare = (whole - least * len(wanted)) / sum(wanted.values())
        *cuts, _ = itertools.accumulate((least + spare * count for count in wanted.values()), initial=start)
        for split, span in zip(wanted, itertools.pairwise([*map(math.ceil, cuts), start + whole]), strict=True):
            if span[0] < span[1]:
                parts[split].append(source.between(*span))
    return parts


def some_stretches(sources: list[SourceVideo], count: int, seconds: int, seed: str) -> list[SourceVideo]:
    """At random, and none overlaps another. A source's last one takes what is left of it too."""
    stretches = []
    for source in sources:
        start, end = source.clip.start, source.clip.start + source.clip.duration
        edges = [start + seconds * number for number in range(max(int(source.clip.duration / seconds), 1))]
        stretches += [(source, span) for span in itertools.pairwise([*edges, end])]
    chosen = sorted(random.Random(seed).sample(range(len(stretches)), min(count, len(stretches))))
    return [source.between(*span) for source, span in map(stretches.__getitem__, chosen)]


def apportion(total: int, weights: Mapping[str, float]) -> dict[str, int]:
    counts: dict[str, int] = {}
    weight_left = sum(weights.values())
    for name, weight in weights.items():
        counts[name] = round((total - sum(counts.values())) * weight / weight_left)
        weight_left -= weight
    return counts
