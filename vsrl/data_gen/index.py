"""`vsrl index`, which builds the memory of each video, and the same work as a step of `vsrl generate`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from vsrl.data_gen.sources import leave_out
from vsrl.envs import EnvSource, load_settings
from vsrl.memory import Indexes, build_indexes
from vsrl.memory.build import try_indexing
from vsrl.memory.settings import Part
from vsrl.records import TakesTasks, read_tasks
from vsrl.support import InputError, is_table
from vsrl.support.shards import Sharded
from vsrl.video.folder import find_videos

log = logging.getLogger(__name__)


class IndexOptions(Sharded, TakesTasks):
    videos: Path
    """A video, a folder of videos, or a table of tasks."""
    env: EnvSource | None = None
    """The environment's YAML, whose `memory` and `perception` sections say what to build, and with which models."""
    fps: float | None = Field(None, gt=0)
    """Take each folder of images as a video with so many frames a second."""
    output: Path | None = None
    """Folder for the indexes, in place of the environment's `memory.folder`."""
    parts: list[Part] | None = None
    """Build only these of changes, embeddings, captions, objects and speech."""
    dry_run: bool = False
    """Stop after the estimate of time and disk."""
    overwrite: bool = False
    """Redo the parts that were made with other models or settings."""


def index(options: IndexOptions) -> Path:
    settings = load_settings(options.env)
    changes = {"folder": options.output, "parts": tuple(dict.fromkeys(options.parts or ()))}
    memory = settings.memory.model_copy(update={key: value for key, value in changes.items() if value})
    if is_table(options.videos):
        videos = sorted({Path(task.video) for task in read_tasks(options.videos, columns=options.columns)})
    elif not (videos := find_videos(options.videos, options.fps)):
        raise InputError(f"{options.videos}: holds no video")
    indexes = Indexes(memory, settings.perception)
    videos = videos[options.shard :: options.shards]
    build_indexes(indexes, videos, options.overwrite, options.dry_run)
    if not options.dry_run:
        log.info(f"Indexes in {indexes.folder}: {len(videos)} of {len(videos)} are ready")
        if memory != settings.memory:
            log.info("To use them, give the environment the same `memory.folder` and `memory.parts`.")
    return indexes.folder


def index_together(indexes: Indexes, videos: Sequence[Path], job: Sharded, left_out: list[str]) -> set[str]:
    """Each shard does its own share first, and then whatever the others have left. Returns the videos that failed."""
    # Cached, because the teacher's tools ask about the same frames.
    if job.shards > 1:
        try_indexing(indexes, job.own(videos), is_cached=True)
    failures = try_indexing(indexes, videos, is_cached=True)
    for failure in failures:
        leave_out(failure, left_out)
    return {str(video) for video in videos if indexes.problem(video)} if failures else set()
