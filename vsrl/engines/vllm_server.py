"""Samples on a `vllm serve` of the base model, in tokens, so that what is trained on is exactly what was sampled.

vLLM need not be installed here. The server reads each adapter from its folder, so both must see the same disk.
"""

import contextlib
import hashlib
import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import openai
from safetensors import safe_open

from vsrl.engines.base import Engine
from vsrl.engines.endpoint import client_of, in_one_line
from vsrl.engines.keys import KeySettings, key_advice
from vsrl.engines.vllm_prompts import Turn, prompts_for
from vsrl.engines.vllm_sleep import wake
from vsrl.models import VLM, Architecture, Chat, Trace
from vsrl.models.loading import find_file, fingerprint
from vsrl.models.vlm import banned_tokens
from vsrl.support import InputError, validate
from vsrl.support.stopwatch import stopwatch
from vsrl.support.threads import WAKE_SECONDS

REQUESTS_AT_ONCE = 256
TIMEOUT_SECONDS = 3600  # a long thought may wait behind hundreds of others
MOST_BIAS = 100  # that vLLM accepts, either way
MOST_BIASED_TOKENS = 1024
OWN_KEY = "run_key"  # after the `#` of the address of a server that vsrl started

log = logging.getLogger(__name__)


class Server:
    def __init__(self, url: str, base: str, architecture: Architecture, load: Callable[[], VLM]) -> None:
        """`load` is called only for a model whose frames are encoded here."""
        address, _, fragment = url.partition("#")
        self._url = address.rstrip("/").removesuffix("/v1")
        entries = dict(parse_qsl(fragment))
        own_key = entries.pop(OWN_KEY, None)
        settings = validate(KeySettings, entries, "vllm_url")
        self._client = client_of(self._url, settings, own_key).with_options(timeout=TIMEOUT_SECONDS)
        self._key_advice = key_advice(self._url, settings)

        served = self._entry_of(base)
        self._base_name: str = served["id"]
        self.name = self._base_name  # of what is sampled: the base model, or an adapter
        self.context_tokens: int = served["max_model_len"]
        self.architecture = architecture
        self.end_of_turn = Chat(architecture, "", []).end_of_turn
        self.banned = banned_tokens(architecture)
        self.prompts = prompts_for(architecture, load)

    def use_adapter(self, folder: Path, version: str) -> None:
        """Each version has a name of its own, since the server's cache of prefixes goes by the name.

        Ranks may share the server, so another may have loaded this one, or unloaded the last.
        """
        _check_text_layers_only(folder, self.architecture)
        earlier = self.name
        self.name = "vsrl-" + hashlib.sha256(ascii((folder.resolve(), version)).encode()).hexdigest()[:16]
        try:
            if self.name not in self._models():
                self.post("/v1/load_lora_adapter", {"lora_name": self.name, "lora_path": str(folder.resolve())}, str)
        except InputError:
            if self.name not in self._models():
                raise
        if earlier not in (self._base_name, self.name):
            with contextlib.suppress(InputError):
                self.post("/v1/unload_lora_adapter", {"lora_name": earlier}, str)

    def check_context(self, wanted: int, is_required: bool) -> None:
        if is_required and self.context_tokens < wanted:
            raise InputError(
                f"vLLM at {self._url} holds {self.context_tokens} tokens an episode, and max_context_tokens is "
                f"{wanted}; lower that, or give the server more memory and a higher --max-model-len"
            )
        if self.context_tokens < wanted:
            log.info(f"An episode gets at most {self.context_tokens} tokens, which is what vLLM holds.")

    def check_logprobs(self) -> None:
        """They must be those of the distribution that is sampled. There, a much favoured token is certain."""
        rare = len(self.architecture.tokenizer) // 2
        sampling = {"max_tokens": 1, "temperature": 1, "logit_bias": {rare: MOST_BIAS}, "logprobs": 0}
        request = {"model": self._base_name, "token_ids": [self.end_of_turn], "sampling_params": sampling}
        [choice] = self.post("/inference/v1/generate", request)["choices"]
        if abs(choice["logprobs"]["content"][0]["logprob"]) > 1e-3:
            raise InputError(
                f"vLLM at {self._url} gives other log-probabilities than those that it samples with, which would bias "
                "the update; start it with --logprobs-mode processed_logprobs"
            )

    def post(self, path: str, body: dict[str, Any], kind: type = object) -> Any:
        return self._request(self._client.post, path, body=body, cast_to=kind)

    def _entry_of(self, base: str) -> dict[str, Any]:
        entries = [each for each in self._models().values() if not each.get("parent")]
        if not (entry := next((each for each in entries if _is_same_model(each["root"], base)), None)):
            raise InputError(
                f"vllm_url: {self._url} serves {', '.join(each['root'] for each in entries)}, but the policy's base "
                f"model is {base}; start the server with exactly that name"
            )
        return entry

    def _models(self) -> dict[str, Any]:
        return {each["id"]: each for each in self._request(self._client.get, "/v1/models", cast_to=object)["data"]}

    def _request(self, method: Any, path: str, **options: Any) -> Any:
        wake()
        try:
            return method(path, **options)
        except openai.AuthenticationError:
            raise InputError(f"vllm_url: {self._url} refuses the request; check {self._key_advice}") from None
        except openai.APIError as error:
            cause = in_one_line(error, self._client)
            raise InputError(f"vLLM at {self._url}{path}: {cause}; see its log, and docs/scaling.md") from None


