"""Seconds for a whole GRPO optimiser step, by vsrl and by stock TRL. docs/performance.md has the method."""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Semaphore
from typing import Any

import stock_trl
import torch
from transformers import PrinterCallback, TrainerCallback
from workload import CASES, GROUP, SETTINGS, Case, make_tasks, turns

from vsrl.agent import Policy
from vsrl.engines.packed import PackedEngine
from vsrl.engines.plain import Place
from vsrl.envs import EnvSetup
from vsrl.models import Lora, Trace, best_device, choose_dtype, load_for_training
from vsrl.records import Task
from vsrl.rewards.rubric import Rubric
from vsrl.support.machine import peak_memory_bytes
from vsrl.train.monitoring.callback import STAGES
from vsrl.train.options import DEFAULT_MODEL
from vsrl.train.rl.trainer import EpisodeTrainer

WARM_UP_STEPS = 1


class Clock(TrainerCallback):
    """The two trainers take their steps in turn, so that a slow minute of the machine falls on both."""

    def __init__(self, own_turn: Semaphore, other_turn: Semaphore) -> None:
        self._own_turn, self._other_turn = own_turn, other_turn
        self.seconds: list[float] = []

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self._wait()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.seconds.append(time.perf_counter() - self._began)
        self._other_turn.release()
        self._wait()

    def let_other_finish(self, steps: int) -> None:
        for _ in range(steps + 1):
            self._other_turn.release()

    def _wait(self) -> None:
        self._own_turn.acquire()
        self._began = time.perf_counter()


def build_ours(model: str, case: Case, tasks: list[Task], arguments: dict[str, Any]) -> EpisodeTrainer:
    args = stock_trl.GRPOConfig(**arguments)
    vlm = load_for_training(model, torch.bfloat16 if args.bf16 else torch.float32, args.device, Lora())
    trainer = EpisodeTrainer(Policy(vlm, EnvSetup(SETTINGS)), tasks, Rubric({"accuracy": 1}), args)
    tokenizer = vlm.architecture.tokenizer

    class Scripted(PackedEngine):
        """Computes every token's logits and samples as usual, and then takes the script's token."""

        def generate(self, traces: list[Trace]) -> list[list[int]]:
            if not traces[0].targets:
                self._script = {
                    trace: [
                        id
                        for turn in turns(case, tasks[trainer.state.global_step], row)
                        for id in [*tokenizer.encode(turn, add_special_tokens=False), vlm.end_of_turn]
                    ]
                    for row, trace in enumerate(traces)
                }
            return super().generate(traces)

        def _choose(self, places: list[Place], probabilities: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
            super()._choose(places, probabilities, rows)
            wanted = [self._script[trace][: number + 1][-1] for trace, number in places]  # a draft may outrun it
            ids = torch.tensor(wanted, device=vlm.device)
            return torch.searchsorted(vlm.vocabulary, ids)

    trainer.engine_class = Scripted
    return trainer


def measure(side: str, name: str, options: argparse.Namespace, clock: Clock) -> dict[str, Any]:
    tasks, device = make_tasks(options.videos, WARM_UP_STEPS + options.steps), best_device()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VSRL_CACHE"] = folder  # or the frames of an earlier run would be encoded already
        arguments = {
            "output_dir": folder,
            "use_cpu": device.type == "cpu",
            "bf16": choose_dtype(options.dtype, device) == torch.bfloat16,
            "max_steps": len(tasks),
            "num_generations": GROUP,
            "per_device_train_batch_size": GROUP,
            "beta": 0,
            "shuffle_dataset": False,
            "activation_checkpointing": False,
            "dataloader_pin_memory": False,
            "logging_steps": 1,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }
        trainer = {"vsrl": build_ours, "trl": stock_trl.build}[side](DEFAULT_MODEL, CASES[name], tasks, arguments)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(clock)
        trainer.train()
    seconds = clock.seconds[WARM_UP_STEPS:]
    logs = trainer.state.log_history[WARM_UP_STEPS : len(tasks)]
    if not all(log["reward"] == 0.5 and log["grad_norm"] > 0 for log in logs):
        raise SystemExit(f"{side} did not play the script, or had nothing to learn: {logs}")
    stages = [stage for stage in STAGES if f"seconds/{stage}" in logs[0]]
    return {
        "seconds": statistics.mean(seconds),
        "each_step": seconds,
        "stages": {stage: round(statistics.mean(log[f"seconds/{stage}"] for log in logs), 3) for stage in stages},
        "peak_memory_gb": round(peak_memory_bytes() / 1e9, 2),
        "dtype": str(trainer.model.dtype),
        "generated_tokens": GROUP * statistics.mean(log["completions/mean_length"] for log in logs),
        "lora_weights": sum(weight.numel() for weight in trainer.model.parameters() if weight.requires_grad),
    }


def compare(name: str, options: argparse.Namespace) -> dict[str, Any]:
    context, running = multiprocessing.get_context("spawn"), {}  # new processes start with empty caches
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        first, second = manager.Semaphore(1), manager.Semaphore(0)
        for side, clock in {"vsrl": Clock(first, second), "trl": Clock(second, first)}.items():
            running[side] = pool.submit(measure, side, name, options, clock)
            running[side].add_done_callback(lambda _, it=clock: it.let_other_finish(WARM_UP_STEPS + options.steps))
        results = {side: future.result() for side, future in running.items()}
    ours, theirs = results.values()
    for key in ("dtype", "generated_tokens", "lora_weights"):
        if ours[key] != theirs[key]:
            raise SystemExit(f"{name}: {key} is {ours[key]} for vsrl, but {theirs[key]} for TRL")
    speedup = theirs["seconds"] / ours["seconds"]
    print(f"{name}: TRL {theirs['seconds']:.2f} s, vsrl {ours['seconds']:.2f} s, {speedup:.1f}x  {ours['stages']}")
    return {"speedup": speedup, "baseline": "trl.GRPOTrainer", **results}


def parse_options(description: str | None = __doc__) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--videos", type=Path, default=Path(__file__).parents[2] / "shared" / "footage" / "videos")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--steps", type=int, default=3, help="timed steps, after one to warm up")
    parser.add_argument("--dtype", choices=["auto", "float32", "bfloat16"], default="auto")
    parser.add_argument("--json", type=Path, help="file for the figures")
    options = parser.parse_args()
    if not options.videos.is_dir():
        parser.error(f"{options.videos}: no such folder; name one with --videos")
    return options


if __name__ == "__main__":
    options = parse_options()
    cases = {name: compare(name, options) for name in options.cases}
    if options.json:
        options.json.write_text(json.dumps({"cases": cases}, indent=2) + "\n")
