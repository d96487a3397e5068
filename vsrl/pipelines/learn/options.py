"""The options of `vsrl learn`."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from vsrl.envs import EnvSource
from vsrl.records import TakesTasks
from vsrl.search.options import SearchOptions
from vsrl.support import validate
from vsrl.support.config import Paths
from vsrl.train.options import DEFAULT_MODEL, Callbacks

Section = dict[str, Any]


class LearnOptions(TakesTasks):
    tasks: Paths = Field(min_length=1)
    """Tables of questions with answers. With more rows, a finished run goes on."""
    videos: Path | None = None
    """Folder that the videos are relative to, or that they have been moved to. By default, that of their table."""
    output: Path
    """Folder for everything."""
    model: str = DEFAULT_MODEL
    """A hub model, an export or an adapter."""
    base_model: str | None = None
    """Where an adapter's base model is now, if it has been moved."""
    env: EnvSource | None = None
    """The environment's YAML. By default, the model's own, or else one that suits the model and the videos."""
    thinking: bool = False
    """In that default environment, let a model that can think do so, and give it room."""
    vllm: str | None = None
    """Sample with vLLM, which is started and stopped for you: its environment, or its program and more flags."""
    minutes: float | None = Field(None, gt=0)
    """About how long the whole run may take. By default, it takes what it needs. With more, a finished run goes on."""
    dry_run: bool = False
    """Only check the labels, whether tools can help, and how much time and memory the run needs."""
    dry_run_processes: int | None = Field(None, ge=1)
    """A dry run then only prints what it would choose for so many processes with a GPU each, and loads no weights."""
    dry_run_gpu_gb: float | None = Field(None, gt=0)
    """The same, for GPUs with so much memory each."""
    split_by: str | None = None
    """The column whose values the splits must not share, such as a camera. By default, the video."""
    test: Path | None = None
    """Tasks to report on. By default, those of some videos are held out."""
    validation: Path | None = None
    """Tasks to choose the checkpoint on. By default, those of some videos are held out."""
    demonstrations: Paths = []
    """Files of episodes, or of another project's traces, to add to the cold start."""
    controls: bool = True
    """Test the policy against doing without tools. Turn this off while you try options, since it takes a while."""
    seed: int = 0
    """For the training. It does not change the splits."""
    trust_remote_code: bool = False
    """Run the tools that the model brings with it."""
    overwrite: bool = False
    """Start again, replacing the run that the output folder holds."""
    search: Section = {}
    """Options of the search for paths to imitate, as in rounds=2 looks=8."""
    sft: Section = {}
    """Options of `vsrl sft` for each round of imitation, as in learning_rate=1e-4."""
    grpo: Section = {}
    """Options of `vsrl grpo`, as in max_steps=100 explore=0.5."""
    uniform: Section = {}
    """Options of `vsrl sft` for the control that is trained on even frames."""
    callbacks: Callbacks = Field([], exclude=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_for_other_machines and not self.dry_run:
            raise ValueError("dry_run_processes and dry_run_gpu_gb need dry_run")
        if self.thinking and self.env is not None:
            raise ValueError("thinking: with an env of your own, set `thinking: true` in that")
        return self

    @property
    def is_for_other_machines(self) -> bool:
        return bool(self.dry_run_processes or self.dry_run_gpu_gb)

    @property
    def searching(self) -> SearchOptions:
        return validate(SearchOptions, self.search, "search")

    def rounds_in(self, first_round: int) -> int:
        """Of a pass through the stages. One that goes on from a trained policy needs only one."""
        return self.searching.rounds if first_round == 1 else 1
