"""One run in wandb for each of ours, however many trainers it has and however often it is resumed."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from vsrl.support import read_json, write_json

WANDB = "wandb.json"


@contextmanager
def wandb_run(folder: Path, is_wanted: bool, name: str | None = None) -> Iterator[None]:
    """A run that the caller has started is used, and is left open."""
    if not is_wanted:
        yield
        return
    import wandb

    if wandb.run:
        yield
        return
    if not (folder / WANDB).exists():
        write_json(folder / WANDB, {"id": uuid.uuid4().hex[:8]})
    with wandb.init(id=read_json(folder / WANDB)["id"], resume="allow", name=name or folder.resolve().name):
        yield


class StageInWandb(TrainerCallback):
    """Logs under the stage's name, since each stage counts its own steps."""

    def __init__(self, stage: str) -> None:
        self._stage = stage

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        import wandb

        if state.is_world_process_zero:
            wandb.define_metric(f"{self._stage}/*", step_metric=f"{self._stage}/step")
            wandb.log({f"{self._stage}/{name}": value for name, value in (logs | {"step": state.global_step}).items()})
