"""Waits out a server's rate limit, which is usually by the minute. The client's own retries last a few seconds."""

import logging
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import TypeVar

import openai

T = TypeVar("T")

USUAL_WAIT_SECONDS = 15  # if the server does not say
MOST_WAIT_SECONDS = 180  # for one request, in all
MOST_WAITS = 20

log = logging.getLogger(__name__)


class Patience:
    """Once a request has waited in vain, the others do not wait until the server has answered again."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._is_spent = self._has_warned = False

    def call(self, request: Callable[[], T]) -> T:
        waits: list[float] = []
        while True:
            try:
                response = request()
            except openai.RateLimitError as error:
                waits.append(_seconds_to_wait(error))
                is_hopeless = error.code == "insufficient_quota" or sum(waits) > MOST_WAIT_SECONDS
                if self._is_spent or is_hopeless or len(waits) > MOST_WAITS:
                    self._is_spent = True
                    raise
                if not self._has_warned:
                    self._has_warned = True
                    log.warning(f"{self._name}: waiting for the server's rate limit")
                sleep(waits[-1])
            else:
                self._is_spent = False
                return response


def _seconds_to_wait(error: openai.RateLimitError) -> float:
    """Retry-After holds seconds or a date."""
    headers = error.response.headers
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
    return USUAL_WAIT_SECONDS
