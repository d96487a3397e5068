"""Which of a detector's labels a description is about: "man in an orange hat" is a person, and no fruit."""

import re
from collections.abc import Collection
from typing import NamedTuple

COLOURS = ["black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"]
_OPPOSITES = {"man": "woman", "guy": "woman", "woman": "man", "lady": "man", "adult": "child"}
_OPPOSITES |= {"boy": "man", "girl": "woman", "child": "adult", "kid": "adult", "baby": "adult"}
_PEOPLE = [*_OPPOSITES, "human", "pedestrian", "someone", "somebody", "anyone", "player", "walker", "worker"]
_RESPELT = {"people": "person", "men": "man", "women": "woman", "children": "child", "gray": "grey"}
_OTHER_NAMES = {
    **dict.fromkeys(_PEOPLE, ("person",)),
    **dict.fromkeys(["yacht", "ship", "sailboat"], ("boat",)),
    **dict.fromkeys(["van", "automobile", "taxi"], ("car", "truck")),
    "vehicle": ("car", "truck", "bus", "motorcycle", "bicycle"),
    "animal": ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"),
    "bag": ("backpack", "handbag", "suitcase"),
    "bike": ("bicycle", "motorcycle"),
    "ball": ("sports ball",),
    "lorry": ("truck",),
    "motorbike": ("motorcycle",),
    "phone": ("cell phone",),
    "plane": ("airplane",),
    "plant": ("potted plant",),
    "sofa": ("couch",),
    "table": ("dining table",),
    "television": ("tv",),
}
_OPENERS = re.compile(r"^(?:(?:how many|number of|all of|an?|the|all|any|every|each) )+")
_LINK = re.compile(r"in|on|at|by|with|without|near|behind|beside|next|under|to|from|of|that|who|which|is|are|and|or")
_ANYTHING = {"", "object", "objects", "thing", "things", "everything", "anything", "all"}
_SIDE = re.compile(r"\b(?:(?:on|at|to|in) the )?(?:(left|right)|(top|upper|bottom|lower))\b(?: side)?")


class Query(NamedTuple):
    labels: frozenset[str]  # empty if it names nothing that the detector knows
    description: str  # all the words, without those of `sides`
    rivals: list[str]  # that the description must beat; none if the label says it all
    sides: tuple[str, ...]


def asks_for_anything(text: str) -> bool:
    return _plain(text) in _ANYTHING


def parse_query(text: str, known: Collection[str]) -> Query:
    text = _plain(text)
    sides = tuple(side[1] or side[2] for side in _SIDE.finditer(text))
    words = [_RESPELT.get(word, word) for word in _SIDE.sub("", text).split()]
    head = words[: next((at for at, word in enumerate(words) if _LINK.fullmatch(word)), len(words))]
    names = {label.lower(): (label,) for label in known}
    # The name ends its phrase, so "bus stop" is no bus, or a participle follows it, as in "man walking".
    for end in range(1, len(head) + 1):
        if end == len(head) or head[end].endswith(("ing", "ed")):
            for start in range(max(end - 3, 0), end):
                for name in _singulars(" ".join(head[start:end])):
                    if labels := frozenset(names.get(name) or _OTHER_NAMES.get(name, ())) & set(known):
                        before, after = words[:start], words[end:]
                        return Query(labels, " ".join([*before, name, *after]), _rivals(before, name, after), sides)
    return Query(frozenset(), " ".join(words), [], sides)


def _rivals(before: list[str], name: str, after: list[str]) -> list[str]:
    """An embedder's similarities have no fixed scale, so only a comparison with other words means anything."""
    rivals = [[*before, _OPPOSITES[name], *after]] if name in _OPPOSITES else []
    words = [*before, name, *after]
    if coloured := [at for at, word in enumerate(words) if word in COLOURS and at != len(before)]:
        at = coloured[0]
        rivals += [[*words[:at], other, *words[at + 1 :]] for other in COLOURS if other != words[at]]
    elif before or after:
        rivals.append([name])
    return [" ".join(rival) for rival in rivals]


def _plain(text: str) -> str:
    return _OPENERS.sub("", " ".join(re.findall(r"[^\W_]+", text.lower())))


def _singulars(noun: str) -> list[str]:
    endings = [("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ves", "fe")]
    return [noun.removesuffix(plural) + singular for plural, singular in endings if noun.endswith(plural)]
