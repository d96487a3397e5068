"""Tasks, episodes and their files."""

from vsrl.records.episode import Episode, Observation, Step, Stop, read_episodes, write_episodes
from vsrl.records.frame import Backend, Drawing, Frame
from vsrl.records.run import Run
from vsrl.records.task import Evidence, Mark, Task
from vsrl.records.task_files import TakesTasks, read_tasks, write_tasks
from vsrl.records.units import Box, Seconds, format_seconds, format_span
