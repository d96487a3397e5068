"""Starts a `vllm serve` from vLLM's own environment, for this process alone, and stops it."""

import contextlib
import http.client
import json
import logging
import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from vsrl.engines.vllm_server import OWN_KEY
from vsrl.models import Architecture, best_device
from vsrl.models.cache_budget import BYTES_ELSEWHERE, server_bytes
from vsrl.models.loading import base_of, count_weights, find_file, load_architecture, precision_for
from vsrl.support import InputError, read_json
from vsrl.support.machine import Dtype, cache_folder

HOST = "127.0.0.1"
LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # that vLLM takes
MOST_FRAMES = 4096  # of an episode. The context runs out first
SHARE_ALONE = 0.8  # of a GPU that no trainer uses. The tools' models get the rest
START_SECONDS = 1800  # the first start compiles the model
STOP_SECONDS = 10

# vLLM would take itself for one of a launcher's ranks, or import this environment's packages.
_NOT_PASSED_ON = re.compile(
    r"((LOCAL|GROUP|ROLE|CROSS)_)?(RANK|WORLD_SIZE)|(MASTER|TORCHELASTIC|ACCELERATE)_.*|PYTHON(PATH|HOME)|VIRTUAL_ENV"
)
# Its input closes when this process ends, even by SIGKILL.
_GUARD = "import os, signal, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), signal.SIGKILL)"

log = logging.getLogger(__name__)


@contextlib.contextmanager
def serving(
    model: str, vllm: str, lora_rank: int = 1, dtype: Dtype = "auto", beside_trainer: bool = True
) -> Iterator[str]:
    """The address of a server of the model's base, for its adapter and for any other of up to `lora_rank`.

    `vllm` is vLLM's environment, or its program and perhaps more flags. Each rank enters this by itself, and gets a
    server on its own GPU. The address holds the server's key, so it is not to be printed.
    """
    program, *users_flags = _command(vllm)
    architecture, precision = load_architecture(model), precision_for(model, dtype)
    port, key = _free_port(), secrets.token_hex(16)
    device_flags, device_variables = _placement(architecture, precision, beside_trainer)
    flags = [*_flags(architecture, max(lora_rank, _rank_of(model)), precision), *device_flags, *users_flags]
    command = [program, "serve", base_of(model), *flags, "--host", HOST, "--port", str(port)]
    folder = cache_folder() / "vllm"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".log", dir=folder, delete=False) as file:
        print(shlex.join(command), file=file, flush=True)
        log.info(f"Starting vLLM, which logs to {file.name}")
        with _running(command, _environment(program, key) | device_variables, file.fileno()) as process:
            _wait_until_ready(process, port, Path(file.name))
            yield f"http://{HOST}:{port}#{OWN_KEY}={key}"
    Path(file.name).unlink()  # it stays after an error


def own_gpu() -> int | None:
    """For this rank's server, if the machine shows a spare GPU for each of its ranks."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return ranks + best_device().index if torch.cuda.device_count() >= 2 * ranks else None


def _command(vllm: str) -> list[str]:
    try:
        name, *flags = [vllm] if os.path.lexists(vllm) else shlex.split(vllm)
    except ValueError as error:
        raise InputError(f"vllm: cannot read {vllm!r} as a program and its flags") from error
    path = Path(name).expanduser()
    if not (program := shutil.which(path / "bin" / "vllm" if path.is_dir() else path)):
        raise InputError(f"vllm: {name} is neither vLLM's program nor an environment that has bin/vllm")
    return [str(Path(program).absolute()), *flags]


def _rank_of(model: str) -> int:
    config = read_json(file) if (file := find_file(model, "adapter_config.json")) else {}
    return max([config.get("r", 1), *(config.get("rank_pattern") or {}).values()])


def _flags(architecture: Architecture, rank: int, precision: torch.dtype) -> list[str]:
    if rank > LORA_RANKS[-1]:
        raise InputError(f"vllm: it takes adapters of a rank of up to {LORA_RANKS[-1]}, and not {rank}")
    flags = ["--enable-scale-out", "--logprobs-mode", "processed_logprobs", "--generation-config", "vllm"]
    flags += ["--enable-lora", "--max-lora-rank", str(next(each for each in LORA_RANKS if each >= rank))]
    flags += ["--dtype", str(precision).removeprefix("torch."), "--max-model-len", "auto"]
    flags += ["--disable-uvicorn-access-log"]
    if architecture.is_served_embedded:
        return [*flags, "--enable-prompt-embeds", "--language-model-only"]
    if architecture.vision_modules:
        flags += ["--limit-mm-per-prompt", json.dumps({"image": MOST_FRAMES, "video": 0})]
        flags += ["--mm-processor-kwargs", json.dumps(architecture.served_processing)]
    return flags


def _placement(
    architecture: Architecture, precision: torch.dtype, beside_trainer: bool
) -> tuple[list[str], dict[str, str]]:
    """Flags and variables that give the server its device, and its share of the memory there."""
    device = best_device()
    if device.type != "cuda":  # vLLM would compile for minutes, and take most of the machine's memory
        return ["--enforce-eager", "--kv-cache-memory-bytes", str(BYTES_ELSEWHERE)], {}
    spare = own_gpu() if beside_trainer else None
    share = SHARE_ALONE
    if beside_trainer and spare is None:
        total = torch.cuda.get_device_properties(device).total_memory
        weights = count_weights(architecture) * precision.itemsize
        if 2 * weights > SHARE_ALONE * total:
            raise InputError(
                f"vllm: a GPU of {total / 1e9:.0f} GB has no room for the trainer's {weights / 1e9:.0f} GB of weights "
                "and vLLM's too; start half as many processes as there are GPUs, or leave vllm out"
            )
        share = server_bytes(total, weights) / total
    index = device.index if spare is None else spare
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = visible.split(",")[index] if visible else str(index)
    return ["--gpu-memory-utilization", f"{share:.2f}"], {"CUDA_VISIBLE_DEVICES": name}


def _environment(program: str, key: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _NOT_PASSED_ON.fullmatch(name)}
    loopback = {"VLLM_HOST_IP": HOST} | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    path = os.pathsep.join([str(Path(program).parent), os.environ.get("PATH", "")])  # it runs ninja from there
    own = {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1", "VLLM_API_KEY": key, "PATH": path}
    return {"VLLM_NO_USAGE_STATS": "1"} | inherited | loopback | own


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def _running(command: list[str], environment: dict[str, str], output: int) -> Iterator[subprocess.Popen[bytes]]:
    """In a group of its own, so that its workers end with it, and so that a signal to save and stop passes it by."""
    process = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
    )
    guarding = [sys.executable, "-I", "-S", "-c", _GUARD, str(process.pid)]
    guard = subprocess.Popen(guarding, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        guard.kill()
        guard.communicate()


def _wait_until_ready(process: subprocess.Popen[bytes], port: int, log_file: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not _is_healthy(port):
        if process.poll() is not None:
            raise InputError(f"vllm: it stopped as it started, with {_cause(log_file)!r}; see {log_file}")
        if time.monotonic() > deadline:
            raise InputError(f"vllm: it has not started in {START_SECONDS // 60} minutes; see {log_file}")
        time.sleep(0.2)


def _is_healthy(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False


def _cause(log_file: Path) -> str:
    """The first error, since later ones only say that a worker failed."""
    text = log_file.read_text(errors="replace").strip() or "nothing"
    lines = [line for line in text.splitlines() if "WARNING" not in line]
    errors = (found[0] for line in lines if (found := re.search(r"\b\w*(Error|Exception|error): .+", line)))
    return next(errors, lines[-1])[:300]
