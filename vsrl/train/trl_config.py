"""Users' options as one of TRL's configurations, with defaults that suit this machine."""

import dataclasses
import logging
import os
from typing import Any

import torch
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from transformers import Trainer
from transformers.integrations import get_available_reporting_integrations

from vsrl.models import best_device, choose_dtype
from vsrl.support import InputError, first_problem, unknown
from vsrl.support.machine import Dtype
from vsrl.train.hardware import Hardware
from vsrl.train.options import TrainOptions

# vsrl tokenises, samples and scores by itself, so TRL would accept these and they would do nothing.
_NO_EFFECT = {
    *("assistant_only_loss", "chat_template_kwargs", "chat_template_path", "completion_only_loss", "dataset_kwargs"),
    *("eval_strategy", "generation_kwargs", "label_smoothing_factor", "max_length", "max_tool_calling_iterations"),
    *("min_p", "model_init_kwargs", "packing", "padding_free", "remove_unused_columns", "repetition_penalty"),
    *("reward_weights", "top_k", "top_p", "use_liger_kernel", "use_transformers_continuous_batching"),
    *("load_best_model_at_end", "resume_from_checkpoint", "save_only_model", "log_completions"),
}

log = logging.getLogger(__name__)


def trl_config(config_class: Any, options: TrainOptions, defaults: dict[str, Any]) -> Any:
    fields = {field.name: field for field in dataclasses.fields(config_class) if field.init}
    given = {}
    for name, value in (options.model_extra or {}).items():
        if name not in fields:
            raise InputError(unknown("option", name, [*fields, *type(options).model_fields]))
        given[name] = _converted(name, value, fields[name].type)
        is_of_trls_vllm = "vllm" in name and not name.startswith("vllm_importance_sampling")
        if is_of_trls_vllm and given[name] != fields[name].default:
            raise InputError(f"{name}: vsrl does not sample through TRL's vLLM; remove it, and give --vllm ENVIRONMENT")
        if name in _NO_EFFECT and given[name] != fields[name].default:
            raise InputError(f"{name}: vsrl does not support this option of TRL; remove it")

    device = torch.device("cpu") if given.get("use_cpu") else best_device()
    hardware = hardware_of(options)
    is_for_other_gpus = hardware.is_elsewhere and bool(hardware.gpu_bytes)
    on_cpu = device.type == "cpu"
    precision = torch.bfloat16 if is_for_other_gpus else choose_dtype("auto", device, options.model)
    automatic = {
        "use_cpu": on_cpu or is_for_other_gpus,  # or TRL would ask whether this machine's GPU has bfloat16
        "bf16": precision == torch.bfloat16 and not given.get("fp16"),
        "fp16": precision == torch.float16 and "bf16" not in given,
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": False,
        "logging_steps": 1,
        "save_steps": 100,
        "save_total_limit": 2,
        "report_to": "none",
    }
    if not given.keys() & {"gradient_checkpointing", "activation_checkpointing"}:
        automatic["activation_checkpointing"] = is_for_other_gpus or not on_cpu
    if on_cpu:
        os.environ["DS_ACCELERATOR"] = "cpu"
    if options.dry_run:
        config_class = type(config_class.__name__, (config_class,), {"world_size": options.dry_run_processes})
    try:
        args = config_class(output_dir=str(options.output), **{**automatic, **defaults, **given})
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from error
    _check_packages(args)
    check_sharding(args, options.load_in_4bit, options.train_projector or options.train_vision)
    if args.n_gpu > 1:  # the trainer would use DataParallel, which cannot split one packed row
        log.warning(f"Using one of {args.n_gpu} GPUs. For all of them, start this with `accelerate launch`.")
        args._n_gpu = 1
    return args


def hardware_of(options: TrainOptions) -> Hardware:
    use_cpu = _converted("use_cpu", (options.model_extra or {}).get("use_cpu", False), bool)
    if not options.dry_run:
        return Hardware.of(use_cpu=use_cpu)
    return Hardware.of(options.dry_run_processes, options.dry_run_gpu_gb, use_cpu)


def check_sharding(args: Any, in_4_bits: bool, trains_vision: bool) -> None:
    is_zero_3 = args.deepspeed_plugin and args.deepspeed_plugin.zero_stage == 3
    if is_zero_3 and in_4_bits:
        raise InputError("load_in_4bit: ZeRO-3 cannot divide 4-bit weights; use ZeRO-2")
    if is_zero_3 and trains_vision:
        raise InputError(
            "train_projector and train_vision: under ZeRO-3, ranks with unequal frames would hang; use ZeRO-2"
        )


def _check_packages(args: Any) -> None:
    """The trainer would find them missing only once the model has loaded."""
    for service in set(args.report_to) - set(get_available_reporting_integrations()):
        raise InputError(f"report_to: {service} is not installed, or is no service that transformers reports to")
    try:
        Trainer.get_optimizer_cls_and_kwargs(args)
    except ImportError as error:
        raise InputError(f"optim: {' '.join(str(error).split())}") from error
    except ValueError:  # some optimisers cannot be looked up without the model
        pass


def dtype_of(args: Any) -> Dtype:
    """Of the frozen weights. An adapter is always in float32."""
    return "bfloat16" if args.bf16 else "float16" if args.fp16 else "float32"


def _converted(name: str, value: Any, annotation: Any) -> Any:
    """YAML reads `5e-4` as text."""
    try:
        return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except PydanticUserError:  # a type that only TRL can check
        return value
    except ValidationError as error:
        raise InputError(f"{name}: {first_problem(error)}") from error
