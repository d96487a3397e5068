"""Samples the next batch on vLLM while this one trains, with weights that are one update behind.

Which weights sample which batch never depends on timing, so a run can be repeated and resumed. TRL's AsyncGRPOTrainer
cannot promise that, since it trains on whatever has arrived, and it has no place for frames.
"""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from vsrl.agent.rollout import Rollout, Seed, play
from vsrl.engines.vllm_server import Server, ServerEngine
from vsrl.records import Task
from vsrl.support.stopwatch import stopwatch
from vsrl.train.rl.collect import Assignments
from vsrl.train.served import ServedAdapter

SAMPLER = "sampler.safetensors"  # in a checkpoint: the adapter that samples the batch after it
WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"


class _Batch(NamedTuple):
    seeds: list[Seed]  # which no other batch of the run has
    weights: bytes
    engine: ServerEngine
    rollouts: Future[list[Rollout]]


class OverlappedAdapter(ServedAdapter):
    """Only episodes are played in the background. Rewards, and all that ranks do together, stay with the trainer."""

    def __init__(self, server: Server, trainer: Any) -> None:
        super().__init__(server, trainer)
        self._thread = ThreadPoolExecutor(1)
        self._next: _Batch | None = None
        self._weights = b""  # that the server has. Their file may be gone by the next save
        self._checkpoint: Path | None = None  # whose sampler the next batch needs

    def start(self, assignments: Assignments, temperature: float) -> None:
        """All ranks call it together."""
        if checkpoint := self._checkpoint:
            self._checkpoint = None
            self._serve(lambda folder: self._write_sampler(checkpoint, folder))
        else:
            self.sync_weights()
        policy = self._trainer.policy
        engine = ServerEngine(self.server, temperature, policy.turn_tokens)
        tasks = [task for task, seeds in assignments.values() for _ in seeds]
        seeds = [seed for _, seeds in assignments.values() for seed in seeds]
        self._next = _Batch(seeds, self._weights, engine, self._thread.submit(play, policy, engine, tasks, seeds))

    def sync_weights(self) -> None:
        """The server holds one adapter, so a batch that is being sampled ends first."""
        if self._next:
            with stopwatch.stage("sampling"):
                wait([self._next.rollouts])
        super().sync_weights()

    def roll_out(self, tasks: Sequence[Task], temperature: float, seeds: Sequence[Seed] | None = None) -> list[Rollout]:
        """Validation, and groups that are drawn again, are sampled now, with the newest weights."""
        if not (batch := self._next) or batch.seeds != seeds:
            return super().roll_out(tasks, temperature, seeds)
        self._next = None
        return batch.rollouts.result()

    def save(self, checkpoint: Path) -> None:
        if self._next:
            (checkpoint / SAMPLER).write_bytes(self._next.weights)

    def load(self, checkpoint: Path) -> None:
        self._checkpoint = checkpoint if (checkpoint / SAMPLER).exists() else None

    def close(self) -> None:
        if self._next:
            self._next.engine.abandon()
        self._thread.shutdown()

    def _serve(self, write: Callable[[Path], None]) -> Path:
        folder = super()._serve(write)
        if self._trainer.args.should_save:
            self._weights = (folder / WEIGHTS).read_bytes()
        return folder

    def _write_sampler(self, checkpoint: Path, folder: Path) -> None:
        if self._trainer.accelerator.is_main_process:
            folder.mkdir(parents=True)
            shutil.copyfile(checkpoint / SAMPLER, folder / WEIGHTS)
            shutil.copyfile(checkpoint / CONFIG, folder / CONFIG)
