from pathlib import Path

from pydantic import Field

from vsrl.config import Settings
from vsrl.envs import EnvSource
from vsrl.machine import Dtype


class InferenceOptions(Settings):
    model: str
    """A hub model, an adapter, an export, or NAME@URL for a model on an OpenAI-compatible server."""
    env: EnvSource | None = None
    """The environment's YAML. By default, the one that the model was trained in."""
    temperature: float = Field(0, ge=0)
    """0 is greedy."""
    seed: int = 0
    """For sampling, at a temperature above 0."""
    dtype: Dtype = "auto"
    """auto, float32 or bfloat16."""


class EvalOptions(InferenceOptions):
    tasks: Path
    """A JSONL file of tasks with answers."""
    output: Path
    """Folder for report.json and episodes.jsonl."""
    videos: Path | None = None
    """Folder that the tasks' videos are relative to. By default, the file's own."""
    limit: int | None = Field(None, ge=1)
    """Take only the first tasks."""
    batch_size: int = Field(32, ge=1)
    """Episodes played at once."""
    concurrency: int = Field(8, ge=1, le=1024)
    """Requests at once, to a model on a server."""
    no_tools: bool = False
    """A control: ask for the answer right after the overview."""
    blank_frames: bool = False
    """A control: tools show black frames."""
    overwrite: bool = False
    """Replace the report that the output folder holds."""


class AskOptions(InferenceOptions):
    video: Path
    """A video file."""
    question: str
    """A question about it."""
    picture: Path | None = None
    """Also draw the episode to this PNG file."""
