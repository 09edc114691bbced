"""The one exception type for users' mistakes, and one for a model that fails."""

from collections.abc import Collection
from difflib import get_close_matches


class UserError(Exception):
    """Something that the user can put right. Its message names the cause, and is shown without a traceback."""


class DivergedError(Exception):
    """A loss or an output is no longer finite."""


def suggestion(wrong: str, choices: Collection[str]) -> str:
    """A sentence that offers the closest of `choices`, and lists them all."""
    close = get_close_matches(wrong, choices, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(choices)}."
