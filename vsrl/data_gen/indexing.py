"""Indexing the videos that all shards need."""

from collections.abc import Sequence
from pathlib import Path

from vsrl.data_gen.sources import leave_out
from vsrl.memory import Indexes
from vsrl.memory.build import try_indexing
from vsrl.shards import Sharded


def index_together(indexes: Indexes, videos: Sequence[Path], job: Sharded, left_out: list[str]) -> set[str]:
    """Each shard does its own share first, and then whatever the others have left. Returns the videos that failed."""
    # Cached, because the teacher's tools ask about the same frames.
    if job.shards > 1:
        try_indexing(indexes, job.own(videos), is_cached=True)
    failures = try_indexing(indexes, videos, is_cached=True)
    for failure in failures:
        leave_out(failure, left_out)
    return {str(video) for video in videos if indexes.problem(video)} if failures else set()
