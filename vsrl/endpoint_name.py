"""`NAME@URL` names a model on an OpenAI-compatible server."""

import re

from vsrl.errors import InputError

_NAME_AT_URL = re.compile(r"(.*?)@(https?://.*)")


def split_endpoint(name: str) -> tuple[str, str] | None:
    """The model and the server's address, or None for a local model."""
    if "://" not in name:
        return None
    match = _NAME_AT_URL.fullmatch(name)
    if not match or not match[1]:
        raise InputError("name a model on a server as NAME@URL, such as my-model@http://localhost:8000/v1")
    if re.search("[@?]", match[2]):  # the name is written to reports and episodes
        raise InputError("a server's address cannot hold a password or a query; put the key in OPENAI_API_KEY")
    return match[1], match[2]
