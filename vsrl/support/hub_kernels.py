"""Keeps bitsandbytes from fetching code from the Hub, which it does on import, whatever USE_HUB_KERNELS says."""

import contextlib
import importlib
import logging
import os
import sys
from importlib.util import find_spec


def import_bitsandbytes_offline() -> None:
    """PEFT and TRL import it wherever it is installed. With `kernels` out of sight, it uses its own kernel."""
    is_wanted = os.environ.get("USE_HUB_KERNELS", "0").upper() in ("1", "ON", "YES", "TRUE")
    if is_wanted or "bitsandbytes" in sys.modules or not (find_spec("bitsandbytes") and find_spec("kernels")):
        return
    kernels = sys.modules.get("kernels")
    complaints = logging.getLogger("bitsandbytes.backends.cpu.ops")
    sys.modules["kernels"], complaints.disabled = None, True  # type: ignore[assignment]
    try:
        with contextlib.suppress(Exception):  # a broken installation is reported by whatever needs it
            importlib.import_module("bitsandbytes")
    finally:
        complaints.disabled = False
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels
