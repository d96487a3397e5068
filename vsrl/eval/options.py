"""The options of `vsrl eval`, `score`, `compare` and `ask`."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from vsrl.envs import EnvSource
from vsrl.records import TakesTasks
from vsrl.rewards.rubric import Weights
from vsrl.support import Settings
from vsrl.support.machine import Dtype
from vsrl.support.shards import Sharded
from vsrl.tools.tool import MAX_SIZE


class ResultOptions(TakesTasks):
    output: Path
    """Folder for report.json, episodes.jsonl and scores.jsonl."""
    rewards: Weights = {}
    """Rewards to report in place of the usual ones, built in or file.py:function."""
    judge: str | None = None
    """The model of the rewards judged_answer and judged_steps: a local one, or NAME@URL."""
    overwrite: bool = False
    """Replace the report that the output folder holds."""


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
    trust_remote_code: bool = False
    """Run the tools that the model brings with it."""


class EvalOptions(Sharded, ResultOptions, InferenceOptions):
    tasks: Path
    """A table of tasks with answers."""
    videos: Path | None = None
    """Folder that the tasks' videos are relative to. By default, the file's own."""
    checkpoints: bool = False
    """The model is a run's folder: evaluate each of its checkpoints, and its final adapter."""
    limit: int | None = Field(None, ge=1)
    """Take only the first tasks."""
    instruction: str | None = None
    """A sentence to add to every question."""
    batch_size: int = Field(32, ge=1)
    """Episodes played at once."""
    concurrency: int = Field(8, ge=1, le=1024)
    """Requests at once, to a model on a server."""
    uniform: int | None = Field(None, ge=1, le=1024)
    """A control: show so many evenly spaced frames, and offer no tool."""
    uniform_size: int | None = Field(None, ge=1, le=MAX_SIZE)
    """Pixels along the longer side of those frames. By default, the most that the environment shows."""
    no_tools: bool = False
    """A control: ask for the answer right after the overview."""
    blank_frames: bool = False
    """A control: tools show black frames."""
    no_video: bool = False
    """A control: give the question alone. The videos are not needed."""
    without: list[str] = []
    """A control: leave these tools out."""
    subtitles: bool | None = None
    """A control: show the tasks' subtitles with the question, or keep all speech from the policy."""

    @model_validator(mode="after")
    def _check_controls(self) -> Self:
        chosen = [name for name in ("uniform", "no_tools", "blank_frames", "no_video") if getattr(self, name)]
        if len(chosen) > 1:
            raise ValueError(f"choose one of {' and '.join(chosen)}")
        if self.uniform_size and not self.uniform:
            raise ValueError("uniform_size needs uniform")
        return self


class ScoreOptions(ResultOptions):
    predictions: Path
    """Saved episodes, or rows of `id`, `response` and perhaps `span`, in JSONL, JSON, CSV or Parquet."""
    tasks: Path | None = None
    """A table of tasks with answers. By default, those that the episodes hold."""


class CompareOptions(Settings):
    before: Path
    """The folder of an evaluation, or its report.json."""
    after: Path
    """Another, of the same tasks."""


class AskOptions(InferenceOptions):
    video: Path
    """A video file."""
    question: str
    """A question about it."""
    picture: Path | None = None
    """Also draw the episode to this PNG file."""
