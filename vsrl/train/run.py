"""What every trainer does around its steps: guard the folder, load the policy, resume, and save."""

import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, ProgressCallback, TrainerCallback, set_seed

from vsrl.agent import CARD, Policy, write_card
from vsrl.envs import Environment, EnvSettings
from vsrl.errors import InputError
from vsrl.files import read_json, write_json
from vsrl.models import Lora, load_for_training
from vsrl.train.monitor import Monitor
from vsrl.train.options import TrainOptions

OPTIONS = "options.json"

log = logging.getLogger(__name__)


def check_output(options: TrainOptions) -> None:
    output = options.output
    if Path(options.model).resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output}: holds the model to start from; choose another --output")
    if options.overwrite:
        return
    if (output / CARD).exists() or ((output / "adapter_config.json").exists() and not (output / OPTIONS).exists()):
        raise InputError(f"{output}: holds a finished run; choose another --output, or pass --overwrite")
    if _whole_checkpoints(output):
        before, now = read_json(output / OPTIONS), _recorded(options)
        for name in sorted(name for name in {*before, *now} if before.get(name) != now.get(name)):
            raise InputError(f"{output}: holds a run with {name} = {before.get(name)}; restore it, or pass --overwrite")


def load_policy(options: TrainOptions, environment: Environment, args: Any) -> Policy:
    set_seed(args.seed)  # a new adapter starts the same on every rank
    lora = Lora(options.lora_r, options.lora_alpha, options.lora_target_modules)
    vlm = load_for_training(options.model, torch.bfloat16 if args.bf16 else torch.float32, args.device, lora)
    if args.deepspeed_plugin and args.deepspeed_plugin.zero_stage == 3 and not vlm.vision.is_frozen:
        raise InputError("lora_target_modules: under ZeRO-3, the vision tower and the projector cannot be trained")
    return Policy(vlm, environment)


def train(trainer: Any, options: TrainOptions, settings: EnvSettings, title: str) -> None:
    """Go on from the newest whole checkpoint, if there is one."""
    output, is_main = options.output, trainer.args.should_save
    trainer.accelerator.wait_for_everyone()
    if is_main:
        if options.overwrite:
            (output / CARD).unlink(missing_ok=True)
            for checkpoint in output.glob("checkpoint-[0-9]*"):
                shutil.rmtree(checkpoint)
        write_json(output / OPTIONS, _recorded(options))
    trainer.accelerator.wait_for_everyone()
    for noisy in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(noisy)
    trainer.add_callback(Monitor(title))
    trainer.add_callback(_MarkCheckpoint(trainer, settings))
    newest = max(_whole_checkpoints(output), key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    if newest and is_main:
        log.info(f"Resuming from {newest}")
    trainer.train(resume_from_checkpoint=newest and str(newest))
    trainer.save_model()
    if is_main:
        shutil.rmtree(output / "ref", ignore_errors=True)  # TRL's copy of the first adapter, for the KL term
        write_card(output, settings)
        log.info(f"Saved the adapter to {output}")
    trainer.accelerator.wait_for_everyone()


class _MarkCheckpoint(TrainerCallback):
    def __init__(self, trainer: Any, settings: EnvSettings) -> None:
        self._accelerator, self._settings = trainer.accelerator, settings

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._accelerator.wait_for_everyone()
        if args.should_save:
            write_card(Path(args.output_dir) / f"checkpoint-{state.global_step}", self._settings)


def _whole_checkpoints(output: Path) -> list[Path]:
    return [card.parent for card in output.glob(f"checkpoint-*/{CARD}") if card.parent.name[11:].isdigit()]


def _recorded(options: TrainOptions) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude={"output", "overwrite"})
