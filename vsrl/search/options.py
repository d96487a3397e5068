"""The options of the search."""

from pydantic import Field

from vsrl.support import Settings


class SearchOptions(Settings):
    rounds: int = Field(3, ge=1, le=10)
    """Times to search and imitate. Each round has twice the questions of the one before, and the last has all."""
    questions: int | None = Field(None, ge=1)
    """Search only so many questions. The others get the best confirmed plan that they can follow."""
    looks: int = Field(12, ge=1)
    """Frames that the reader reads for a question, at first. As plans become known, this falls to a quarter."""
    calls: int = Field(96, ge=1)
    """Calls that are made for a question, at most, beside those of plans that are known to work."""
    enough: float = Field(0.6, gt=0, le=1)
    """A result shows the answer if it takes this share off the reader's surprise at it."""
    luck: float = Field(0.15, ge=0, lt=1)
    """A plan is given up once the reader surely gains enough from it for fewer questions than this share."""
    discount: float = Field(0.92, gt=0, le=1)
    """Multiplies a path's value for each of its calls and each of its frames."""
    thoughts: bool = False
    """After each look, have the policy name what it saw. It needs that to tell a thing from its look-alikes."""
    proposals: str | None = None
    """Your own function from a question, the last result and the usual calls to those to try, as file.py:function."""
