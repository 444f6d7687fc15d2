"""Whole training runs, each in its own process."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
ACCELERATE_LAUNCH = (sys.executable, "-m", "accelerate.commands.launch")  # .venv-vllm has no script for it


def tiny_config(folder, model, **changes):
    values = {
        "extends": "cpu",
        "model_name_or_path": model,
        "adapter": None,
        "dtype": "float32",
        "lora_r": 4,
        "num_generations": 2,
        "per_device_train_batch_size": 4,
        "max_steps": 4,
        "warmup_steps": 0,
        "stage_max_steps": 1,
        "save_steps": 2,
        "validate_every": 2,
        "validation_episodes": 1,
        "check_warm_start": False,  # a random model wins nothing
        "draft_tokens": 0,
        "cpu_threads": 1,
        "report_to": "none",
    }
    path = folder / "tiny.yaml"
    path.write_text(yaml.safe_dump(values | changes))
    return path


def train(plan):
    """What train/grpo.py does with a plan, in this process."""
    import grpo

    grpo.running(plan, grpo.train)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch(config, *flags, processes=1, script=ROOT / "train/grpo.py"):
    """Output goes to `log` beside the config. `--multi_gpu` only picks the launcher: with use_cpu it runs on gloo."""
    several = ["--multi_gpu", "--main_process_port", free_port()] if processes > 1 else []
    command = [*ACCELERATE_LAUNCH, "--num_processes", processes, *several, script, "--config", config, *flags]
    with (config.parent / "log").open("a") as log:
        return subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            env=os.environ
            | {
                "PYTHONPATH": os.pathsep.join(
                    str(ROOT / name) for name in ("tests", "scripts", "train", "eval", "env")
                ),
                "GLOO_SOCKET_IFNAME": "lo",
            },
        )
