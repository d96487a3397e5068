"""Tasks, episodes and their files."""

from vsrl.records.episode import Episode, Observation, Step, Stop, read_episodes, write_episodes
from vsrl.records.frame import Backend, Frame
from vsrl.records.task import Evidence, Task, read_tasks, write_tasks
from vsrl.records.units import Box, Seconds, format_seconds

__all__ = [
    "Backend",
    "Box",
    "Episode",
    "Evidence",
    "Frame",
    "Observation",
    "Seconds",
    "Step",
    "Stop",
    "Task",
    "format_seconds",
    "read_episodes",
    "read_tasks",
    "write_episodes",
    "write_tasks",
]
