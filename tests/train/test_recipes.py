"""The shipped recipes and launchers."""

import gc
import os
import subprocess
from itertools import cycle

import pytest
import yaml
from accelerate import PartialState
from accelerate.commands.config.config_args import load_config_from_file
from safetensors.torch import load_file
from transformers import Trainer

from lost_update_env import TIERS, ToolSet
from lost_update_eval.results.runs import Run
from lost_update_runtime.chat import Chat, Lengths
from lost_update_train.settings import plan
from lost_update_train.settings.config import load_config, recipe_names, shipped_recipes
from lost_update_train.settings.plan import make_plan
from lost_update_train.settings.recipe import game_mix
from support.runs import BIN, ROOT, free_port, tiny_config, train


def shrunk(name):
    """The recipe with a tiny batch and no vLLM, which tests/with_vllm runs. The model is still to be filled in."""
    config = load_config(name)
    recipe, grpo = config.recipe, config.grpo
    accumulation = min(2, grpo.get("gradient_accumulation_steps", 1))
    reused = {"steps_per_generation": 2} if "steps_per_generation" in grpo else {}
    return reused | {
        "model_name_or_path": "",
        "output_dir": "run",
        "adapter": None,
        "dtype": "float32",
        "max_steps": min(2, grpo["max_steps"]),
        "warm_start_steps": min(2, recipe.warm_start_steps),
        "expert_steps": min(1, recipe.expert_steps * (not recipe.thinking)),
        "warm_start_batch_size": 1,
        "check_warm_start": False,
        "num_generations": 2,
        "per_device_train_batch_size": 2 // accumulation,
        "gradient_accumulation_steps": accumulation,
        "generation_kwargs": {"max_new_tokens": 8},
        "validate_every": 0,
        "draft_tokens": 0,
        "use_vllm": False,
        "report_to": "none",
    }


def distinct_recipes():
    """One of those that differ only in model, learning rate or vLLM's settings."""

    def rest(name):
        flat = load_config(name, shrunk(name)).flat()
        return str({key: value for key, value in flat.items() if not key.startswith(("vllm_", "learning_rate"))})

    return sorted({rest(name): name for name in recipe_names()}.values())


@pytest.mark.parametrize("name", distinct_recipes())
def test_every_recipe_takes_two_steps(name, tiny, tmp_path, monkeypatch):
    rewards = cycle([0.0, 1.0])  # a random model earns none
    monkeypatch.setattr(ToolSet, "get_reward", lambda env: next(rewards))
    smaller = shrunk(name) | {"model_name_or_path": tiny, "output_dir": str(tmp_path)}
    train(make_plan(load_config(name, smaller)))

    run = Run(tmp_path)
    assert len(run.read_metrics()) == smaller["max_steps"]
    assert run.corrected.is_dir() == bool(smaller["expert_steps"])
    weights = load_file(run.final / "adapter_model.safetensors")
    assert all(value.any() for key, value in weights.items() if "lora_B" in key)
    if smaller["max_steps"] and smaller["warm_start_steps"]:
        before = load_file(run.warm_start / "adapter_model.safetensors")
        assert not any(value.equal(before[key].to(value.dtype)) for key, value in weights.items() if "lora_B" in key)


@pytest.mark.parametrize("name", recipe_names())
def test_what_every_recipe_plans(name, tiny, monkeypatch):
    monkeypatch.setattr(plan, "check_machine", lambda config: None)
    monkeypatch.setattr(Chat, "oracle_lengths", lambda *_: Lengths(600, 100, 900))  # slow, and the test above runs it
    planned = make_plan(load_config(name, {"model_name_or_path": tiny, "adapter": None, "dtype": "float32"}))
    recipe, args = planned.recipe, planned.args
    assert all("T0" in mix for mix in recipe.stages if mix.keys() & set(TIERS) or len(recipe.stages) > 1)
    assert args.generation_batch_size % 8 == 0
    assert recipe.thinking == ("thinking" in name) == (recipe.max_turn_tokens > 1024)
    if args.use_vllm:
        assert args.vllm_mode == ("server" if "server" in name else "colocate")
        assert args.generation_kwargs == {"max_tokens": recipe.max_turn_tokens}


