"""Chat with a model on an OpenAI-compatible server."""

import base64
import io
import json
import os
import re
import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl

import openai
from openai.types.chat import ChatCompletion, ChatCompletionMessage
from PIL import Image
from pydantic import Field

from vsrl.engines.keys import KeySettings, is_openai, is_this_machine, key_advice, key_for
from vsrl.engines.rate_limits import RETRIES, Patience
from vsrl.protocols.replies import without_thoughts
from vsrl.support import InputError, RequestError, split_endpoint, validate
from vsrl.support.threads import side_by_side
from vsrl.video import Pixels
from vsrl.video.pairs import Pair, video_url

TIMEOUT_SECONDS = 300
MAX_ERROR_CHARACTERS = 300
REFUSALS_TO_STOP = 3

_ABOUT_ONE_PROMPT = re.compile(r"context|too (?:long|many)|content.(?:filter|policy|management)", re.IGNORECASE)
_OUT_OF_CONTEXT = re.compile(r"context.(?:length|size|window)|(?:prompt|input) is too long", re.IGNORECASE)


class ContextFull(RequestError):
    """The conversation does not fit in the model's context."""


class ServerSettings(KeySettings):
    """Those entries after the `#` that are not sent as they are."""

    reasoning_tokens: int | None = Field(None, ge=0)
    limit_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    frames_in: Literal["tool", "user"] | None = None


class Reply(NamedTuple):
    message: ChatCompletionMessage
    tokens: int | None  # of the whole conversation, if the server counts them
    is_cut_off: bool


class Endpoint:
    """NAME@URL, and then perhaps fields of the request to set or to drop: `#reasoning_effort=low&temperature=null`."""

    def __init__(self, name: str, concurrency: int) -> None:
        self.name = name
        self._model, address = split_endpoint(name) or ("", "")
        url, _, fields = address.partition("#")
        self._fields = {field: _value(text) for field, text in parse_qsl(fields, keep_blank_values=True)}
        own = {field: self._fields.pop(field) for field in ServerSettings.model_fields if field in self._fields}
        self.settings = validate(ServerSettings, own, name)
        self._client = client_of(url, self.settings).with_options(max_retries=0)
        self._key_advice = key_advice(url, self.settings)
        self._patience = Patience(name)
        self._concurrency = concurrency
        self._slots = threading.Semaphore(concurrency)
        self._has_answered = False
        self._refusals: Counter[str] = Counter()

    def complete(self, messages: list[Any], max_tokens: int, reasoning_tokens: int = 0, **fields: Any) -> Reply:
        """An empty reply fails, unless it was cut off. `reasoning_tokens` adds to the limit, unless the user says."""
        budget = reasoning_tokens if self.settings.reasoning_tokens is None else self.settings.reasoning_tokens
        fields = {**fields, self.settings.limit_field: max_tokens + budget, **self._fields}
        body = {field: value for field, value in fields.items() if value is not None}
        try:
            with self._slots:
                create = self._client.chat.completions.create
                response = self._patience.call(lambda: create(model=self._model, messages=messages, extra_body=body))
        except (openai.AuthenticationError, openai.PermissionDeniedError, openai.NotFoundError) as error:
            # Every later request would fail too. The cause is dropped, because a server may quote the key.
            raise InputError(f"{self._explain(error)}; check the name, the address and {self._key_advice}") from None
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            raise self._refusal(error, body) from None
        except (openai.APIError, ValueError) as error:
            raise RequestError(self._explain(error)) from None
        if not (isinstance(response, ChatCompletion) and response.choices and response.choices[0].message):
            raise RequestError(self._explain("the response holds no reply"))
        self._has_answered = True
        choice = response.choices[0]
        tokens = response.usage.total_tokens if response.usage else None
        reply = Reply(choice.message, tokens, choice.finish_reason == "length")
        if not ((choice.message.content or "").strip() or choice.message.tool_calls or reply.is_cut_off):
            raise RequestError(self._explain(f"the reply is empty ({choice.message.refusal or choice.finish_reason})"))
        return reply

    def cut_off(self) -> RequestError:
        advice = "raise max_turn_tokens, or give a model that thinks more room with NAME@URL#reasoning_tokens=8000"
        return RequestError(self._explain(f"the reply was cut off by the limit on tokens; {advice}"))

    def reply(self, prompts: Sequence[Sequence[str | Pixels]], max_tokens: int) -> list[str]:
        """For an observer or a judge. A description that is cut short is still one, but a thought is not."""

        def ask(parts: Sequence[str | Pixels]) -> str:
            message = self.complete([{"role": "user", "content": content(parts)}], max_tokens, temperature=0).message
            if not (text := without_thoughts(message.content or "")):
                raise self.cut_off()
            return text

        return side_by_side(ask, prompts, self._concurrency)

    def log_odds_of_yes(self, prompts: Sequence[Sequence[str | Pixels]], max_tokens: int) -> list[float]:
        """Not every server gives likelihoods, so each yes counts as 1 and anything else as -1."""
        replies = self.reply(prompts, max_tokens)
        return [1.0 if re.match(r"\W*yes\b", reply, re.IGNORECASE) else -1.0 for reply in replies]

    def _refusal(self, error: Exception, body: dict[str, Any]) -> InputError:
        """One that is about a field, or that comes again and again before any reply, will meet every request."""
        cause = self._explain(error)
        if _ABOUT_ONE_PROMPT.search(str(error)):
            return (ContextFull if _OUT_OF_CONTEXT.search(str(error)) else RequestError)(cause)
        if field := next((field for field in body if re.search(rf"\b{field.removesuffix('s')}", str(error))), None):
            return InputError(f"{cause}; mend the server, or drop the field with NAME@URL#{field}=null")
        self._refusals[cause] += 1
        is_certain = not self._has_answered and self._refusals[cause] >= REFUSALS_TO_STOP
        return InputError(f"{cause}; every request has met this") if is_certain else RequestError(cause)

    def _explain(self, cause: object) -> str:
        return f"{self.name}: {in_one_line(cause, self._client)}"


