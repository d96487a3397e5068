"""A vLLM server on the trainer's GPU sleeps from a pass of the trainer until it is next sent a request."""

import contextlib
import http.client
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from vsrl.support import InputError

# Level 1 keeps the weights in the machine's memory and drops the caches. Level 2 would drop the weights too.
SLEEP, WAKE = "/sleep?level=1", "/wake_up"
TIMEOUT_SECONDS = 600


@dataclass
class _Server:
    host: str
    port: int
    key: str
    is_asleep: bool = False

    def post(self, path: str) -> None:
        connection = http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT_SECONDS)
        try:
            connection.request("POST", path, headers={"Authorization": f"Bearer {self.key}"})
            status = connection.getresponse().status
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"vLLM did not answer {path} ({error}); see its log in the output folder") from error
        finally:
            connection.close()
        if status != http.client.OK:
            raise InputError(f"vLLM answered {path} with the status {status}; see its log in the output folder")


_sharing: list[_Server] = []  # this process's GPU
_lock = threading.Lock()


@contextlib.contextmanager
def sharing_the_gpu(host: str, port: int, key: str) -> Iterator[None]:
    _sharing.append(server := _Server(host, port, key))
    try:
        yield
    finally:
        _sharing.remove(server)


def asleep_in_passes_of(network: Any) -> Any:
    """A context manager. Nothing may be sampled while a pass is made, since sleep aborts every request."""
    return network.register_forward_pre_hook(lambda *_: sleep())


def sleep() -> None:
    with _lock:
        for server in _sharing:
            if not server.is_asleep:
                server.post(SLEEP)
                server.is_asleep = True


def wake() -> None:
    """Before each request, which a sleeping server would hold for ever."""
    with _lock:
        for server in _sharing:
            if server.is_asleep:
                torch.cuda.empty_cache()  # torch keeps the memory of the loss, and the server needs it back
                server.post(WAKE)
                server.is_asleep = False