def _check_text_layers_only(folder: Path, architecture: Architecture) -> None:
    """vLLM would leave the rest of the adapter out, with no error."""
    with safe_open(folder / "adapter_model.safetensors", "pt") as weights:
        names = weights.keys()
    if any(f".{module}." in name for name in names for module in architecture.vision_modules):
        raise InputError(f"{folder}: vLLM cannot sample an adapter of the projector or the vision tower")


def _is_same_model(root: str, base: str) -> bool:
    """A relative path could be any folder, since the server's working folder is not known."""
    if root == base:
        return True
    if not (Path(root).is_absolute() and Path(root, "config.json").is_file()):
        return False
    if Path(base).is_dir():
        is_copy = any(Path(base).glob("*.safetensors")) and fingerprint(root) == fingerprint(base)
        return is_copy or Path(root).samefile(base)
    config = find_file(base, "config.json")  # offline, vLLM gives a Hub model's folder in place of its name
    return config is not None and config.parent.samefile(root)


class ServerEngine(Engine):
    """Each turn is a request of its own, so no episode waits for another."""

    def __init__(self, server: Server, temperature: float, max_turn_tokens: int, top_k: int | None = None) -> None:
        self._server, self._banned = server, set(server.banned)
        self.context_tokens = server.context_tokens
        self._sampling = {
            "temperature": temperature,
            "top_k": top_k or 0,
            **{"top_p": 1, "min_p": 0, "repetition_penalty": 1},  # the server would take the model's defaults
            "max_tokens": max_turn_tokens,
            "stop_token_ids": [server.end_of_turn],
            "ignore_eos": True,  # only the end of a turn ends one
            # The last are the spare rows of the head, which no training has made likely.
            "logit_bias": dict.fromkeys(server.banned[:MOST_BIASED_TOKENS], -MOST_BIAS),
            "logprobs": 0,  # of the sampled token alone
        }
        self._slots = threading.Semaphore(REQUESTS_AT_ONCE)
        self._ended: queue.SimpleQueue[tuple[Trace, Turn | Exception]] = queue.SimpleQueue()

    def generate(self, traces: list[Trace]) -> list[list[int]]:
        turns = self.advance(traces) if traces else {}
        while len(turns) < len(traces):
            turns |= self.advance([])
        return [turns[trace] for trace in traces]

    def advance(self, traces: list[Trace]) -> dict[Trace, list[int]]:
        with stopwatch.stage("sampling"):
            for trace in traces:
                while not self._slots.acquire(timeout=WAKE_SECONDS):
                    pass
                job = trace, self._server.prompts.prepare(trace.tokens), trace.rng.getrandbits(31)
                threading.Thread(target=self._ask, args=job, daemon=True).start()
            turns: dict[Trace, list[int]] = {}
            while not turns or not self._ended.empty():
                with contextlib.suppress(queue.Empty):
                    trace, turn = self._ended.get(timeout=WAKE_SECONDS)
                    turns[trace] = self._record(trace, turn)
            return turns

    def abandon(self) -> None:
        """From another thread. The one that waits for turns gets an error, now or when it next does."""
        self._ended.put((Trace(), CancelledError()))

    def _ask(self, trace: Trace, prompt: Any, seed: int) -> None:
        server = self._server
        try:
            turn = server.prompts.send(server.post, server.name, prompt, self._sampling | {"seed": seed})
            self._ended.put((trace, turn))
        except Exception as error:  # raised on the caller's thread
            self._ended.put((trace, error))
        finally:
            self._slots.release()

    def _record(self, trace: Trace, turn: Turn | Exception) -> list[int]:
        if isinstance(turn, Exception):
            raise turn
        ids, logprobs = turn
        if banned := self._banned.intersection(ids):
            raise InputError(f"vLLM sampled the banned token {min(banned)}; its model's numbers may have overflowed")
        trace.add_targets(ids)
        trace.logprobs += logprobs
        trace.entropies += [-logprob for logprob in logprobs]  # whose mean estimates the entropy
        return ids
