"""Guesses how a turn goes on, from earlier turns and from the prompt, so that one pass can verify several tokens."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from cachetools import LRUCache

from vsrl.models.tokens import Token

LONGEST_DRAFT = 16
CONTEXT_LENGTHS = (0, 1, 2, 3, 5, 8, 12, 20, 32, 48)
CONTEXTS_KEPT = 2**16
CASES_KEPT = 12  # for each context. Older ones are of a policy that has changed since
PROMPT_TOKENS = 1024  # that a turn may copy from
GRADES, OUTCOMES_KEPT = 20, 64
ANY_DIGIT = -1


class Copy(NamedTuple):
    """The token that follows `cue` in the prompt. With no cue, the one that follows the turn's own last tokens."""

    cue: int | None = None


class Guess(NamedTuple):
    token: int
    sureness: float


Rule = int | Copy  # a way to tell the next token: by its id, or by where it is found


class Prompt:
    """The text before a turn, ready to be copied from. Of tokens that recur, the last counts."""

    def __init__(self, tokens: list[Token]) -> None:
        self.text = text = [token for token in tokens[-PROMPT_TOKENS:] if isinstance(token, int)]
        self._after = dict(pairwise(text))
        self._after_pair = dict(zip(pairwise(text), text[2:], strict=False))
        self._before = dict(zip(text[1:], text, strict=False))

    def follow(self, rule: Rule, turn: list[int]) -> int | None:
        if isinstance(rule, int):
            return rule
        if rule.cue is not None:
            return self._after.get(rule.cue)
        before_last, last = [-1, -1, *turn][-2:]
        return self._after_pair.get((before_last, last), self._after.get(last))

    def rules_for(self, token: int, turn: list[int]) -> list[Rule]:
        rules: list[Rule] = [token, Copy(), Copy(self._before.get(token))]
        return [rule for rule in dict.fromkeys(rules) if self.follow(rule, turn) == token]


class Drafter:
    """An n-gram model of the rules that held after each context. It changes the speed, and never a sample."""

    def __init__(self, decode: Callable[[int], str], end_of_turn: int) -> None:
        self._decode = decode
        self._end_of_turn = end_of_turn
        self._shapes: dict[int, int] = {}
        self._cases: LRUCache[tuple[int, ...], deque[list[Rule]]] = LRUCache(CONTEXTS_KEPT)
        # Whether guesses of each grade of sureness were right. A few cases make the counts too sure of free text.
        self._outcomes: defaultdict[int, deque[bool]] = defaultdict(lambda: deque(maxlen=OUTCOMES_KEPT))

    def forget(self) -> None:
        self._cases.clear()
        self._outcomes.clear()

    def learn(self, prompt: Prompt, turn: list[int]) -> None:
        for index, token in enumerate(turn):
            if guess := self._guess(prompt, turn[:index]):
                self._outcomes[int(guess.sureness * GRADES)].append(guess.token == token)
        for index, token in enumerate(turn):
            rules = prompt.rules_for(token, turn[:index])
            for context in self._contexts(prompt, turn[:index]):
                self._cases.setdefault(context, deque(maxlen=CASES_KEPT)).append(rules)

    def draft(self, prompt: Prompt, turn: list[int], room: int, least_chance: float) -> list[int]:
        """The likeliest next tokens, for as long as all of them are right with that chance."""
        draft: list[int] = []
        chance = 1.0
        while len(draft) < min(room, LONGEST_DRAFT) and (guess := self._guess(prompt, turn + draft)):
            outcomes = self._outcomes[int(guess.sureness * GRADES)]
            chance *= (sum(outcomes) + guess.sureness) / (len(outcomes) + 1)
            if chance < least_chance or guess.token == self._end_of_turn:
                break
            draft.append(guess.token)
        return draft

    def _guess(self, prompt: Prompt, turn: list[int]) -> Guess | None:
        chances = self._chances(prompt, turn)
        return Guess(*max(chances.items(), key=lambda pair: pair[1])) if chances else None

    def _chances(self, prompt: Prompt, turn: list[int]) -> dict[int, float]:
        """Of each token, by its best rule. What a shorter context says counts as one more case of the longer."""
        of_rules: defaultdict[Rule, float] = defaultdict(float)
        for context in self._contexts(prompt, turn):
            if not (cases := self._cases.get(context)):
                break
            for rules in cases:
                for rule in rules:
                    of_rules[rule] += 1
            for rule in of_rules:
                of_rules[rule] /= len(cases) + 1
        chances: dict[int, float] = {}
        for rule, chance in of_rules.items():
            if (token := prompt.follow(rule, turn)) is not None:
                chances[token] = max(chance, chances.get(token, 0))
        return chances

    def _contexts(self, prompt: Prompt, turn: list[int]) -> Iterator[tuple[int, ...]]:
        """From short to long. All digits are alike in them, so that `seek(3)` tells how `seek(7` ends."""
        longest = CONTEXT_LENGTHS[-1]
        shapes = tuple(map(self._shape, reversed((prompt.text[-longest:] + turn)[-longest:])))
        return (shapes[:length] for length in CONTEXT_LENGTHS if length <= len(shapes))

    def _shape(self, token: int) -> int:
        if token not in self._shapes:
            self._shapes[token] = ANY_DIGIT if self._decode(token).isdigit() else token
        return self._shapes[token]
