"""The confidence that an answer may state."""

import re

OFFER = 'You may end an answer with how sure you are, as in "Confidence: 0.8".'
LOOK_AGAIN = "You are not sure enough. Take another look, and then answer."

_STATED = re.compile(
    r"[(\[<*]{0,3}\bconfidence\*{0,2}(?: ?[:=>]| is| of|)\*{0,2} ?(\d{1,3}(?:\.\d+)?|\.\d+)( ?%)?"
    r"(?:</confidence>|[)\]*]{0,3})\.?[ \t]*$",
    re.IGNORECASE | re.MULTILINE,
)


def split_confidence(text: str) -> tuple[str, float | None]:
    """The text without the confidence that ends one of its lines, and that confidence from 0 to 1."""
    stated = _STATED.search(text)
    if not stated:
        return text, None
    number = float(stated[1])
    share = number / 100 if stated[2] or number > 1 else number
    return (text[: stated.start()].rstrip(" \n,;") + text[stated.end() :]).strip(), min(share, 1)
