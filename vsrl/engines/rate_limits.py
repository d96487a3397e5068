"""Tries a request again, and waits out a rate limit. The client's own retries must be off, or their waits add up."""

import logging
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import TypeVar

import openai

T = TypeVar("T")

RETRIES = 3  # after a fault that may pass, other than a rate limit
FIRST_RETRY_SECONDS = 0.5  # and twice as long each time
PASSING_STATUSES = (408, 409, *range(500, 600))
USUAL_WAIT_SECONDS = 15  # for a rate limit, if the server does not say
MOST_WAIT_SECONDS = 180  # for one request, in all
MOST_WAITS = 20

log = logging.getLogger(__name__)


class Patience:
    """Once a request has waited for a rate limit in vain, the others do not until the server has answered again."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._is_spent = self._has_warned = False

    def call(self, request: Callable[[], T]) -> T:
        waits: list[float] = []
        faults = 0
        while True:
            try:
                response = request()
            except openai.RateLimitError as error:
                waits.append(_seconds_asked_for(error) or USUAL_WAIT_SECONDS)
                is_hopeless = error.code == "insufficient_quota" or sum(waits) > MOST_WAIT_SECONDS
                if self._is_spent or is_hopeless or len(waits) > MOST_WAITS:
                    self._is_spent = True
                    raise
                if not self._has_warned:
                    self._has_warned = True
                    log.warning(f"{self._name}: waiting for the server's rate limit")
            except (openai.APIConnectionError, openai.APIStatusError) as error:
                waits.append(_seconds_asked_for(error) or FIRST_RETRY_SECONDS * 2**faults)
                faults += 1
                is_lasting = isinstance(error, openai.APIStatusError) and error.status_code not in PASSING_STATUSES
                if is_lasting or faults > RETRIES or sum(waits) > MOST_WAIT_SECONDS:
                    raise
            else:
                self._is_spent = False
                return response
            sleep(waits[-1])


def _seconds_asked_for(error: openai.APIError) -> float | None:
    """Retry-After holds seconds or a date."""
    headers = error.response.headers if isinstance(error, openai.APIStatusError) else {}
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time(),
    ]
    for read in readings:
        try:
            seconds = read()
        except (KeyError, ValueError):
            continue
        if seconds > 0:
            return seconds
    return None
