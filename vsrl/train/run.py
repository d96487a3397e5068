"""What every trainer does around its steps: guard the folder, load the policy, resume, and save."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from transformers import PrinterCallback, ProgressCallback, set_seed

from vsrl.agent import CARD, Policy, checkpoints_in, write_card
from vsrl.agent.footage import footage_after
from vsrl.agent.trust import remember_consent
from vsrl.engines.vllm_sleep import asleep_in_passes_of
from vsrl.envs import EnvSetup
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Output, released_json
from vsrl.models import Lora, load_for_training
from vsrl.records import Task
from vsrl.records.run import LOG, Run, read_history
from vsrl.support import InputError, write_json
from vsrl.support.shared_disks import wait_for
from vsrl.train.budget import TimeBudget
from vsrl.train.checkpoints import best_checkpoint
from vsrl.train.mixture import read_validation, unseen
from vsrl.train.monitoring.callback import CURVES, Monitor
from vsrl.train.monitoring.tracking import WANDB, wandb_run
from vsrl.train.options import GRPOOptions, RunOptions, TrainOptions
from vsrl.train.served import sampling_for
from vsrl.train.trl_config import check_sharding, dtype_of

OPTIONS, REPLAY = "options.json", "replay.json"
ADAPTER_FILES = [CARD, "adapter_*.*", "tokenizer*.json", "*processor_config.json", "chat_template.jinja", "vocab.json"]
ADAPTER_FILES += ["merges.txt", "added_tokens.json", "special_tokens_map.json", "training_args.bin", OPTIONS, CURVES]
RUN_FILES = [*ADAPTER_FILES, LOG, "checkpoint-[0-9]*/*", "checkpoint-[0-9]*/ref/*", "checkpoint-[0-9]*/global_step*/*"]
RUN_FILES += ["samples/step-[0-9]*", WANDB, REPLAY]
# A resumed run may have others: more or less time, and what changes nothing that is learnt.
_FREE = frozenset({"validation_steps", "sample_steps", "report_to", "run_name", "dry_run", "dry_run_processes"})
_FREE |= {"save_steps", "save_total_limit", "minutes", "vllm", "vllm_url", "overlap", "micro_batch_tokens"}
_FREE |= {"dry_run_gpu_gb"}
_FREE |= {"allow_shared_footage"}  # the rows that it keeps count by themselves

log = logging.getLogger(__name__)


def output_of(
    options: TrainOptions, args: Any, setup: EnvSetup, rows: dict[str, Any], names: list[str] = RUN_FILES
) -> Output:
    """The first rank checks and clears the folder for all of them."""
    partial = f"checkpoint-*/{CARD}" if names is RUN_FILES else "round-*/*/*"
    shard = args.process_index, args.world_size
    if not args.should_save:
        return Output(options.output, "train", names[:1], False, reuses=True, shard=shard, released={})
    if isinstance(options, RunOptions) and options.keep_best:  # scores on other tasks could not be compared
        rows = {**rows, "validation tasks": read_validation(options, setup)}
    depends = dependencies(options, setup.settings, rows, free=_FREE)
    released = released_json(options.output / OPTIONS, "lora_r")
    if released is not None:  # it left out what is newer, and kept TRL's options beside its own
        fields = type(options).model_fields
        released = {name: field.default for name, field in fields.items() if not field.is_required()} | released
        released["the options of TRL"] = {x: y for x, y in released.items() if x not in {*fields, "vsrl_format"}}
        released = {name: value for name, value in released.items() if name not in ("model", "rewards", "judge")}
    return Output(options.output, "train", names, options.overwrite, depends, False, partial, shard, released)


@contextmanager
def holding(output: Output, options: TrainOptions, args: Any) -> Iterator[None]:
    with ExitStack() as stack:
        args.distributed_state.wait_for_everyone()  # every rank has seen the folder as it was
        with args.distributed_state.main_process_first():
            stack.enter_context(output)
            if args.should_save:
                if options.overwrite:
                    output.clear()
                write_json(options.output / OPTIONS, options.model_dump(mode="json", exclude=set(_FREE)))
                stack.enter_context(wandb_run(options.output, "wandb" in args.report_to, args.run_name))
        yield
        args.distributed_state.wait_for_everyone()


def samples_while_training(options: TrainOptions) -> bool:
    """vLLM cannot sleep then."""
    return isinstance(options, GRPOOptions) and options.overlap


def lora_of(options: TrainOptions) -> Lora:
    where = options.lora_target_modules, options.train_projector, options.train_vision, options.lora_layers
    return Lora(options.lora_r, options.lora_alpha, *where)


def load_policy(options: TrainOptions, setup: EnvSetup, args: Any) -> Policy:
    set_seed(args.seed)  # a new adapter starts the same on every rank
    dtype = getattr(torch, dtype_of(args))
    lora = lora_of(options)
    vlm = load_for_training(options.model, dtype, args.device, lora, options.attn_implementation, options.load_in_4bit)
    check_sharding(args, options.load_in_4bit, not vlm.vision.is_frozen)  # an adapter brings its own layers
    return Policy(vlm, setup)


def train(
    trainer: Any,
    options: RunOptions,
    output: Output,
    title: str,
    tasks: Sequence[Task],
    reports: Mapping[str, Any] = {},
) -> Run:
    """Go on from the newest checkpoint, if there is one. `reports` are JSON files to leave, by their names."""
    folder = options.output
    trainer.validation_tasks = unseen(read_validation(options, trainer.policy.setup), options)
    trainer.validation_steps = options.validation_steps
    trainer.budget = TimeBudget(options.minutes)
    trainer.keeps_best = options.keep_best
    trainer.output = output
    trainer.footage = footage_after(options.model, tasks) if trainer.args.should_save else {}
    remember_consent(trainer.policy.setup.settings)
    for noisy in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(noisy)
    for callback in (trainer.budget, Monitor(title, trainer.budget), *options.callbacks):
        trainer.add_callback(callback)
    logging.getLogger("transformers.trainer_utils").addFilter(_is_not_about_aligning)
    with sampling_for(trainer, options), holding(output, options, trainer.args):
        for name, report in reports.items() if trainer.args.should_save else ():
            write_json(folder / name, report)
        if newest := next(reversed(checkpoints_in(folder)), None):
            trainer.load_extras(newest)
            if trainer.args.should_save:
                log.info(f"Resuming from {newest}")
        with nullcontext() if samples_while_training(options) else asleep_in_passes_of(trainer.policy.vlm.network):
            trainer.train(resume_from_checkpoint=newest and str(newest))
        trainer.save_model(str(output.scratch / "adapter"))
        if trainer.args.should_save:
            _publish(trainer, options, output)
    wait_for(folder / CARD)  # which the first rank wrote
    return Run(folder, read_history(folder))


def _publish(trainer: Any, options: RunOptions, output: Output) -> None:
    history = trainer.state.log_history
    if {row["episodes/failed"] for row in history if "episodes/failed" in row} == {1}:
        output.clear()  # so that the same command tries again
        raise InputError("every episode failed, so nothing was learnt; the warnings above say why")
    staged = output.scratch / "adapter"
    shutil.rmtree(staged / "ref", ignore_errors=True)  # TRL's copy of the first adapter, for the KL term
    (staged / "README.md").unlink(missing_ok=True)  # PEFT's blank model card
    if options.keep_best and (best := best_checkpoint(output.folder, history)):
        log.info(f"Keeping {best.name}, which did best on the validation tasks")
        for file in best.glob("adapter_*"):
            shutil.copyfile(file, staged / file.name)
    write_card(staged, trainer.policy.setup.settings, trainer.footage, at_once=trainer.calls_at_once)
    output.publish(staged, output.folder)
    output.finish()
    log.info(f"Saved the adapter to {output.folder}")


def _is_not_about_aligning(record: logging.LogRecord) -> bool:
    """Transformers warns that it changed the generation config, which vsrl's sampler does not read."""
    return "new PAD/BOS/EOS tokens" not in record.getMessage()
