"""`vsrl export`: fold an adapter into its base model."""

import logging
import tempfile
from pathlib import Path

from vsrl.agent import CARD, read_card, write_card
from vsrl.envs import EnvSettings
from vsrl.errors import InputError
from vsrl.export.options import ExportOptions
from vsrl.models import VLM, load_merged

log = logging.getLogger(__name__)


def export(options: ExportOptions) -> None:
    output = options.output.resolve()
    if output.exists() and any(output.iterdir()):
        if not (output / CARD).exists() or not (output / "config.json").exists():
            raise InputError(f"{options.output}: is not empty, and is not an export; choose another --output")
        if not options.overwrite:
            raise InputError(f"{options.output}: holds an export; choose another --output, or pass --overwrite")
    settings = read_card(options.model) or EnvSettings()
    network, family = load_merged(options.model)
    vlm = VLM(network, family)
    # So that `generate` samples as the policy was trained to.
    network.generation_config.update(use_cache=True, eos_token_id=vlm.end_of_turn, suppress_tokens=vlm.banned)

    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as draft:
        network.save_pretrained(draft)
        family.processor.save_pretrained(draft)
        for old_weights in output.glob("model*.safetensors*"):
            old_weights.unlink()
        for file in Path(draft).iterdir():
            file.replace(output / file.name)
    write_card(output, settings)
    log.info(f"Exported to {options.output}")
