"""Which GPUs a sweep may use, and which of them nobody is using."""

import os
import shutil
import subprocess

from lost_update_env.errors import BadInput

IDLE_MIB = 1024
"""A GPU with less than this in use is free. A display takes a few hundred."""


def gpu_is_free() -> dict[str, bool]:
    """By nvidia-smi's index, for those that CUDA_VISIBLE_DEVICES allows. Empty on a machine with no GPU."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed in ("", "-1") or not shutil.which("nvidia-smi"):
        return {}
    command = ["nvidia-smi", "--query-gpu=index,uuid,memory.used", "--format=csv,noheader,nounits"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BadInput(f"nvidia-smi failed: {done.stdout}{done.stderr}Set CUDA_VISIBLE_DEVICES=-1 to use the CPU.")
    wanted = [name.strip() for name in allowed.split(",")] if allowed else None
    found = {}
    for line in done.stdout.splitlines():
        index, uuid, used = line.split(", ")
        if wanted is None or index in wanted or uuid in wanted:
            found[index] = not used.isdigit() or int(used) < IDLE_MIB  # some cards answer [N/A]
    if not found:
        raise BadInput(f"nvidia-smi lists no GPU that CUDA_VISIBLE_DEVICES={allowed} names")
    return found


def only(gpu: str) -> dict[str, str]:
    """The variables that give a process this GPU. CUDA would otherwise number them in an order of its own."""
    return {"CUDA_VISIBLE_DEVICES": gpu, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
