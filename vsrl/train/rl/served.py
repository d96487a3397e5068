"""Keeps a vLLM server's adapter the one that is being trained. To TRL, it stands in for `VLLMGeneration`."""

import shutil
import uuid
from typing import Any

from accelerate.utils import gather_object

from vsrl.engines.vllm_server import Server


class ServedAdapter:
    def __init__(self, server: Server, trainer: Any) -> None:
        self._server, self._trainer = server, trainer

    def sync_weights(self) -> None:
        trainer = self._trainer
        is_main = trainer.accelerator.is_main_process
        version, *_ = gather_object([uuid.uuid4().hex])
        folder = trainer.output.scratch / "served"
        with trainer.generating() as network:
            if is_main:
                network.save_pretrained(folder / version, selected_adapters=["default"])
        self._server.use_adapter(folder / version, version, loads=is_main)
        for earlier in folder.iterdir() if is_main else ():
            if earlier.name != version:
                shutil.rmtree(earlier)
        trainer.accelerator.wait_for_everyone()
