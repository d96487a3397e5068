"""What a run shows and logs as it goes: progress, time by stage and peak memory."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from vsrl.machine import peak_memory_bytes
from vsrl.progress import progress
from vsrl.stopwatch import stopwatch

LOG = "log.jsonl"
STAGES = ("tools", "vision", "sampling", "loss")


class Timed:
    """A base for trainers, which adds the mean seconds of a step's stages to each log entry."""

    state: Any
    args: Any
    _steps_timed = 0.0

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        self._steps_timed += 1 / self.current_gradient_accumulation_steps  # type: ignore[attr-defined]
        with stopwatch.stage("loss"):
            return super().training_step(*args, **kwargs)  # type: ignore[misc]

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            seconds, steps, self._steps_timed = stopwatch.take(), self._steps_timed, 0
            logs |= {f"seconds/{stage}": round(seconds[stage] / steps, 3) for stage in STAGES}
            logs["peak_memory_gb"] = round(peak_memory_bytes() / 1e9, 2)
            if self.args.device.type == "cuda":
                logs["peak_gpu_memory_gb"] = round(torch.cuda.max_memory_allocated() / 1e9, 2)
        super().log(logs, start_time)  # type: ignore[misc]


class Monitor(TrainerCallback):
    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.device.type == "cuda":
            stopwatch.wait_for_device = torch.cuda.synchronize
        stopwatch.take()
        if state.is_world_process_zero:
            self._bar = progress(self._title, state.max_steps, "step", initial=state.global_step)
            # After a resume, the steps since the checkpoint are about to be taken again.
            (Path(args.output_dir) / LOG).write_text("".join(json.dumps(entry) + "\n" for entry in state.log_history))

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if state.is_world_process_zero:
            with (Path(args.output_dir) / LOG).open("a") as file:
                file.write(json.dumps({**logs, "step": state.global_step}) + "\n")
            if (shown := "reward" if "reward" in logs else "loss") in logs:
                self._bar.set_postfix({shown: logs[shown]}, refresh=False)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._bar.update()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._bar.close()
