"""The options of `vsrl view`."""

from pathlib import Path

from pydantic import Field

from vsrl.support import Settings
from vsrl.support.config import Paths


class ViewOptions(Settings):
    runs: Paths = Field(min_length=1, max_length=2)
    """A folder of training, evaluations or data, a file of episodes, or predictions. A second is shown beside it."""
    output: Path | None = None
    """The HTML file to write. By default, report.html in the first run's folder."""
    videos: Path | None = None
    """Folder that the videos have been moved to."""
    max_frames: int = Field(30_000, ge=0)
    """Most pictures to put in the page. Episodes past that show their frames' times alone."""