def test_no_recipe_is_more_than_three_files_deep_and_broad_starts_as_base():
    read = {name: yaml.safe_load(path.read_text()) for name, path in shipped_recipes().items()}

    def depth(name):
        return 1 + depth(read[name]["extends"]) if "extends" in read[name] else 1

    assert max(map(depth, read)) == 3
    assert read["broad"].items() >= read["base"].items()


def test_every_launcher_parses():
    launchers = {path.stem: load_config_from_file(str(path)) for path in (ROOT / "configs/accelerate").iterdir()}
    kinds = {name: launcher.distributed_type.value for name, launcher in launchers.items()}
    assert kinds == {"one-gpu": "NO", "multi-gpu": "MULTI_GPU", "zero3": "DEEPSPEED"}


def test_no_trainer_outlives_the_process_group(tiny, tmp_path, monkeypatch):
    """One that does can deadlock a run of several processes as it exits."""

    def trainers():
        return sum(issubclass(type(each), Trainer) for each in gc.get_objects())

    gc.collect()
    before, at_the_end = trainers(), []
    monkeypatch.setattr(PartialState, "destroy_process_group", lambda _: at_the_end.append(trainers()))
    config = tiny_config(tmp_path, tiny, max_steps=1, warm_start_steps=1, warm_start_batch_size=1, validate_every=0)
    train(make_plan(load_config(str(config), {"output_dir": str(tmp_path / "run")})))
    [left] = at_the_end
    assert left <= before


def test_the_slurm_job_joins_two_nodes(tiny, tmp_path):
    """Slurm's two commands are stand-ins, and both nodes are this machine. accelerate and the trainer are real."""
    (tmp_path / "scontrol").write_text("#!/bin/sh\necho 127.0.0.1; echo localhost\n")
    (tmp_path / "srun").write_text(
        '#!/bin/sh\nshift\nSLURM_NODEID=1 "$@" &\nSLURM_NODEID=0 "$@" || exit\nwait $!\n',
    )
    for name in ("scontrol", "srun"):
        (tmp_path / name).chmod(0o755)
    slurm = {"SLURM_JOB_NODELIST": "n[0-1]", "SLURM_JOB_NUM_NODES": "2", "SLURM_GPUS_ON_NODE": "1"}
    here = {"VENV": str(BIN.parent), "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    env = os.environ | slurm | here | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    config = tiny_config(tmp_path, tiny, max_steps=1, validate_every=0, per_device_train_batch_size=2)
    run = Run(tmp_path / "a run")
    command = ["bash", "scripts/train.slurm", "--config", config, "--output_dir", run.folder]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert (run.read_manifest()["processes"], len(run.read_metrics()[0]["episodes"])) == (2, 2)
    assert run.final.is_dir()


def test_the_qwen_recipes_have_the_generalists_stages_and_tools_and_no_held_out_dialect():
    broad = game_mix(load_config("broad").recipe).weights
    assert game_mix(load_config("generalist").recipe).weights["dialect"] == broad["dialect"]
    plain = {"default", "edit", "random", "random-edit"}
    real = {"s3", "couchdb", "elasticsearch", "mediawiki", "text-editor", "apply-patch", "guarded-edit"}
    assert set(broad["dialect"]) == plain | real | {"random-api", "random-api-edit"}
    held_out = {"http", "mcp", "etcd", "kubernetes", "github", "gitlab", "confluence", "consul", "mcp-filesystem"}
    assert not held_out & broad["dialect"].keys()
    for name in [name for name in recipe_names() if name.startswith("generalist-")]:
        assert game_mix(load_config(name).recipe).weights["dialect"].keys() == plain
    for name in [name for name in recipe_names() if name.startswith("qwen")]:
        assert game_mix(load_config(name).recipe).weights == broad
    for name in ("generalist", "qwen3-0.6b", "qwen3-1.7b", "qwen3-4b", "qwen3-8b"):
        recipe, steps = load_config(name).recipe, load_config(name).grpo["max_steps"]
        assert recipe.warm_start_steps and 0 < recipe.expert_steps < steps and recipe.forks
    own = load_config("qwen3-1.7b", {"documents": str(ROOT / "examples")}).recipe
    assert (own.format, own.vocabulary) == ("json", "fixed")
    assert set(own.dialect) == broad["dialect"].keys() - {"couchdb", "elasticsearch"}  # which take only generated JSON
