"""Loading a perception model from transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.utils import logging

from vsrl.models.loading import best_device, choose_dtype, explained, unsharded
from vsrl.models.quantised import check_no_scale_is_lost
from vsrl.support import InputError


def load_network(auto_class: Any, name: str) -> Any:
    with explained(name), unsharded(), quietly(), torch.random.fork_rng(devices=[]):
        network, report = auto_class.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    check_no_scale_is_lost(name, report)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"{name}: is not the right kind of model here; it has no weights for {missing[0]}")
    return network.requires_grad_(False).to(best_device()).eval()


@contextmanager
def quietly() -> Iterator[None]:
    """transformers warns of DETR's unused counters and of Whisper's own defaults, which a user cannot act on."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def run(method: Any, inputs: Any) -> Any:
    """Weights stay in float32 and only the products are cast, so that any architecture takes it."""
    device = best_device()
    with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, choose_dtype("auto", device) == torch.bfloat16):
        return method(**inputs.to(device))
