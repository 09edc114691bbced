"""Settings of the whole process. Only a process that LeafBench owns gets them, never a caller of the library."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Stop glibc from handing every large tensor back to the kernel, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
