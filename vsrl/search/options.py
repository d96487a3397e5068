"""Every number that shapes the search. docs/method.md gives the method, and the reasons for the defaults."""

from pydantic import Field

from vsrl.rewards.cost import PRICE
from vsrl.support import Settings


class SearchOptions(Settings):
    rounds: int = Field(1, ge=1, le=10)
    """Times to search and imitate. Each round has twice the questions of the one before, and the last has all."""
    questions: int | None = Field(None, ge=1)
    """Search only so many questions. The others get the plan that is expected to do best."""
    looks: int = Field(4, ge=1)
    """Readings after which a question starts no other path."""
    calls: int = Field(96, ge=1)
    """Calls that are tried for a question, at most."""
    discount: float = Field(1 - PRICE, gt=0, le=1)
    """Multiplies a path's evidence for each of its calls. By default, a call has the price that GRPO gives it."""
    enough: float = Field(0.6, gt=0, le=1)
    """The evidence at which a path stops going through a list."""
    rivals: int = Field(8, ge=1)
    """Similar questions whose answers give the chance rate."""
    temperature: float = Field(0.3, gt=0)
    """Of the reader's belief. A small reader ranks the answers far better than its probabilities say."""
    deviation: float = Field(0.4, ge=0)
    """The standard deviation that is assumed of a value, which scales the upper bounds."""
    confidence: float = Field(2, ge=0)
    """Standard errors by which a plan must beat chance. One with a low prior needs more."""
    wording: float = Field(1, ge=0)
    """How far a plan's value may depend on a question's words, in units of `deviation`."""
    thoughts: bool = False
    """After each look, have the policy name what it saw. It needs that to tell a thing from its look-alikes."""
    proposals: str | None = None
    """Your own function from a question, the last result and the usual calls to those to try, as file.py:function."""


GUESS = 0.5  # the prior of an argument that is not simply copied, and of one more call
# The factor by which a plan's upper bound must beat the best plan to be read, and its value its own start to be
# followed. A second look at the same thing adds about a quarter, which its prior halves, by giving a noisy
# reader another try.
MARGIN = 1.25
# Times the standard errors that confirm a plan. A question whose best plan has so many is not searched, so a better
# plan must have been confirmed by then.
CLEAR = 3
NEAR_SECONDS = 3  # before and after a stated time

# A small model needs about so many demonstrations to learn its calls, so those of a smaller table are repeated.
ENOUGH_QUESTIONS, MOST_EPOCHS = 480, 4
LAST_EPOCHS = 2  # at least. With one, the calls are learnt, but the answers to real pictures are not yet
LEAST_QUESTIONS = 48  # of a round, since fewer could confirm few plans

# Limits of size, so that no large table, long text or long signature holds the search up.
MOST_NUMBERS = 5  # that are taken from a text
MOST_WORDS = 100  # that are taken from a question, and that describe the wordings of a table
LONGEST_PHRASE = 3  # in words
MOST_PROPOSALS = 128  # for a tool
DEEPEST_TYPE = 4  # of a parameter
MOST_COMPARED = 2048  # questions, among which the similar ones are sought
MOST_NAMES = 64  # that a thought is chosen from
