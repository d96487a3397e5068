"""The most memory that a run will take, from the shapes of its model and the lengths of its episodes."""

from importlib.util import find_spec
from typing import Any, NamedTuple

from vsrl.engines.kv_cache import GROWTH
from vsrl.engines.packed import PASS_TOKENS
from vsrl.engines.plain import LOGIT_ROWS
from vsrl.models import Architecture
from vsrl.models.cache_budget import (
    BYTES_ELSEWHERE,
    GPU_SHARE,
    SLEEPING_SERVER_BYTES,
    bytes_a_token,
    linear_layers,
    server_bytes,
)
from vsrl.models.cpu_linear import MAX_COPY_BYTES
from vsrl.models.scoring import CHUNK_LOGITS
from vsrl.models.vision import PIXELS_PER_PASS
from vsrl.support.machine import peak_memory_bytes
from vsrl.train.base import VALIDATION_BATCH
from vsrl.train.hardware import Hardware
from vsrl.train.options import GRPOOptions, RFTOptions, TrainOptions
from vsrl.train.run import samples_while_training

BYTES_IN_4_BITS = 0.5625  # with a scale for each 64 weights
BYTES_TO_TRAIN = 16  # a weight, its gradient and Adam's two moments
FLOAT32_COPIES = 4  # of the logits that are being turned into probabilities
DELTA_CHUNK = 64  # tokens that transformers' linear attention takes at a time

Parts = dict[str, float]


class Lengths(NamedTuple):
    """Of the longest episode."""

    tokens: int
    targets: int
    shared: int  # of its tokens, with the others of its group, or with all demonstrations
    frame_size: int


class Estimate(NamedTuple):
    throughout: Parts
    learning: Parts
    sampling: Parts

    @property
    def peak(self) -> float:
        return sum(self.throughout.values()) + max(sum(self.learning.values()), sum(self.sampling.values()))


def estimate_memory(
    options: TrainOptions,
    args: Any,
    hardware: Hardware,
    network: Any,
    architecture: Architecture,
    trained: Lengths,
    played: Lengths | None,
    validation_tasks: int,
) -> Estimate:
    """Of one process. `network` has shapes alone."""
    width, total = _width(args), hardware.gpu_bytes
    kind = "cpu" if args.device.type == "cpu" and not total else "other"
    text = vision = adapter = 0.0
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            adapter += weight.numel() * BYTES_TO_TRAIN
        elif any(f".{module}." in name for module in architecture.vision_modules):
            vision += weight.numel() * width
        else:
            text += weight.numel() * (BYTES_IN_4_BITS if options.load_in_4bit and ".layers." in name else width)
    throughout = {"weights": text + vision, "adapter and optimiser": adapter}
    throughout["a pass of the vision tower"] = _vision_pass(architecture, kind, trained.frame_size) * width
    if kind == "cpu":
        throughout["the program itself"] = peak_memory_bytes()
        copied = (vision, text if played or not args.activation_checkpointing else 0)
        laid_out = sum(size for size in copied if size <= MAX_COPY_BYTES)
        throughout["weights laid out for the CPU"] = laid_out * 2 / width  # most models were saved in 16 bits
    sampling: Parts = {}
    if played and options.vllm and total and not hardware.has_spare_gpus:
        throughout["vLLM asleep"] = SLEEPING_SERVER_BYTES
        awake = throughout if samples_while_training(options) else sampling
        awake["the rest of vLLM"] = server_bytes(total, text + vision) - SLEEPING_SERVER_BYTES
    elif played and not options.uses_vllm:
        room = GPU_SHARE * (total - text - vision) if total else BYTES_ELSEWHERE
        sampling = _sampling(options, args, architecture, played, validation_tasks, room)
    return Estimate(throughout, _learning(options, args, architecture, trained, kind), sampling)


def _learning(options: TrainOptions, args: Any, architecture: Architecture, longest: Lengths, kind: str) -> Parts:
    text = architecture.config.get_text_config()
    width = _width(args)
    rows = args.per_device_train_batch_size
    sharing = min(args.num_generations, rows) if isinstance(options, GRPOOptions) else rows
    if isinstance(options, RFTOptions) or architecture.why_not_packed():
        sharing = 1
    tokens = rows * (longest.tokens - longest.shared) + rows / sharing * longest.shared
    if isinstance(options, GRPOOptions) and options.micro_batch_tokens:
        joined = min(options.micro_batch_tokens / tokens, args.steps_per_generation)
        rows, tokens = rows * max(joined, 1), tokens * max(joined, 1)
    layer = _kept_by_a_layer(text) * width * tokens
    if sharing > 1:  # attention gathers each episode's own copy of the keys and values
        layer += rows * longest.tokens * bytes_a_token(text, width) / text.num_hidden_layers
    has_kernels = kind != "cpu" and find_spec("fla")
    linear = 0 if has_kernels else _kept_by_linear_attention(text, width) * tokens
    kept = text.num_hidden_layers * layer + linear_layers(text) * linear
    if args.activation_checkpointing:
        kept = text.num_hidden_layers * text.hidden_size * width * tokens
    logits = rows * longest.targets * text.vocab_size
    return {
        "activations": kept + layer + linear,
        "logits": 2 * width * logits + FLOAT32_COPIES * 4 * min(logits, CHUNK_LOGITS[kind]),
    }


def _sampling(
    options: TrainOptions, args: Any, architecture: Architecture, longest: Lengths, validation_tasks: int, room: float
) -> Parts:
    text = architecture.config.get_text_config()
    width = _width(args)
    episodes, group = 0, 1
    if isinstance(options, GRPOOptions):
        episodes, group = args.per_device_train_batch_size * args.steps_per_generation, args.num_generations
    elif isinstance(options, RFTOptions):
        episodes, group = options.sampling_batch_size, options.samples
    in_training = episodes * (longest.tokens - longest.shared + longest.shared / group)
    tokens = max(in_training, min(validation_tasks, VALIDATION_BATCH) * longest.tokens)
    a_pass = min(tokens, PASS_TOKENS) * _kept_by_a_layer(text) * width
    return {
        "keys and values": min(GROWTH * tokens * bytes_a_token(text, width), room),
        "a pass and its logits": a_pass + FLOAT32_COPIES * 4 * LOGIT_ROWS * text.vocab_size if tokens else 0,
    }


def _vision_pass(architecture: Architecture, kind: str, frame_size: int) -> float:
    """In numbers."""
    if not (frame_size and (tower := getattr(architecture.config, "vision_config", None))):
        return 0
    pixels = max(PIXELS_PER_PASS[kind], frame_size**2)
    patch = getattr(tower, "patch_size", 16)
    return pixels / (patch if isinstance(patch, int) else patch[0]) ** 2 * _kept_by_a_layer(tower)


def _kept_by_a_layer(config: Any) -> int:
    """Numbers that a token leaves for the backward pass."""
    return 8 * config.hidden_size + 4 * getattr(config, "intermediate_size", 4 * config.hidden_size)


def _kept_by_linear_attention(text: Any, width: int) -> float:
    """Bytes that a token leaves besides, where the gated delta rule runs in plain torch, and so in float32."""
    if not linear_layers(text):
        return 0
    keys, values, heads = text.linear_key_head_dim, text.linear_value_head_dim, text.linear_num_value_heads
    convolved = 2 * keys * text.linear_num_key_heads + values * heads
    a_head = 9 * keys + 7 * values + 5 * DELTA_CHUNK + keys * values / DELTA_CHUNK
    return 2 * convolved * width + 4 * heads * a_head


def _width(args: Any) -> int:
    return 2 if args.bf16 or args.fp16 else 4
