"""What a run is sized for: this machine or, in a dry run, others."""

import os
from typing import NamedTuple, Self

import torch

from vsrl.engines.vllm_launch import own_gpu
from vsrl.models import best_device

USUAL_GPU_GB = 80


class Hardware(NamedTuple):
    processes: int
    gpu_bytes: float | None  # of each
    has_spare_gpus: bool = False  # one for each process's vLLM
    is_elsewhere: bool = False

    @classmethod
    def of(cls, processes: int | None = None, gpu_gb: float | None = None, use_cpu: bool = False) -> Self:
        """A login node has no GPU, but the processes that it plans for will have one each."""
        device = torch.device("cpu") if use_cpu else best_device()
        own = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None
        if gpu_gb or (processes or 1) > 1:
            usual = own or (None if use_cpu else USUAL_GPU_GB * 2**30)
            return cls(processes or 1, gpu_gb * 2**30 if gpu_gb else usual, is_elsewhere=True)
        return cls(int(os.environ.get("WORLD_SIZE", 1)), own, bool(own) and own_gpu() is not None)

    def __str__(self) -> str:
        each = f"{self.gpu_bytes / 2**30:.0f} GB of GPU" if self.gpu_bytes else "CPU"
        return f"{self.processes} x {each}"
