"""forced_advantages.py on an engine that takes new weights, as on a GPU. The CPU build packs its own and drops them."""

import runpy
from pathlib import Path

import torch
from vllm.model_executor.layers import utils

if __name__ == "__main__":
    utils.dispatch_cpu_unquantized_gemm = lambda layer, **_: setattr(layer, "cpu_linear", torch.nn.functional.linear)
    runpy.run_path(str(Path(__file__).with_name("forced_advantages.py")), run_name="__main__")
