"""The GPU that a run is sized for: this machine's, or one that the user names."""

import os
import re
from typing import NamedTuple

import torch

from lost_update_env.errors import BadInput

GIB = 2**30
CONTEXT = GIB
"""A guess at CUDA's own memory in the trainer, and again at vLLM's graphs and buffers."""
AUTO, NONE = "auto", "none"
SOLD_AS = {
    **{"T4": 16, "L4": 24, "A10": 24, "RTX3090": 24, "RTX4090": 24, "RTX5090": 32, "A100-40": 40, "L40S": 48},
    **{"A100-80": 80, "H100": 80, "H200": 141, "B200": 180},
}
"""In GB."""
USABLE = 0.91 * GIB
"""Of each GB. It errs on the low side, since cards with error correction keep some memory back."""
FILL = 0.97


class Card(NamedTuple):
    name: str
    memory: float
    """In bytes."""
    bfloat16: bool = True
    taken: float = 0
    """By other programs, such as a desktop."""

    @property
    def room(self) -> float:
        """What a run may plan to take."""
        return FILL * self.memory - self.taken

    def __str__(self) -> str:
        taken = f", {self.taken / GIB:.1f} of them in use" if self.taken else ""
        return f"{self.name} ({self.memory / GIB:.1f} GiB{taken})"


def named_card(name: str) -> Card:
    """By its name, or as a number of GB."""
    plain = re.sub(r"[\s_]|GB$", "", name.upper())
    if plain in SOLD_AS:
        return Card(plain, SOLD_AS[plain] * USABLE, bfloat16=plain != "T4")
    if re.fullmatch(r"[1-9]\d{0,3}(\.\d+)?", plain):
        return Card(f"a card of {plain} GB", float(plain) * USABLE)
    raise BadInput(f"unknown card {name!r}: give its memory in GB, {NONE}, or one of {', '.join(SOLD_AS)}")


def own_card() -> Card | None:
    """The smallest that is visible, so that all processes choose alike. A lone one also looks at what is free."""
    found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    smallest = min(found, key=lambda each: each.total_memory, default=None)
    if smallest is None:
        return None
    free, total = torch.cuda.mem_get_info(0) if os.environ.get("WORLD_SIZE", "1") == "1" else (0, 0)
    return Card(smallest.name, smallest.total_memory, smallest.major >= 8, max(0, total - free - CONTEXT))


def check_free(device: torch.device, needed: float) -> None:
    """Several processes count on whole cards, and vLLM would find out only after the warm start."""
    free, total = torch.cuda.mem_get_info(device)
    if free + CONTEXT < needed:  # this process has its context already
        raise BadInput(
            f"this run needs about {needed / GIB:.1f} GiB, and only {free / GIB:.1f} of the GPU's {total / GIB:.1f} "
            "are free: end the other programs on it, or lower --vllm_gpu_memory_utilization"
        )
