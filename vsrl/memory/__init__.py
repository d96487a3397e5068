"""One SQLite index for each video, and reading it."""

from vsrl.memory.build import build_indexes
from vsrl.memory.memory import Memory
from vsrl.memory.settings import MemorySettings
from vsrl.memory.store import Indexes
