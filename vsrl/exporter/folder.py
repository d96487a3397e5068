"""`vsrl export`: write the weights and all that goes with them, check the result, and only then put it in place."""

import gc
import glob
import json
import logging
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import GenerationConfig

from vsrl.agent import CARD, Prompter, settings_for, write_card
from vsrl.agent.card import calls_at_once, footage_of, policy_in
from vsrl.envs import EnvSetup
from vsrl.eval.calibration import store_calibration, stored_calibration
from vsrl.exporter.base_files import TOKENIZER_FILES, save_config, save_processor
from vsrl.exporter.check import Probe, check_export, probe
from vsrl.exporter.hub import check_repository, push
from vsrl.exporter.model_card import find_reports, model_card
from vsrl.exporter.options import ExportOptions
from vsrl.exporter.own_tools import ExportedTools
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Dependencies, Output, released_json
from vsrl.models import VLM
from vsrl.models.loading import NEEDS_FLOAT32, base_of, find_file, is_adapter, load_unmerged
from vsrl.models.lora import share_kept
from vsrl.models.templates import with_plain_tools, with_thinking
from vsrl.models.vlm import banned_tokens
from vsrl.support import InputError
from vsrl.support.files import write_text
from vsrl.support.kept_tools import keep_tools

SCHEMAS = "tools.json"
LEAST_KEPT = 0.95  # of an adapter's update
FILES = [CARD, SCHEMAS, "README.md", "config.json", "generation_config.json", "*processor_config.json", "tools/*.py"]
FILES += ["model*.safetensors*", "adapter_*.*", "chat_template.jinja", *TOKENIZER_FILES]

log = logging.getLogger(__name__)


def export(options: ExportOptions) -> Path:
    options = options.model_copy(update={"model": policy_in(options.model)})
    setup = EnvSetup(settings_for(options.model, options.env, options.trust_remote_code))
    if options.adapter_only and not is_adapter(options.model):
        raise InputError(f"adapter_only: {options.model} is not an adapter")
    reports = find_reports(options)
    released = released_json(options.output / CARD) if (options.output / SCHEMAS).exists() else None
    tools = ExportedTools(setup, options)
    own = tools.record if tools.kept else None
    # The folder's record goes wherever the export does, so it is given no setting: an export has nothing to resume.
    inputs = Dependencies(files=[*dependencies(options, setup.settings).files, *tools.copies.values()])
    names = [*FILES, *map(glob.escape, [*tools.copies, *tools.pointers])]
    output = Output(options.output, "export", names, options.overwrite, inputs, released=released and {})
    if options.push_to_hub:
        check_repository(options, options.push_to_hub)
    with output.staging() as staged:
        tools.check_copies(staged / "trial")
        expected, kept = _save_model(options, setup, staged)
        gc.collect()  # the check loads it again
        drift = check_export(staged, expected, setup)
        tools.write(staged)
        write_text(staged / SCHEMAS, json.dumps(tools.schemas, indent=2) + "\n")
        write_card(staged, tools.settings, footage_of(options.model), own, calls_at_once(options.model))
        if options.env is None:  # it holds only in the environment that it was measured in
            store_calibration(staged, stored_calibration(options.model))
        is_apart = is_adapter(str(staged))
        write_text(staged / "README.md", model_card(options, setup, own, reports, drift, kept, is_apart))
        files = [x.relative_to(staged).as_posix() for x in staged.rglob("*") if x.is_file()]
        if own:
            keep_tools(own.key, tools.kept)
        with output:  # only now, so that an export which fails leaves the last one whole
            output.clear()
            output.record()
            output.publish(staged, options.output)
    log.info(
        f"Exported to {options.output}. It has its checkpoint's prompt and predictions (KL {drift:.1e}), "
        f"and {kept:.0%} of its update."
    )
    if own and own.left_out:
        log.info(
            f"It leaves {', '.join(own.left_out)} on this machine. For use elsewhere, see --include and "
            f"--include-options. Its tools are {', '.join(name for name, _ in tools.kept.values())}."
        )
    if is_apart and Path(base := base_of(options.model)).is_dir():
        log.warning(f"The export's base model is the folder {base}, which it needs wherever it goes.")
    if options.push_to_hub:
        push(options, options.push_to_hub, files)
    return options.output


def _save_model(options: ExportOptions, setup: EnvSetup, staged: Path) -> tuple[Probe, float]:
    """With the share of the adapter's update that the saved weights keep."""
    network, architecture = load_unmerged(options.model)
    vlm = VLM(network, architecture)
    size = max(setup.largest_tool_frame, setup.settings.overview.size)
    expected = probe(vlm, setup, size)
    base = Path(str(find_file(base_of(options.model), "config.json"))).parent
    in_bfloat16 = share_kept(network, torch.bfloat16)  # in which a model is run, whatever it is saved in
    is_fragile, kept = in_bfloat16 < LEAST_KEPT, 1.0
    if options.adapter_only:
        network.save_pretrained(staged)
    elif is_fragile and options.dtype == "auto":
        log.warning(
            f"Merged, only {in_bfloat16:.0%} of the update would be left, so the export keeps the adapter apart."
        )
        network.save_pretrained(staged)
    else:
        network, kept = _merged(network, options)
        # In place of the base's own, whose top_k, top_p and repetition penalty the policy was not trained with.
        pad = architecture.tokenizer.pad_token_id
        network.generation_config = GenerationConfig(
            use_cache=True, eos_token_id=vlm.end_of_turn, pad_token_id=pad, suppress_tokens=banned_tokens(architecture)
        )
        network.save_pretrained(staged)
        precision = {NEEDS_FLOAT32: True} if is_fragile and options.dtype == "float32" else {}
        save_config(base, staged, str(network.dtype).removeprefix("torch."), precision)
    processor = architecture.processor
    if setup.calls_through_template and not Prompter(architecture, setup).chat.knows_tools:
        processor.chat_template = with_plain_tools(processor.chat_template, bool(architecture.vision_modules))
    if setup.settings.thinking not in (None, architecture.thinks(None)):
        processor.chat_template = with_thinking(processor.chat_template, bool(setup.settings.thinking))
    architecture.fit_processor(size)
    save_processor(base, staged, processor)
    return expected, kept


def _merged(network: Any, options: ExportOptions) -> tuple[Any, float]:
    dtype = network.dtype if options.dtype == "auto" else getattr(torch, options.dtype)
    kept = share_kept(network, dtype)
    if kept < LEAST_KEPT:
        log.warning(f"In {options.dtype}, the export keeps only {kept:.0%} of the adapter's update; try --adapter-only")
    if isinstance(network, PeftModel):
        network = (network.float() if dtype == torch.float32 else network).merge_and_unload()
    return network.to(dtype), kept
