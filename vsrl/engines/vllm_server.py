"""Samples on a `vllm serve` of the base model, in tokens, so that what is trained on is exactly what was sampled.

vLLM need not be installed here. The server reads each adapter from its folder, so both must see the same disk.
"""

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import openai

from vsrl.engines.base import Engine
from vsrl.engines.endpoint import client_of, data_url, in_one_line
from vsrl.engines.keys import KeySettings, key_advice
from vsrl.engines.vllm import BAN, check_frames_stay_whole, check_same_prompt, pictures_of, record_turn, unexpanded
from vsrl.models import Architecture, Chat, Trace
from vsrl.models.loading import find_file, fingerprint
from vsrl.models.vlm import banned_tokens
from vsrl.support import InputError, validate
from vsrl.support.stopwatch import stopwatch
from vsrl.support.threads import side_by_side

REQUESTS_AT_ONCE = 64


class Server:
    def __init__(self, url: str, architecture: Architecture) -> None:
        check_frames_stay_whole(architecture, "vllm_url")
        self.architecture = architecture
        self.adapter: str | None = None  # its name on the server
        address, _, entries = url.partition("#")
        self._url = address.rstrip("/").removesuffix("/v1")
        settings = validate(KeySettings, dict(parse_qsl(entries)), "vllm_url")
        self._client = client_of(self._url, settings)
        self._key_advice = key_advice(self._url, settings)

    def use_adapter(self, folder: Path, version: str, loads: bool = True) -> None:
        """Each version has a name of its own, since the server's cache of prefixes goes by the name."""
        earlier = self.adapter
        self.adapter = "vsrl-" + hashlib.sha256(ascii((folder.resolve(), version)).encode()).hexdigest()[:16]
        if loads and self.adapter not in self._models():
            request = {"lora_name": self.adapter, "lora_path": str(folder.resolve()), "load_inplace": True}
            self.post("/v1/load_lora_adapter", request, str)
        if loads and earlier not in (None, self.adapter):
            self.post("/v1/unload_lora_adapter", {"lora_name": earlier}, str)

    def check_serves(self, base: str) -> None:
        roots = [each["root"] for each in self._models().values() if not each.get("parent")]
        if not any(_is_same_model(root, base) for root in roots):
            raise InputError(
                f"vllm_url: {self._url} serves {', '.join(roots)}, but the policy's base model is {base}; "
                "start the server with exactly that name"
            )

    def post(self, path: str, body: dict[str, Any], kind: type = object) -> Any:
        return self._request(self._client.post, path, body=body, cast_to=kind)

    def _models(self) -> dict[str, Any]:
        return {each["id"]: each for each in self._request(self._client.get, "/v1/models", cast_to=object)["data"]}

    def _request(self, method: Any, path: str, **options: Any) -> Any:
        try:
            return method(path, **options)
        except openai.AuthenticationError:
            raise InputError(f"vllm_url: {self._url} refuses the request; check {self._key_advice}") from None
        except openai.APIError as error:
            cause = in_one_line(error, self._client)
            raise InputError(f"vllm_url: {self._url}{path}: {cause}; start it as docs/scaling.md says") from None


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
    def __init__(self, server: Server, temperature: float, max_turn_tokens: int, top_k: int | None = None) -> None:
        self._server = server
        self._sampling = {
            "temperature": temperature,
            "top_k": top_k or 0,
            "max_tokens": max_turn_tokens,
            "stop_token_ids": [Chat(server.architecture, "", []).end_of_turn],
            "ignore_eos": True,  # only the end of a turn ends one
            "logit_bias": dict.fromkeys(banned_tokens(server.architecture), BAN),
            "logprobs": 0,  # of the sampled token alone
        }

    def generate(self, traces: list[Trace]) -> list[list[int]]:
        with stopwatch.stage("sampling"):
            return side_by_side(self._add_turn, traces, REQUESTS_AT_ONCE)

    def _add_turn(self, trace: Trace) -> list[int]:
        architecture = self._server.architecture
        request = {
            "model": self._server.adapter,
            "token_ids": unexpanded(architecture, trace),
            "content_parts": [{"type": "image_url", "url": data_url(x)} for x in pictures_of(architecture, trace)],
            "sampling_params": self._sampling | {"seed": trace.rng.getrandbits(31)},
            "return_token_ids": True,
        }
        response = self._server.post("/inference/v1/generate", request)
        check_same_prompt(architecture, trace, response["prompt_token_ids"], "vllm_url")
        [choice] = response["choices"]
        return record_turn(trace, choice["token_ids"], [each["logprob"] for each in choice["logprobs"]["content"]])
