"""Chat with a model on an OpenAI-compatible server."""

import base64
import io
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai
from openai.types.chat import ChatCompletion, ChatCompletionMessage
from PIL import Image

from vsrl.support import InputError, RequestError, split_endpoint
from vsrl.video import Pixels

RETRIES = 3
TIMEOUT_SECONDS = 300
MAX_ERROR_CHARACTERS = 300


class Endpoint:
    def __init__(self, name: str, concurrency: int) -> None:
        self.name = name
        self._model, url = split_endpoint(name) or ("", "")
        self._key = os.environ.get("OPENAI_API_KEY", "").strip() or "no-key"  # the client insists on one
        self._client = openai.OpenAI(api_key=self._key, base_url=url, max_retries=RETRIES, timeout=TIMEOUT_SECONDS)
        self._concurrency = concurrency
        self._slots = threading.Semaphore(concurrency)

    def complete(self, messages: list[Any], **options: Any) -> tuple[ChatCompletionMessage, int | None]:
        """The reply and, if the server counts them, the tokens of the whole conversation."""
        try:
            with self._slots:
                response = self._client.chat.completions.create(model=self._model, messages=messages, **options)
        except (openai.AuthenticationError, openai.PermissionDeniedError, openai.NotFoundError) as error:
            # Every later request would fail too. The cause is dropped, because a server may quote the key.
            raise InputError(f"{self._explain(error)}; check the name, the address and OPENAI_API_KEY") from None
        except (openai.APIError, ValueError) as error:
            raise RequestError(self._explain(error)) from None
        if not (isinstance(response, ChatCompletion) and response.choices and response.choices[0].message):
            raise RequestError(self._explain("the response holds no reply"))
        return response.choices[0].message, response.usage.total_tokens if response.usage else None

    def reply(self, prompts: Sequence[Sequence[str | Pixels]], max_tokens: int) -> list[str]:
        def ask(parts: Sequence[str | Pixels]) -> str:
            message, _ = self.complete(
                [{"role": "user", "content": content(parts)}], temperature=0, max_completion_tokens=max_tokens
            )
            if not message.content:
                raise RequestError(self._explain("the reply is empty; a model that thinks needs more observer_tokens"))
            return message.content.strip()

        with ThreadPoolExecutor(self._concurrency) as pool:
            return list(pool.map(ask, prompts))

    def _explain(self, cause: object) -> str:
        return f"{self.name}: {' '.join(str(cause).replace(self._key, '[key]').split())[:MAX_ERROR_CHARACTERS]}"


def content(parts: Sequence[str | Pixels]) -> str | list[dict[str, Any]]:
    """Plain text if there is no picture, since servers of text-only models may take nothing else."""
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return [{"type": "text", "text": part} if isinstance(part, str) else _image(part) for part in parts]


def _image(pixels: Pixels) -> dict[str, Any]:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)  # lossless, so a server sees what a local model would
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
