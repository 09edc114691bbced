"""What a row says of a model that failed."""

import torch


def describe_failure(error: Exception) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "ran out of memory"
    return str(error).strip().partition("\n")[0] or type(error).__name__
