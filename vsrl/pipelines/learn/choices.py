"""The trainers' options, chosen from the size of the model and the memory at hand."""

from pathlib import Path
from types import SimpleNamespace
from typing import Literal, NamedTuple

import numpy as np
import torch

from vsrl.envs import EnvSetup
from vsrl.models import Architecture
from vsrl.models.cache_budget import GPU_SHARE, SLEEPING_SERVER_BYTES, holds_a_server_too, server_bytes
from vsrl.models.loading import count_weights, load_architecture, load_outline
from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.support import InputError, read_yaml, validate
from vsrl.support.progress import as_table
from vsrl.train.hardware import Hardware
from vsrl.train.monitoring.dry_run import TOKENS_AROUND_A_FRAME
from vsrl.train.monitoring.memory_estimate import Lengths, estimate_memory
from vsrl.train.options import SFTOptions
from vsrl.train.run import lora_of

RECIPES = read_yaml(Path(__file__).with_name("recipe.yaml"))
LARGE = 1e9  # weights
USABLE = 0.9  # of a GPU's memory
PROMPT_TOKENS = 600  # about, for the tools and the question
SHOWN = ["learning_rate", "lora_r", "per_device_train_batch_size", "gradient_accumulation_steps", "load_in_4bit"]
SHOWN += ["num_generations", "beta"]


Sampler = Literal["local", "vllm beside the trainer", "vllm on a spare GPU"]


class Fit(NamedTuple):
    a_pass: int  # episodes
    in_4_bits: bool
    gpu_bytes: float


class Choices:
    """`sections` has the options of each trainer, with the user's own on top."""

    def __init__(self, options: LearnOptions, setup: EnvSetup, hardware: Hardware) -> None:
        self._options, self._settings, self.hardware = options, setup.settings, hardware
        architecture = load_architecture(options.model)
        self._weights = count_weights(architecture)
        self._longest = _longest_episode(architecture, setup)
        recipe = RECIPES["large" if self._weights >= LARGE else "small"]
        self.gpu_bytes_needed: float | None = None
        a_pass, in_4_bits = 1 if self._weights >= LARGE else 4, False
        if hardware.gpu_bytes:
            a_pass, in_4_bits, self.gpu_bytes_needed = self._fit(recipe["sft"] | options.sft, hardware.gpu_bytes)
        shared = {"load_in_4bit": True} if in_4_bits else {}
        recipes = recipe | {"uniform": recipe["sft"]}
        self.sections = {
            name: _batched(each | shared | getattr(options, name), hardware.processes, a_pass)
            for name, each in recipes.items()
        }

    def describe(self) -> str:
        settings = self._settings
        thinking = {None: "", True: ", with thinking", False: ", with thinking off"}[settings.thinking]
        frames = f"frames of {self._longest.frame_size} pixels and an overview of {settings.overview.size}"
        lines = [
            f"For {self._weights / 1e9:.2g} billion weights on {self.hardware}: {', '.join(settings.tools)}, "
            f"with {'text only' if settings.text_only else frames}.",
            f"Turns have {settings.max_turn_tokens} tokens, in the {settings.dialect} dialect{thinking}.",
        ]
        sft, grpo = self.sections["sft"], self.sections["grpo"]
        rows = [[f"  {x}", str(sft.get(x, "")), str(grpo.get(x, ""))] for x in SHOWN if x in sft or x in grpo]
        lines.append(as_table([["", "sft", "grpo"], *rows]))
        if self.gpu_bytes_needed:
            lines.append(f"With the longest episodes, each GPU needs about {self.gpu_bytes_needed / 2**30:.0f} GB.")
        return "\n".join(lines)

    def _fit(self, section: Section, total: float) -> Fit:
        """An error names only those ways out that would fit."""
        values = {"model": self._options.model, "output": self._options.output, "demonstrations": self._options.tasks}
        options = validate(SFTOptions, values | section, "sft")
        network, architecture = load_outline(options.model, lora_of(options))
        copy = 2 * self._weights  # bytes

        def needed(sampler: Sampler, a_pass: int, in_4_bits: bool) -> float:
            args = SimpleNamespace(per_device_train_batch_size=a_pass, device=torch.device("cuda"))
            args.bf16 = args.activation_checkpointing = True
            loading = options.model_copy(update={"load_in_4bit": in_4_bits})
            estimate = estimate_memory(loading, args, self.hardware, network, architecture, self._longest, None, 0)
            held, learning = sum(estimate.throughout.values()), sum(estimate.learning.values())
            if sampler == "vllm on a spare GPU":
                return held + learning
            if sampler == "vllm beside the trainer":
                server = server_bytes(total, copy) if holds_a_server_too(total, copy) else total
                during_the_loss = server if self._options.grpo.get("overlap") else SLEEPING_SERVER_BYTES
                return held + max(learning + during_the_loss, server)
            sampling = GPU_SHARE * (total - estimate.throughout["weights"])
            evaluating = copy + GPU_SHARE * (total - copy)  # in 16 bits, however it was trained
            return max(held + max(learning, sampling), evaluating)

        def best(sampler: Sampler) -> Fit | None:
            precisions = (False, True) if sampler == "local" else (False,)  # vLLM cannot follow 4-bit weights
            fits = (Fit(size, x, needed(sampler, size, x)) for x in precisions for size in (8, 4, 2, 1))
            return next((fit for fit in fits if fit.gpu_bytes <= USABLE * total), None)

        served: Sampler = "vllm on a spare GPU" if self.hardware.has_spare_gpus else "vllm beside the trainer"
        if fit := best(served if self._options.vllm else "local"):
            return fit
        ways_out = ["leave out --vllm"] if self._options.vllm and best("local") else []
        ways_out += ["give each process a second GPU"] if self._options.vllm and best("vllm on a spare GPU") else []
        way_out = ", or ".join([*ways_out, "choose a smaller model"])
        raise InputError(f"{options.model}: does not fit in a GPU of {total / 2**30:.0f} GB; {way_out}")


def batch_of(section: Section, processes: int) -> int:
    return int(section["per_device_train_batch_size"]) * int(section["gradient_accumulation_steps"]) * processes


def _batched(section: Section, processes: int, most_in_a_pass: int) -> Section:
    """Each process gets whole groups."""
    group = int(section.get("num_generations", 1))
    each = max(int(section.pop("batch")) // processes // group, 1) * group
    a_pass = max(size for size in range(1, most_in_a_pass + 1) if each % size == 0)
    return {"per_device_train_batch_size": a_pass, "gradient_accumulation_steps": each // a_pass} | section


def _longest_episode(architecture: Architecture, setup: EnvSetup) -> Lengths:
    settings = setup.settings

    def tokens_of(size: int) -> int:
        if settings.text_only or not size:
            return 0
        return len(architecture.image_parts(np.zeros((size, size, 3), np.uint8))) + TOKENS_AROUND_A_FRAME

    frames = settings.overview.frames * tokens_of(settings.overview.size)
    frames += settings.max_frames * tokens_of(setup.largest_tool_frame)
    targets = (settings.max_steps + 1) * settings.max_turn_tokens
    return Lengths(PROMPT_TOKENS + frames + targets, targets, 0, setup.largest_tool_frame)
