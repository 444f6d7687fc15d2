"""Settings of the process that matter on a CPU."""

import ctypes
import os
import platform

import psutil
import torch

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = 1, -1, -3


def keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, so every step would fault its activations in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MXFAST, 0)  # small free blocks that are never merged would cut the heap to pieces
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def use_all_cores(threads: int | None = None) -> None:
    """`accelerate launch` sets OMP_NUM_THREADS to 1 where the user has not set it, which idles all cores but one."""
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ
    if threads is None and launched and os.environ.get("OMP_NUM_THREADS") == "1":
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cores = min(allowed, psutil.cpu_count(logical=False) or allowed)
        threads = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    if threads is not None:
        torch.set_num_threads(threads)