def client_of(url: str, settings: KeySettings, key: str | None = None) -> openai.OpenAI:
    key = key or key_for(url, settings) or "no-key"  # the client insists on one
    headers: dict[str, Any] = {}
    if not is_openai(url):  # the client would add what the OPENAI_ variables say of the user's account
        custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
        names = [name for name in custom if name and name.lower() != "authorization"]
        headers = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.Omit())
        headers["Authorization"] = f"Bearer {key}"
    # A proxy would carry a request for this machine, with its key, to another.
    direct = openai.DefaultHttpxClient(trust_env=False) if url.startswith("http:") and is_this_machine(url) else None
    return openai.OpenAI(
        api_key=key,
        base_url=url,
        max_retries=RETRIES,
        timeout=TIMEOUT_SECONDS,
        default_headers=headers,
        http_client=direct,
    )


def reasoning_in(message: ChatCompletionMessage) -> str:
    """The thought that a server has taken out of the text. Newer ones call it `reasoning`."""
    fields = (getattr(message, name, None) for name in ("reasoning_content", "reasoning"))
    return next((field for field in fields if field and isinstance(field, str)), "")


def in_one_line(cause: object, client: openai.OpenAI) -> str:
    return " ".join(str(cause).replace(client.api_key, "[key]").split())[:MAX_ERROR_CHARACTERS]


def content(parts: Sequence[str | Pixels | Pair]) -> str | list[dict[str, Any]]:
    """Plain text if there is no picture, since servers of text-only models may take nothing else."""
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return [{"type": "text", "text": part} if isinstance(part, str) else _media(part) for part in parts]


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _media(part: Pixels | Pair) -> dict[str, Any]:
    if isinstance(part, Pair):
        return {"type": "video_url", "video_url": {"url": video_url(part)}}
    return {"type": "image_url", "image_url": {"url": data_url(Image.fromarray(part))}}


def data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)  # lossless, so a server sees what a local model would
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
