"""Settings of the process that matter on a CPU."""

import ctypes
import mmap
import os
import platform

import psutil
import torch

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_MAX = 1, -1, -4


def keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, so every step would fault its activations in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MXFAST, 0)  # small free blocks that are never merged would cut the heap to pieces
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        _ask_for_huge_pages(libc)


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """Grow the heap ahead of need, and mark it. That takes addresses, and no memory until they are used."""
    libc.malloc.restype = ctypes.c_void_p
    size = psutil.virtual_memory().total // 2
    if block := libc.malloc(ctypes.c_size_t(size)):
        libc.madvise(ctypes.c_void_p(block - block % mmap.PAGESIZE), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))


def use_all_cores(threads: int | None = None) -> None:
    """`accelerate launch` sets OMP_NUM_THREADS to 1 where the user has not set it, which idles all cores but one."""
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ
    if threads is None and launched and os.environ.get("OMP_NUM_THREADS") == "1":
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cores = min(allowed, psutil.cpu_count(logical=False) or allowed)
        threads = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    if threads is not None:
        torch.set_num_threads(threads)
