"""A key goes only to the service that it is for, and not across a network in the clear."""

import ipaddress
import os
from urllib.parse import urlsplit

from vsrl.support import InputError, Settings

OPENAI_HOST = "api.openai.com"


class KeySettings(Settings):
    """Entries after the `#` of an address."""

    key_variable: str | None = None
    key_over_http: bool = False


def key_for(url: str, settings: KeySettings) -> str | None:
    variable = _variable(url, settings)
    key = os.environ.get(variable, "").strip() if variable else ""
    if settings.key_variable and not key:
        raise InputError(f"{url}: its key_variable names an environment variable that is not set")
    if key and urlsplit(url).scheme != "https" and not (is_this_machine(url) or settings.key_over_http):
        raise InputError(
            f"{url}: the key in {variable} would cross the network unencrypted; use https, "
            "or add key_over_http=true after the # if you trust the network"
        )
    return key or None


def is_openai(url: str) -> bool:
    """Whether the OPENAI_ variables are meant for it. OPENAI_BASE_URL says that they are for another service."""
    address = urlsplit(url)
    if own := os.environ.get("OPENAI_BASE_URL"):
        return (address.scheme, address.netloc) == urlsplit(own)[:2]
    return f".{address.hostname}".endswith(f".{OPENAI_HOST}")


def is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def key_advice(url: str, settings: KeySettings) -> str:
    if variable := _variable(url, settings):
        return f"the key in {variable}"
    return "whether it needs a key, whose variable you name as URL#key_variable=MY_KEY"


def _variable(url: str, settings: KeySettings) -> str | None:
    return settings.key_variable or ("OPENAI_API_KEY" if is_openai(url) else None)
