"""vLLM asks for its key only on some paths. Those that put it to sleep or replace its weights are not among them."""

import os
import secrets
from typing import Any


class RequireKey:
    """ASGI middleware."""

    def __init__(self, app: Any) -> None:
        self._app, self._wanted = app, f"Bearer {os.environ['VLLM_API_KEY']}".encode()

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        if is_open or secrets.compare_digest(dict(scope["headers"]).get(b"authorization", b""), self._wanted):
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
