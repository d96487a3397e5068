"""The options of `vsrl generate`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from vsrl.data_gen.footage import families as tracked
from vsrl.data_gen.planted import families as planted
from vsrl.envs import EnvSource
from vsrl.records import TakesTasks
from vsrl.support import split_endpoint, unknown
from vsrl.support.shards import Sharded

MAX_TASKS = 10_000_000
SPLITS = ("train", "validation", "test")


class GenerateOptions(Sharded, TakesTasks):
    output: Path
    """Folder for the tasks, the demonstrations, the report and any new videos."""
    videos: Path | None = None
    """A video or a folder of videos. Without it, scenes are drawn. With --tasks, what their paths are relative to."""
    fps: float | None = Field(None, gt=0)
    """Take each folder of images under --videos as a video with so many frames a second."""
    env: EnvSource | None = None
    """The environment's YAML. The teacher plays in it."""
    instances: Literal["planted", "tracked"] = "planted"
    """What to ask about: planted signs and balls, or things that are tracked in the videos."""
    tracks: list[Path] = []
    """Tracks in MOTChallenge format, in place of the memory's. Each file or its folder is named for its video."""
    track_columns: list[Literal["flag", "class", "visibility", "other"]] = []
    """What the columns of --tracks hold from the seventh on, where their values do not show it."""
    first_class: int | None = Field(None, ge=0, le=1)
    """The number of the first class in --tracks, where their values do not show it."""
    kinds: list[str] = []
    """Ask only about these kinds of thing. With --tracks, the names of the classes in order; by default, person."""
    tasks: Path | None = None
    """Your own questions, to split and to demonstrate."""
    split_by: str | None = None
    """The column of --tasks whose values the splits must not share. By default, the video."""
    families: dict[str, Annotated[float, Field(gt=0)]] = {}
    """Families of questions, each perhaps with a weight, as in count=2. By default, all but `needle`."""
    train: int = Field(1400, ge=0, le=MAX_TASKS)
    """Number of training tasks. Footage may yield fewer. With --tasks, only the ratios of the three count."""
    validation: int = Field(140, ge=0, le=MAX_TASKS)
    """Number of validation tasks."""
    test: int = Field(280, ge=0, le=MAX_TASKS)
    """Number of test tasks."""
    durations: list[Annotated[int, Field(ge=16, le=3600)]] = Field([16, 20, 24], min_length=1)
    """Lengths of the tasks' videos, in seconds."""
    size: int = Field(512, ge=128, le=4096)
    """Pixels along the longer side of the videos with planted instances."""
    vary_wording: bool = False
    """Word `read`, `corner`, `flash`, `steady` and `needle` in many ways, and in other ways for each split."""
    teacher: str | None = None
    """A model that plays in place of the script: a local one, or NAME@URL. Its right and valid episodes are kept."""
    teacher_tries: int = Field(2, ge=1, le=1024)
    """Most episodes that it plays for a task."""
    random_calls: bool = False
    """Demonstrate with random calls the tasks that no script or teacher solves. They teach only the format."""
    checker: str | None = None
    """A model that tries each question with no video, and from the overview. What it knows is dropped."""
    writer: str | None = None
    """A model that proposes questions about the footage, and rewords the templates."""
    proposals: int = Field(0, ge=0, le=MAX_TASKS)
    """Number of questions to ask the writer for."""
    reword_share: float = Field(0, ge=0, le=1)
    """Share of the templates' questions that the writer rewords."""
    recovery_share: float = Field(0.1, ge=0, le=1)
    """Share of scripted demonstrations that make a bad call and mend it."""
    budget_end_share: float = Field(0.15, ge=0, le=1)
    """Share of scripted demonstrations that answer because the budget ends."""
    guess_share: float = Field(0.05, ge=0, le=1)
    """Share of scripted demonstrations that guess, because the budget allows no call at all."""
    seed: int = 0
    """The same seed and options give the same data."""
    dry_run: bool = False
    """Only say what would be made, and how long its indexing would take."""
    overwrite: bool = False
    """Replace the data that the output folder holds."""

    @property
    def is_tracked(self) -> bool:
        return not self.tasks and (self.instances == "tracked" or bool(self.tracks))

    @property
    def is_planted(self) -> bool:
        return not (self.tasks or self.is_tracked)

    @property
    def wanted(self) -> dict[str, int]:
        return {split: getattr(self, split) for split in SPLITS if getattr(self, split)}

    @property
    def weights(self) -> dict[str, float]:
        return self.families or dict.fromkeys(tracked.TRACKED_FAMILIES if self.is_tracked else planted.FAMILIES, 1.0)

    @field_validator("families", mode="before")
    @classmethod
    def _weigh_equally(cls, families: object) -> object:
        return dict.fromkeys(map(str, families), 1.0) if isinstance(families, list) else families

    @field_validator("tracks", "track_columns", "kinds", mode="before")
    @classmethod
    def _one_as_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value or []

    @field_validator("teacher", "checker", "writer")
    @classmethod
    def _check_address(cls, name: str | None) -> str | None:
        split_endpoint(name or "")
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = tracked.TRACKED_FAMILIES if self.is_tracked else planted.ALL_FAMILIES
        if not self.tasks and (others := sorted(self.families.keys() - set(known))):
            raise ValueError(f"families: {unknown('family', others[0], known)}")
        if not self.wanted:
            raise ValueError("train, validation and test are all 0, so there is nothing to generate")
        if self.is_tracked and not self.videos:
            raise ValueError("videos: is required to ask about what is tracked")
        if bool(self.writer) != bool(self.proposals or self.reword_share):
            raise ValueError("writer goes together with proposals or reword_share")
        for name in ("tracks", "kinds", "writer"):
            if getattr(self, name) and not self.is_tracked:
                raise ValueError(f"{name}: is only for questions about tracked things, as in data_gen/footage.yaml")
        for name in ("split_by", "columns"):
            if getattr(self, name) and not self.tasks:
                raise ValueError(f"{name}: needs --tasks")
        return self
