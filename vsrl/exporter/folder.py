"""`vsrl export`: write the weights and all that goes with them, check the result, and only then put it in place."""

import gc
import json
import logging
import tempfile
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import HFValidationError, HTTPError

from vsrl.agent import CARD, settings_for, write_card
from vsrl.envs import EnvSetup
from vsrl.envs.dependencies import dependencies
from vsrl.exporter.check import Probe, check_export, probe
from vsrl.exporter.model_card import find_reports, model_card
from vsrl.exporter.options import ExportOptions
from vsrl.exporter.own_tools import carry_tools
from vsrl.models import VLM
from vsrl.models.loading import base_of, is_adapter, load_unmerged, merged
from vsrl.support import InputError
from vsrl.support.output import Output, released_json

SCHEMAS = "tools.json"
FILES = [CARD, SCHEMAS, "README.md", "config.json", "generation_config.json", "*processor_config.json", "tools/*.py"]
FILES += ["model*.safetensors*", "adapter_*.*", "tokenizer*.json", "chat_template.jinja"]

log = logging.getLogger(__name__)


def export(options: ExportOptions) -> Path:
    setup = EnvSetup(settings_for(options.model, options.env, options.trust_remote_code))
    if options.adapter_only and not is_adapter(options.model):
        raise InputError(f"adapter_only: {options.model} is not an adapter")
    reports = find_reports(options)
    released = released_json(options.output / CARD) if (options.output / SCHEMAS).exists() else None
    depends = dependencies(options, setup.settings)
    output = Output(options.output, "export", FILES, options.overwrite, depends, released=released and {})
    folder = options.output.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        draft = Path(scratch, "new")
        expected = _save_model(options, setup, draft)
        gc.collect()  # the check loads it again
        settings = carry_tools(setup.settings, draft)
        (draft / SCHEMAS).write_text(json.dumps(setup.tool_schemas, indent=2) + "\n", encoding="utf-8")
        write_card(draft, settings)
        drift = check_export(draft, expected, setup)
        (draft / "README.md").write_text(model_card(options, setup, reports, drift), encoding="utf-8")
        files = [x.relative_to(draft).as_posix() for x in draft.rglob("*") if x.is_file()]
        with output:  # only now, so that an export which fails leaves the last one whole
            output.publish(draft, options.output)
    log.info(f"Exported to {options.output}. It has its checkpoint's prompt and predictions (KL {drift:.1e}).")
    if options.adapter_only and Path(base := base_of(options.model)).is_dir():
        log.warning(f"Its base model is the folder {base}, which it needs wherever it goes.")
    if options.push_to_hub:
        _push(options, options.push_to_hub, files)
    return options.output


def _save_model(options: ExportOptions, setup: EnvSetup, draft: Path) -> Probe:
    network, architecture = load_unmerged(options.model)
    vlm = VLM(network, architecture)
    expected = probe(vlm, setup)
    if not options.adapter_only:
        network = merged(network)
        # So that `generate` samples as the policy was trained to.
        network.generation_config.update(use_cache=True, eos_token_id=vlm.end_of_turn, suppress_tokens=vlm.banned)
    network.save_pretrained(draft)
    architecture.fit_processor(max(setup.largest_tool_frame, setup.settings.overview.size))
    architecture.processor.save_pretrained(draft)
    return expected


def _push(options: ExportOptions, repository: str, files: list[str]) -> None:
    hub = HfApi()
    try:
        repository = hub.create_repo(repository, private=not options.public, exist_ok=True).repo_id
        hub.upload_folder(
            repo_id=repository,
            folder_path=options.output,
            allow_patterns=files,
            delete_patterns=["config.json", "adapter_*", "model*.safetensors*"],
        )
    except (OSError, HFValidationError, HTTPError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"push_to_hub: {options.output} is whole, but was not uploaded: {cause}") from error
    log.info(f"Uploaded to {repository}")
