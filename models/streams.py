"""Independent parts of a training step, on separate CUDA streams.

At a batch of a few images, one network's kernels leave much of a GPU idle. Each backward pass runs on the stream of
its forward pass, so those overlap too.
"""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor


def concurrently[T](calls: Sequence[partial[T]], device: torch.device) -> list[T]:
    """Make the calls in order, each on its own stream if the device has any. None may write what another reads."""
    if device.type != "cuda" or torch.compiler.is_compiling():
        return [call() for call in calls]
    main, results = torch.cuda.current_stream(device), []
    streams = [_side_stream(main, number) if number else main for number in range(len(calls))]
    for stream in streams[1:]:
        stream.wait_stream(main)
    for call, stream in zip(calls, streams, strict=True):
        for tensor in (x for x in call.args if isinstance(x, Tensor)):
            tensor.record_stream(stream)  # or its memory could be reused while that stream still reads it
        with torch.cuda.stream(stream):
            results.append(call())
        torch.clear_autocast_cache()  # another stream must not read these copies of the weights before they are made
    for stream in streams[1:]:
        main.wait_stream(stream)
    return results


@cache
def _side_stream(main: torch.cuda.Stream, number: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(main.device)
