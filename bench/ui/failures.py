"""What a page says when an action fails."""

import re
import sqlite3
import traceback

from bench.errors import UserError

_SENTENCE = re.compile(r"(?<=[.?])(?=\s)")
_COMMAND_LINE = re.compile(r"\s--[a-z]|python -m bench")


def without_flags(message: str) -> str:
    """Leave out the sentences that advise a flag or a command, for which a page has its own controls."""
    return "".join(x for x in _SENTENCE.split(message) if not _COMMAND_LINE.search(x)).strip() or message


def explain(error: Exception) -> str:
    if isinstance(error, UserError | OSError | sqlite3.OperationalError):
        return without_flags(str(error))
    traceback.print_exception(error)
    return f"LeafBench failed unexpectedly ({type(error).__name__}). The terminal that started it has the details."
