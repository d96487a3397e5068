"""What vsrl adds to each of TRL's trainers: rollouts, timing and validation."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.optim.lr_scheduler import LambdaLR
from trl.models.utils import unwrap_model_for_generation

from vsrl.agent import roll_out
from vsrl.eval.report import build_report
from vsrl.records import Task
from vsrl.support.machine import peak_memory_bytes
from vsrl.support.stopwatch import stopwatch
from vsrl.train.budget import DONE, MINUTES, TimeBudget
from vsrl.train.checkpoints import WholeCheckpoints
from vsrl.train.monitoring.callback import STAGES
from vsrl.train.served import ServedAdapter

VALIDATION_BATCH = 64  # whose frames are held at once. The engine plays as many of them together as fit

log = logging.getLogger(__name__)


class PolicyTrainer(WholeCheckpoints):
    model_wrapped: Any
    current_gradient_accumulation_steps: int
    validation_tasks: Sequence[Task] = ()
    validation_steps = 1
    budget = TimeBudget(None)
    skips_zero_rate = False
    served: ServedAdapter | None = None
    _steps_timed = 0.0

    def __init__(self, model: Any, **arguments: Any) -> None:
        """Beside 4-bit weights, TRL casts the adapter to bfloat16, which would round most small updates away."""
        adapter = {weight: weight.data for weight in model.parameters() if weight.requires_grad}
        super().__init__(model=model, **arguments)  # type: ignore[call-arg]
        for weight, data in adapter.items():
            if weight.dtype != data.dtype:
                weight.data = data.to(weight.device)

    @property
    def plays_episodes(self) -> bool:
        return bool(self.validation_tasks)

    def sample_on(self, served: ServedAdapter) -> None:
        self.served = served

    def create_scheduler(self, num_training_steps: int, *args: Any, **kwargs: Any) -> Any:
        """Under a time budget, the schedule is as far on as the time is. A warm-up may start one step in."""
        scheduler = super().create_scheduler(num_training_steps, *args, **kwargs)  # type: ignore[misc]
        warmup = self.args.get_warmup_steps(num_training_steps)

        def position(step: int) -> float:
            if step < warmup:
                return step + 1 if self.skips_zero_rate else step
            return min(max(step, self.budget.share_spent * num_training_steps), max(num_training_steps - 1, step))

        def paced(rate: Callable[..., float]) -> Callable[[int], float]:
            return lambda step: rate(position(step))

        if isinstance(scheduler, LambdaLR):
            scheduler.lr_lambdas = list(map(paced, scheduler.lr_lambdas))
            scheduler.last_epoch -= 1  # so that the rate of the first step is worked out again
            with warnings.catch_warnings(action="ignore"):  # about stepping before the optimiser
                scheduler.step()
        return scheduler

    def _send_telemetry(self) -> None:
        """TRL reports each trainer's use to its makers. Here that takes the user's word."""
        if os.environ.get("HF_HUB_DISABLE_TELEMETRY", "").lower() in ("0", "false", "no", "off"):
            super()._send_telemetry()  # type: ignore[misc]

    @contextmanager
    def generating(self) -> Iterator[Any]:
        """Once around all turns: under ZeRO-3 this gathers the weights, after which ranks need not keep in step."""
        options = self.args.activation_checkpointing_kwargs
        with unwrap_model_for_generation(
            self.model_wrapped, self.accelerator, gradient_checkpointing_kwargs=options
        ) as it:
            yield it

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        self._steps_timed += 1 / self.current_gradient_accumulation_steps
        with stopwatch.stage("loss"):
            return super().training_step(*args, **kwargs)  # type: ignore[misc]

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        self.control.should_log |= self._is_time_to_validate()
        self.control.should_save |= self.keeps_best and self._is_time_to_validate()
        super()._maybe_log_save_evaluate(*args, **kwargs)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            seconds = stopwatch.take()
            steps = self._steps_timed
            self._steps_timed = 0
            logs |= {f"seconds/{stage}": round(seconds[stage] / steps, 3) for stage in STAGES}
            if self.budget.minutes:
                logs |= {MINUTES: round(self.budget.spent, 3), DONE: round(self.budget.share_done, 4)}
            logs["peak_memory_gb"] = round(peak_memory_bytes() / 1e9, 2)
            if self.args.device.type == "cuda":
                logs["peak_gpu_memory_gb"] = round(torch.cuda.max_memory_allocated() / 1e9, 2)
            if self._is_time_to_validate():
                logs |= self._validate()
                stopwatch.take()
        super().log(logs, start_time)  # type: ignore[misc]

    def _is_time_to_validate(self) -> bool:
        step = self.state.global_step
        return bool(self.validation_tasks) and (step % self.validation_steps == 0 or step == self.state.max_steps)

    def _validate(self) -> dict[str, float]:
        tasks = sorted(self.validation_tasks, key=lambda task: task.video)
        own = tasks[self.accelerator.process_index :: self.accelerator.num_processes]
        batches = [own[start : start + VALIDATION_BATCH] for start in range(0, len(own), VALIDATION_BATCH)]
        if self.served:
            self.served.sync_weights()
            episodes = [each.episode for batch in batches for each in self.served.roll_out(batch, 0)]
        else:
            with self.generating() as network:
                episodes = [x.episode for batch in batches for x in roll_out(self.policy, batch, network=network)]
        report = build_report(gather_object(episodes))
        if self.args.should_save:
            for failure in dict.fromkeys(report["failures"].values()):
                log.warning(f"Failed in validation: {failure}")
        families = report["breakdowns"].get("family", {})
        figures = {
            "validation/accuracy": report["accuracy"],
            "validation/count": report["scored"],
            "validation/failed": report["failed"] / report["total"],
            "validation/tool_calls": report["mean_tool_calls"],
            **{f"validation/family/{name}": each["accuracy"] for name, each in families.items()},
        }
        return {name: value for name, value in figures.items() if value is not None}  # as where every task failed
