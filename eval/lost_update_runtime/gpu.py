"""Telling a machine with no GPU from one whose GPU torch cannot use."""

import os
import shutil
import subprocess

import torch

LEAST_DRIVER = {12: 525, 13: 580}
"""By major version of CUDA, from NVIDIA's release notes."""


def unusable_gpu() -> str | None:
    """Why torch cannot use the GPU that NVIDIA's driver shows. None if it can, or there is none, or it is hidden."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.cuda.is_available() or hidden or not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if "mismatch" in answer.stdout:
        return "NVIDIA's driver and its libraries differ in version, as they do between an upgrade and a reboot"
    if answer.returncode or not answer.stdout.strip():
        return None
    driver, cuda = answer.stdout.split()[0], torch.version.cuda
    if cuda is None:
        return f"this machine has a GPU, but torch {torch.__version__} was built without CUDA"
    least = LEAST_DRIVER.get(int(cuda.split(".")[0]), 0)
    if int(driver.split(".")[0]) < least:
        return f"the NVIDIA driver is {driver}, and torch is built for CUDA {cuda}, which needs {least} or later"
    return f"this machine has a GPU with driver {driver}, but torch cannot start CUDA {cuda} on it"
