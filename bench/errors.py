"""The one exception type for users' mistakes, and one for a model that fails."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

LISTED = 10  # items named in one message


class UserError(Exception):
    """Something that the user can put right. Its message names the cause, and is shown without a traceback."""


class DivergedError(Exception):
    """A loss or an output is no longer finite."""


def suggestion(wrong: str, choices: Collection[str]) -> str:
    """Offer the closest of `choices`, and list them all."""
    close = get_close_matches(wrong, choices, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(choices)}."


def listing(heading: str, items: Sequence[str]) -> str:
    """Put the first few items under the heading, and count the rest."""
    more = [f"and {len(items) - LISTED} more"] if len(items) > LISTED else []
    return "\n  ".join([heading, *items[:LISTED], *more])
