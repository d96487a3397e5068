"""Keeps a vLLM server's adapter the one that is being trained."""

import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from vsrl.agent import Rollout
from vsrl.agent.rollout import Seed, play
from vsrl.engines.vllm_launch import serving
from vsrl.engines.vllm_server import Server, ServerEngine
from vsrl.envs import EnvSetup
from vsrl.models.loading import base_of
from vsrl.records import Task
from vsrl.support.shared_disks import wait_for
from vsrl.train.options import TrainOptions
from vsrl.train.trl_config import dtype_of


class ServedAdapter:
    def __init__(self, server: Server, trainer: Any) -> None:
        self.server, self._trainer = server, trainer
        self._step: int | None = None  # whose weights the server has

    def sync_weights(self) -> None:
        """All ranks call it together."""
        if self._step != self._trainer.state.global_step:
            self._step = self._trainer.state.global_step
            self._serve(self._write_adapter)

    def roll_out(self, tasks: Sequence[Task], temperature: float, seeds: Sequence[Seed] | None = None) -> list[Rollout]:
        policy = self._trainer.policy
        return play(policy, ServerEngine(self.server, temperature, policy.turn_tokens), tasks, seeds)

    def save(self, checkpoint: Path) -> None:
        """Write what a resumed run needs to sample the same."""

    def load(self, checkpoint: Path) -> None:
        """Read what `save` wrote."""

    def close(self) -> None:
        """End any sampling that is still going on."""

    def _serve(self, write: Callable[[Path], None]) -> Path:
        """Give the server the adapter that `write` puts in a folder."""
        accelerator = self._trainer.accelerator
        version, *_ = gather_object([uuid.uuid4().hex])
        folder: Path = self._trainer.output.scratch / "served" / version
        write(folder)
        accelerator.wait_for_everyone()
        wait_for(folder / "adapter_model.safetensors")
        self.server.use_adapter(folder, version)
        for earlier in folder.parent.iterdir() if accelerator.is_main_process else ():
            if earlier != folder:
                shutil.rmtree(earlier)
        return folder

    def _write_adapter(self, folder: Path) -> None:
        with self._trainer.generating() as network:
            if self._trainer.accelerator.is_main_process:
                network.save_pretrained(folder, selected_adapters=["default"])


def address_of(options: TrainOptions, args: Any, setup: EnvSetup) -> AbstractContextManager[str | None]:
    """Of the server that the options name, or of one that runs for as long as this is held."""
    if options.vllm:
        rank, size = options.lora_r, setup.largest_frame
        return serving(options.model, options.vllm, rank, dtype_of(args), output=options.output, frame_size=size)
    return nullcontext(options.vllm_url)


@contextmanager
def sampling_for(trainer: Any, options: TrainOptions) -> Iterator[None]:
    """Within this, the trainer's episodes are sampled by vLLM, if the options ask for that."""
    with address_of(options, trainer.args, trainer.policy.setup) if trainer.plays_episodes else nullcontext() as url:
        if url:
            policy = trainer.policy
            server = Server(url, base_of(options.model), policy.vlm.architecture, lambda: policy.vlm)
            server.check_context(policy.context_tokens, bool(policy.setup.settings.max_context_tokens))
            trainer.sample_on(ServedAdapter(server, trainer))
        with closing(trainer.served) if url else nullcontext():
            yield
