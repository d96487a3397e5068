"""Indexing many videos: check them, estimate the cost, and then do the work."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from vsrl.memory.on_demand import ON_DEMAND
from vsrl.memory.store import Indexes
from vsrl.memory.unfinished import open_unfinished
from vsrl.perception import Perception
from vsrl.perception.backends import backends
from vsrl.support import EPISODE_FAILURES, InputError, VideoError
from vsrl.support.progress import in_words, progress
from vsrl.video import Clip

LONG_WAIT_SECONDS = 600

log = logging.getLogger(__name__)


def build_indexes(indexes: Indexes, videos: Iterable[Path], overwrite: bool = False, dry_run: bool = False) -> None:
    """A video that fails spoils no other, and is named in the error at the end."""
    failures = try_indexing(indexes, videos, overwrite, dry_run)
    for failure in failures[1:]:
        log.warning(f"Not indexed: {failure}")
    if failures:
        raise InputError(f"could not index {len(failures)} of the videos, the first being {failures[0]}")


def try_indexing(
    indexes: Indexes, videos: Iterable[Path], overwrite: bool = False, dry_run: bool = False, is_cached: bool = False
) -> list[str]:
    """Returns the failures. Uncached unless asked, because the index is the store, and a hit spoils the estimate."""
    failures: list[str] = []
    clips = _unindexed(indexes, videos, overwrite, failures)
    perception = Perception(indexes.models, is_cached)
    parts = indexes.settings.parts
    while clips:
        try:
            _estimate(indexes, clips, perception)
            break
        except EPISODE_FAILURES as error:
            failures.append(str(error))
            clips.pop(0)
    if clips and not dry_run:
        with progress("Indexing", 100, None) as bar:
            per_second = 99.9999 / (sum(clip.duration for clip in clips) * len(parts))
            for clip in clips:
                try:
                    _index(indexes, clip, perception, bar, per_second)
                except EPISODE_FAILURES as error:
                    failures.append(str(error))
    return failures


def _unindexed(indexes: Indexes, videos: Iterable[Path], overwrite: bool, failures: list[str]) -> list[Clip]:
    clips: dict[Path, Clip] = {}  # by index, since copies of a video share one
    for video in videos:
        try:
            clip = Clip(str(video))
        except VideoError as error:
            failures.append(str(error))
            continue
        if not overwrite and (staleness := indexes.staleness(video)):
            raise InputError(f"{video}: {staleness}; to redo such parts, run `vsrl index --overwrite`")
        if indexes.problem(video):
            clips.setdefault(indexes.path(video), clip)
    return list(clips.values())


def _estimate(indexes: Indexes, clips: list[Clip], perception: Perception) -> None:
    """From one stretch of each part of the first video, on this machine. That work is kept."""
    total = sum(clip.duration for clip in clips)
    seconds = 0.0
    size = 0.0
    log.info(f"Videos to index: {len(clips)}, of {in_words(total)} in all. Timing a sample ...")
    with open_unfinished(indexes, clips[0], perception) as building:
        for part in indexes.settings.parts:
            if (start := building.done_until(part)) < clips[0].duration:
                began = time.perf_counter() - backends.seconds_loading
                until, rows = building.advance(part)
                scale = total / (until - start)
                seconds += scale * (time.perf_counter() - backends.seconds_loading - began)
                values = (value for table in rows.values() for row in table for value in row)
                size += scale * sum(len(value) if isinstance(value, str | bytes) else 8 for value in values)
    megabytes = size / 1e6 + 0.05 * len(clips)  # an empty index has a page for each table
    log.info(f"Expect about {in_words(seconds)}, and {megabytes:.1f} MB in {indexes.folder}")
    if seconds > LONG_WAIT_SECONDS and (slow := [part for part in ON_DEMAND if part in indexes.settings.parts]):
        log.info(
            f"Left out of `memory.parts`, {' and '.join(slow)} are made only where a tool asks: see envs/long.yaml"
        )


def _index(indexes: Indexes, clip: Clip, perception: Perception, bar: tqdm, per_second: float) -> None:
    with open_unfinished(indexes, clip, perception) as building:
        bar.set_postfix_str(Path(clip.path).name, refresh=False)
        bar.update(per_second * sum(map(building.done_until, indexes.settings.parts)))
        while unfinished := [part for part in indexes.settings.parts if not building.is_whole(part)]:
            part = min(unfinished, key=lambda each: (building.done_until(each), each != "changes"))  # they go in step
            start = building.done_until(part)
            bar.update(per_second * (building.advance(part).until - start))
