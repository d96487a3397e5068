"""The options of the trainers."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from vsrl.envs import EnvSource
from vsrl.records import TakesTasks
from vsrl.rewards.rubric import WEIGHTS, Weights
from vsrl.support import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
_TRL_NAMES = {"output_dir": "output", "model_name_or_path": "model"}
MAX_WEIGHT = 1000


def _weigh_equally(files: Any) -> Any:
    if isinstance(files, list) and all(isinstance(each, str | Path) for each in files):
        return dict.fromkeys(files, 1)
    return {files: 1} if isinstance(files, str | Path) else files


Files = Annotated[dict[Path, Annotated[float, Field(gt=0, le=MAX_WEIGHT)]], BeforeValidator(_weigh_equally)]


def _check_callback(callback: Any) -> Any:
    kind = callback if isinstance(callback, type) else type(callback)
    if not issubclass(kind, resolve_name("transformers:TrainerCallback")):
        raise ValueError(f"a {kind.__name__} is not a transformers.TrainerCallback")
    return callback


Callbacks = list[Annotated[Any, AfterValidator(_check_callback)]]  # which only Python can give


class TrainOptions(TakesTasks):
    """Any other key is an option of TRL's trainer."""

    model_config = ConfigDict(extra="allow")

    model: str = DEFAULT_MODEL
    """A hub model, an export, or an adapter to go on training."""
    base_model: str | None = None
    """Where an adapter's base model is now, if it has been moved."""
    videos: Path | None = None
    """Folder that the videos are relative to, or that they have been moved to. By default, that of their table."""
    output: Path
    """Folder for the adapter, its checkpoints and its log."""
    env: EnvSource | None = None
    """The environment's YAML. By default, that of the demonstrations or of the adapter."""
    lora_r: int = Field(16, ge=1)
    """Rank of a new adapter."""
    lora_alpha: int = Field(32, ge=1)
    """Scale of a new adapter, times its rank."""
    lora_target_modules: list[str] | None = None
    """Names of the modules in each text layer that a new adapter trains. By default, all the linear ones."""
    lora_layers: int | None = Field(None, ge=1)
    """A new adapter trains only the last so many text layers, which spares the others' backward pass."""
    train_projector: bool = False
    """A new adapter also trains the layers between vision and text. Frames are then encoded at every pass."""
    train_vision: bool = False
    """The same, and it trains the vision tower too."""
    attn_implementation: str = "sdpa"
    """Of the vision tower, such as flash_attention_2. The text layers always use PyTorch's fused kernels."""
    load_in_4bit: bool = False
    """Keep the text layers' frozen weights in 4 bits, with the extra `bitsandbytes`."""
    trust_remote_code: bool = False
    """Run the tools that the model or the demonstrations bring with them."""
    validation: Path | None = None
    """A table of tasks, played greedily as the run goes."""
    test: Path | None = None
    """Tasks whose footage is not to be trained on. By default, test.jsonl beside the training data."""
    allow_shared_footage: bool = False
    """Train on the footage of the validation and the test too, although their scores will then be too high."""
    validation_steps: int = Field(50, ge=1)
    """Steps between validations. There is one at the end too."""
    vllm: str | None = None
    """Sample with vLLM, which is started and stopped for you: its environment, or its program and more flags."""
    vllm_url: str | None = None
    """Sample on a `vllm serve` of the base model that you started, such as http://localhost:8000, and start none."""
    dry_run: bool = False
    """Check the options, tasks and videos, and print tokens and memory, without loading weights."""
    dry_run_processes: int = Field(1, ge=1)
    """Number of processes that a dry run works out the batches for. Several are taken to have a GPU each."""
    dry_run_gpu_gb: float | None = Field(None, gt=0)
    """Memory of each GPU that a dry run is for. By default, this machine's, or 80 if it has none."""
    overwrite: bool = False
    """Start again, replacing the run that the output folder holds."""
    callbacks: Callbacks = Field([], exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _accept_trl_names(cls, values: Any) -> Any:
        return {_TRL_NAMES.get(key, key): each for key, each in values.items()} if isinstance(values, dict) else values

    @model_validator(mode="before")
    @classmethod
    def _prefer_a_running_server(cls, values: Any) -> Any:
        """So that `--vllm-url` overrides a recipe's `vllm`."""
        return values | {"vllm": None} if isinstance(values, dict) and values.get("vllm_url") else values

    @model_validator(mode="after")
    def _check_vllm(self) -> Self:
        if self.uses_vllm and (self.train_projector or self.train_vision or self.load_in_4bit):
            raise ValueError("with train_projector, train_vision or load_in_4bit, vLLM would sample another policy")
        return self

    @property
    def uses_vllm(self) -> bool:
        return bool(self.vllm or self.vllm_url)


class RunOptions(TrainOptions):
    """Of a trainer that makes one run of steps."""

    minutes: float | None = Field(None, gt=0)
    """Stop after this much training, if the steps have not run out. The learning rate's schedule keeps pace."""
    keep_best: bool = False
    """End with the checkpoint that did best on the validation tasks, rather than with the last."""

    @model_validator(mode="after")
    def _check_validation(self) -> Self:
        if self.keep_best and not self.validation:
            raise ValueError("keep_best needs validation")
        return self


class SFTOptions(RunOptions):
    demonstrations: Files = Field(min_length=1)
    """Files of episodes, or of another project's traces, to imitate. With FILE=2, each comes twice an epoch."""
    convert: Literal["compact", "json"] | None = None
    """Write their turns again in this dialect, with vsrl's own prompt and names of tools."""


class RewardOptions(TrainOptions):
    tasks: Files = Field(min_length=1)
    """Tables of tasks with answers. With FILE=2, each of its tasks comes twice an epoch."""
    rewards: Weights = Field(WEIGHTS, min_length=1)
    """Rewards, built in or file.py:function, and their weights, as in accuracy=1 evidence=0.2."""
    judge: str | None = None
    """The model of the rewards judged_answer and judged_steps: a local one, or NAME@URL."""


class RFTOptions(RewardOptions):
    samples: int = Field(8, ge=1, le=4096)
    """Episodes sampled for each task: the k of pass@k."""
    keep: int = Field(1, ge=1)
    """Most episodes kept for a task."""
    skip_solved: bool = False
    """Keep nothing of a task whose episodes were all right, since it has little to teach."""
    temperature: float = Field(1.0, gt=0)
    """For sampling. A policy that is sure of itself needs more than 1 to try anything new."""
    top_k: int | None = Field(6, ge=1)
    """Sample among only so many of the likeliest tokens. A stray word would be imitated along with a right answer."""
    rounds: int = Field(1, ge=1)
    """Times to sample and fine-tune."""
    tasks_per_round: int | None = Field(None, ge=1)
    """Take only so many tasks a round, and the next ones in the next. By default, all."""
    demonstrations: Files = {}
    """Files of episodes to train on beside those that are kept, each perhaps with a weight."""
    sampling_batch_size: int = Field(64, ge=1)
    """Episodes played at once."""


class CurriculumOptions(Settings):
    seconds: list[PositiveFloat] = Field(min_length=1)  # the longest video of each stage but the last
    steps: int | None = Field(None, ge=1)
    success: float | None = Field(None, gt=0, le=1)
    window: int = Field(128, ge=1)
    earlier_share: float = Field(0.3, ge=0, lt=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.seconds != sorted(set(self.seconds)):
            raise ValueError("seconds must rise")
        if self.steps is None and self.success is None:
            raise ValueError("say when to advance, with steps or success or both")
        return self


class LearningOptions(Settings):
    """What GRPO does beyond TRL's options."""

    advantages: str | None = None
    """Your own function from a group's rewards and episodes to their advantages, as file.py:function."""
    loss: str | None = None
    """Your own function from tokens' log-probabilities, old ones and advantages to their loss, as file.py:function."""
    explore: float | None = Field(None, ge=0, lt=1)
    """Share of a group in which a call is made for the policy. By default, 0.5 if SFT taught calls with no thought."""
    resample: int = Field(0, ge=0, le=100)
    """Times to give a group another task, while all its episodes score the same."""
    curriculum: CurriculumOptions | None = None
    """Stages of video length, as in '{seconds: [30, 120], steps: 50}'."""
    micro_batch_tokens: int | None = Field(None, ge=1)
    """Join micro-batches into one pass while it has no more tokens than this, counting shared ones once."""
    overlap: bool = False
    """Sample the next batch on vLLM while this one trains, one update behind. It pays where vLLM has its own GPUs."""
    sample_steps: int = Field(10, ge=0)
    """Steps between pictures of the best and the worst episode. 0 is never."""

    @property
    def credits_turns(self) -> bool:
        """Whether the turns of an episode may differ in their advantages."""
        return bool(self.advantages or self.explore or self.loss)


class GRPOOptions(LearningOptions, RunOptions, RewardOptions):
    model_config = ConfigDict(extra="allow")

    pass_rates: Path | None = None
    """pass_rates.jsonl from `vsrl rft`. Tasks that it always or never solved are left out."""
