"""What every trainer does around its steps: guard the folder, load the policy, resume, and save."""

import logging
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, ProgressCallback, set_seed

from vsrl.agent import CARD, Policy, checkpoints_in, write_card
from vsrl.agent.trust import remember_consent
from vsrl.envs import EnvSetup
from vsrl.models import Lora, load_for_training
from vsrl.records.run import Run, read_history
from vsrl.support import InputError, read_json, write_json
from vsrl.train.budget import TimeBudget
from vsrl.train.checkpoints import best_checkpoint
from vsrl.train.mixture import read_validation
from vsrl.train.monitoring.callback import Monitor
from vsrl.train.options import RunOptions, TrainOptions

OPTIONS = "options.json"
# A resumed run may have others: more or less time, and what changes nothing that is learnt.
_FREE_TO_CHANGE = {
    *("output", "overwrite", "validation", "test", "validation_steps", "sample_steps", "report_to", "run_name"),
    *("dry_run", "dry_run_processes", "trust_remote_code", "save_steps", "save_total_limit", "minutes"),
}

log = logging.getLogger(__name__)


def check_output(options: TrainOptions) -> None:
    output = options.output
    if Path(options.model).resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output}: holds the model to start from; choose another --output")
    if options.overwrite:
        return
    if (output / CARD).exists() or ((output / "adapter_config.json").exists() and not (output / OPTIONS).exists()):
        raise InputError(f"{output}: holds a finished run; choose another --output, or pass --overwrite")
    if checkpoints_in(output) or any(output.glob("round-[0-9]*")):
        defaults = {name: field.default for name, field in type(options).model_fields.items()}
        now = _recorded(options)
        before = {name: defaults.get(name) for name in now} | read_json(output / OPTIONS)  # an old run has fewer
        for name in sorted(name for name in {*before, *now} if before.get(name) != now.get(name)):
            raise InputError(f"{output}: holds a run with {name} = {before.get(name)}; restore it, or pass --overwrite")


def claim_output(options: TrainOptions, args: Any) -> None:
    args.distributed_state.wait_for_everyone()  # every rank has checked the folder as it was
    if args.should_save:
        if options.overwrite:
            (options.output / CARD).unlink(missing_ok=True)
            for folder in [*options.output.glob("checkpoint-[0-9]*"), *options.output.glob("round-[0-9]*")]:
                (folder / CARD).unlink(missing_ok=True)
                shutil.rmtree(folder)
            for sample in options.output.glob("samples/step-*"):
                sample.unlink()
        write_json(options.output / OPTIONS, _recorded(options))
    args.distributed_state.wait_for_everyone()


def lora_of(options: TrainOptions) -> Lora:
    return Lora(options.lora_r, options.lora_alpha, options.lora_target_modules, options.train_projector)


def load_policy(options: TrainOptions, setup: EnvSetup, args: Any) -> Policy:
    if "wandb" in args.report_to and not find_spec("wandb"):
        raise InputError("report_to: wandb is not installed; it comes with the extra `wandb`")
    set_seed(args.seed)  # a new adapter starts the same on every rank
    is_zero_3 = args.deepspeed_plugin and args.deepspeed_plugin.zero_stage == 3
    if is_zero_3 and options.load_in_4bit:
        raise InputError("load_in_4bit: ZeRO-3 cannot divide 4-bit weights; use ZeRO-2")
    dtype = torch.bfloat16 if args.bf16 else torch.float32
    lora = lora_of(options)
    vlm = load_for_training(options.model, dtype, args.device, lora, options.attn_implementation, options.load_in_4bit)
    if is_zero_3 and not vlm.vision.is_frozen:
        raise InputError("train_projector: under ZeRO-3, ranks with unequal frames would hang; use ZeRO-2")
    return Policy(vlm, setup)


def train(trainer: Any, options: RunOptions, title: str) -> Run:
    """Go on from the newest checkpoint, if there is one."""
    output, is_main, setup = options.output, trainer.args.should_save, trainer.policy.setup
    trainer.validation_tasks = read_validation(options, setup)
    trainer.validation_steps = options.validation_steps
    claim_output(options, trainer.args)
    remember_consent(setup.settings)
    for noisy in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(noisy)
    trainer.budget = TimeBudget(options.minutes)
    trainer.keeps_best = options.keep_best
    for callback in (trainer.budget, Monitor(title, trainer.budget), *options.callbacks):
        trainer.add_callback(callback)
    logging.getLogger("transformers.trainer_utils").addFilter(_is_not_about_aligning)
    if newest := next(reversed(checkpoints_in(output)), None):
        trainer.load_extras(newest)
        if is_main:
            log.info(f"Resuming from {newest}")
    trainer.train(resume_from_checkpoint=newest and str(newest))
    trainer.save_model()
    if is_main:
        shutil.rmtree(output / "ref", ignore_errors=True)  # TRL's copy of the first adapter, for the KL term
        if options.keep_best and (best := best_checkpoint(output, trainer.state.log_history)):
            log.info(f"Keeping {best.name}, which did best on the validation tasks")
            for file in best.glob("adapter_*"):
                shutil.copyfile(file, output / file.name)
        write_card(output, setup.settings)
        log.info(f"Saved the adapter to {output}")
    trainer.accelerator.wait_for_everyone()
    return Run(output, read_history(output))


def _is_not_about_aligning(record: logging.LogRecord) -> bool:
    """Transformers warns that it changed the generation config, which vsrl's sampler does not read."""
    return "new PAD/BOS/EOS tokens" not in record.getMessage()


def _recorded(options: TrainOptions) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude=_FREE_TO_CHANGE)
