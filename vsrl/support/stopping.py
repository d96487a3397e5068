"""Being asked to save and stop, as before a cluster's time limit."""

import os
import signal
import threading
from pathlib import Path

from vsrl.support.errors import Stopped

_signalled = threading.Event()


def listen() -> None:
    if hasattr(signal, "SIGUSR1") and threading.current_thread() is threading.main_thread():
        _signalled.clear()
        signal.signal(signal.SIGUSR1, lambda *_: _signalled.set())


def is_asked() -> bool:
    """By SIGUSR1 or by a file. A file reaches every machine, whereas a launcher dies of the signal."""
    file = os.environ.get("VSRL_STOP_FILE")
    return _signalled.is_set() or bool(file and Path(file).exists())


def stop_if_asked() -> None:
    """For a place where all work so far is on disk."""
    if is_asked():
        raise Stopped
