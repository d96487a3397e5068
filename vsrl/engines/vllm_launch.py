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
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from vsrl.engines import in_vllm
from vsrl.engines.vllm_server import OWN_KEY, REQUESTS_AT_ONCE
from vsrl.engines.vllm_sleep import sharing_the_gpu
from vsrl.models import Architecture, best_device
from vsrl.models.cache_budget import BYTES_ELSEWHERE, SERVER_SHARE, holds_a_server_too, server_bytes, state_bytes
from vsrl.models.loading import base_of, count_weights, find_file, load_architecture, precision_for
from vsrl.support import InputError, read_json
from vsrl.support.machine import Dtype, cache_folder

HOST = "127.0.0.1"
LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # that vLLM takes
MOST_FRAMES = 4096  # of an episode. The context runs out first
LOGS = "vllm"  # in a run's folder
SLEEP_FLAG = "--enable-sleep-mode"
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
    model: str,
    vllm: str,
    lora_rank: int = 1,
    dtype: Dtype = "auto",
    beside_trainer: bool = True,
    *,
    output: Path | None = None,
    frame_size: int = 0,
) -> Iterator[str]:
    """The address of a server of the model's base, for its adapter and for any other of up to `lora_rank`.

    `vllm` is vLLM's environment, or its program and perhaps more flags. Each rank enters this by itself, and gets a
    server on its own GPU. The address holds the server's key, so it is not to be printed. `output` is the run's
    folder, and `frame_size` the longer side of its largest frame.
    """
    check_servable(model, vllm, lora_rank)
    program, *users_flags = _command(vllm)
    architecture, precision = load_architecture(model), precision_for(model, dtype)
    port, key = _free_port(), secrets.token_hex(16)
    device_flags, device_variables = _placement(architecture, precision, beside_trainer)
    flags = [*_flags(architecture, max(lora_rank, _rank_of(model)), precision, frame_size), *device_flags, *users_flags]
    command = [program, "serve", base_of(model), *flags, "--host", HOST, "--port", str(port)]
    sleeps = SLEEP_FLAG in flags and "--no-enable-sleep-mode" not in flags
    variables = _environment(program, key) | device_variables
    variables |= {"VLLM_SERVER_DEV_MODE": "1"} if sleeps else {}  # without which it has no path /sleep
    log_file = (output or cache_folder()) / LOGS / f"{time.strftime('%Y%m%d-%H%M%S')}-{socket.gethostname()}-{port}.log"
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with log_file.open("a") as file:
        print(shlex.join(command), file=file, flush=True)
        log.info(f"Starting vLLM, which logs to {log_file}")
        with _running(command, variables, file.fileno()) as process:
            _wait_until_ready(process, port, log_file)
            with sharing_the_gpu(HOST, port, key) if sleeps else contextlib.nullcontext():
                yield f"http://{HOST}:{port}#{OWN_KEY}={key}"


def check_servable(model: str, vllm: str, lora_rank: int) -> None:
    _command(vllm)
    if (rank := max(lora_rank, _rank_of(model))) > LORA_RANKS[-1]:
        raise InputError(f"vllm: it takes adapters of a rank of up to {LORA_RANKS[-1]}, and not {rank}")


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


def _flags(architecture: Architecture, rank: int, precision: torch.dtype, frame_size: int) -> list[str]:
    flags = ["--enable-scale-out", "--logprobs-mode", "processed_logprobs", "--generation-config", "vllm"]
    flags += ["--enable-lora", "--max-lora-rank", str(next(each for each in LORA_RANKS if each >= rank))]
    flags += ["--dtype", str(precision).removeprefix("torch."), "--max-model-len", "auto"]
    flags += ["--disable-uvicorn-access-log", "--middleware", "vsrl_key.RequireKey"]
    if architecture.is_served_embedded:
        return [*flags, "--enable-prompt-embeds", "--language-model-only"]
    if architecture.vision_modules:
        pairs = {"count": MOST_FRAMES // 2, "num_frames": 2} if architecture.takes_video else 0
        flags += ["--limit-mm-per-prompt", json.dumps({"image": MOST_FRAMES, "video": pairs})]
        flags += ["--mm-processor-kwargs", json.dumps(_processing(architecture, frame_size))]
    return flags


def _processing(architecture: Architecture, frame_size: int) -> dict[str, Any]:
    """vLLM sets memory aside for a picture of `max_pixels`. Where it resizes none, that changes no frame."""
    processing = architecture.served_processing
    if not frame_size or processing.get("do_resize", True):
        return processing
    pixels = architecture.whole_size(frame_size) ** 2
    limits = {"images_kwargs": pixels, "videos_kwargs": 2 * pixels}  # a video's counts both frames of a pair
    return processing | {kind: processing.get(kind, {}) | {"max_pixels": most} for kind, most in limits.items()}


def _placement(
    architecture: Architecture, precision: torch.dtype, beside_trainer: bool
) -> tuple[list[str], dict[str, str]]:
    """Flags and variables that give the server its device, and its share of the memory there."""
    device = best_device()
    if device.type != "cuda":  # vLLM would compile for minutes, and take most of the machine's memory
        return ["--enforce-eager", "--kv-cache-memory-bytes", str(BYTES_ELSEWHERE)], {}
    total = torch.cuda.get_device_properties(device).total_memory
    weights = count_weights(architecture) * precision.itemsize
    spare = own_gpu() if beside_trainer else None
    is_shared = beside_trainer and spare is None
    if is_shared and not holds_a_server_too(total, weights):
        raise InputError(
            f"vllm: a GPU of {total / 1e9:.0f} GB has no room for the trainer's {weights / 1e9:.0f} GB of weights "
            "and vLLM's too; start half as many processes as there are GPUs, or leave vllm out"
        )
    own_bytes = server_bytes(total, weights) if is_shared else SERVER_SHARE * total
    flags = ["--gpu-memory-utilization", f"{own_bytes / total:.2f}"]
    flags += ["--max-num-seqs", str(_most_sequences(architecture, own_bytes - weights))]
    index = device.index if spare is None else spare
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = visible.split(",")[index] if visible else str(index)
    return [*flags, SLEEP_FLAG] if is_shared else flags, {"CUDA_VISIBLE_DEVICES": name}


def _most_sequences(architecture: Architecture, cache_bytes: float) -> int:
    """vLLM does not start if it has fewer blocks than this. A block holds the recurrent states of only some layers."""
    state = state_bytes(architecture.config.get_text_config())
    return max(min(int(cache_bytes // state), REQUESTS_AT_ONCE), 1) if state else REQUESTS_AT_ONCE


def _environment(program: str, key: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _NOT_PASSED_ON.fullmatch(name)}
    loopback = {"VLLM_HOST_IP": HOST} | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    path = os.pathsep.join([str(Path(program).parent), os.environ.get("PATH", "")])  # it runs ninja from there
    own = {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1", "VLLM_API_KEY": key, "PATH": path}
    own["PYTHONPATH"] = str(Path(in_vllm.__file__).parent)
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
